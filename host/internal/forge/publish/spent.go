package publish

import (
	"cmp"
	"context"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/forge/pulls"
	"github.com/apx-runtimes/apx/host/internal/worktree/apply"
)

// A batch's branch after its pull request has been merged or closed.

// clearSpentBranch keeps new tasks off a local branch whose pull request is over, since they would bring its commits back. For issues,
// it deletes one that has nothing but what was pushed. It returns the address for each issue of the branch's pull requests that are over.
func (c *Connection) clearSpentBranch(ctx context.Context, asked pulls.Preparation) (map[int]string, error) {
	local, err := apply.Branch{Name: asked.Land}.FreeTipIn(ctx, c.Checkout)
	if fault.KindOf(err) == fault.Conflict { // The batch says so itself.
		return nil, nil
	}
	records, listErr := c.Store().List(apc.Default().ID, c.Service.Warn)
	if err := cmp.Or(err, listErr); err != nil {
		return nil, err
	}
	settled := map[int]string{}
	for _, r := range records {
		if r.Branch != asked.Land || r.Checkout != c.Checkout.Dir || r.Number == 0 {
			continue
		}
		if !r.Standing.IsOver() {
			pull, err := c.Client.Pull(ctx, r.Number)
			if r.Saw(pull); err != nil {
				return nil, err
			}
		}
		if !r.Standing.IsOver() {
			continue
		}
		for _, issue := range r.Issues {
			settled[issue] = r.URL
		}
		isSpent, err := c.isSpent(ctx, r, local)
		switch {
		case err != nil:
			return nil, err
		case !isSpent:
		case local != r.Landed || asked.Label == "":
			return nil, fault.Conflict.Errorf("your branch %s still has the commits of %s, which has been %s; take what you need from it, run `git branch -D %[1]s`, and run this again", asked.Land, r.URL, r.Standing)
		case !asked.IsDryRun:
			c.Say("%s has been %s, so your branch %s starts afresh; it was at %.12s", r.URL, r.Standing, asked.Land, local)
			if err := c.Checkout.Run(ctx, "update-ref", "-d", "refs/heads/"+asked.Land, local); err != nil {
				return nil, err
			}
			local = ""
		}
	}
	return settled, nil
}

// isSpent tells whether a branch goes on from a pull request that is over. One that has only got those commits by way of the base does not.
func (c *Connection) isSpent(ctx context.Context, r *pulls.Record, local string) (bool, error) {
	if has, err := c.Has(ctx, local, r.Landed); err != nil || !has || local == r.Landed {
		return has, err
	}
	into, err := c.Remote.Fetch(ctx, r.Base)
	if err != nil {
		return false, err
	}
	isInBase, err := c.Has(ctx, into, r.Landed)
	return !isInBase, err
}
