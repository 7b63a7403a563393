package batch

// What a landing knows of its branch in one repository.

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/apply"
)

// branch is the branch in one repository.
type branch struct {
	// tip is empty until it has been made.
	tip string
	// commits has the commit of each session that has landed.
	commits map[string]string
	kept    map[string]service.TaskCheck
	// lastTry stands for all that the last round here went by, and refusals has what that found.
	lastTry  string
	refusals map[string]*refusal
}

// tryOf returns what a round would go by.
func (b *branch) tryOf(group []*candidate, isContested map[string]bool) string {
	words := []string{b.tip}
	for _, c := range group {
		words = append(words, c.Session+c.work.Saved.To+string(c.Decision))
	}
	return strings.Join(append(words, slices.Sorted(maps.Keys(isContested))...), " ")
}

func (b *branch) keep(c *candidate) {
	if c.check.Key != "" {
		b.kept[c.check.Key] = c.check
	}
}

// commitOf returns the last commit that any turn of a task has on the branch, or "".
func (b *branch) commitOf(c *candidate) (commit string) {
	for _, earlier := range c.work.Chain.Earlier {
		commit = cmp.Or(b.commits[earlier.ID], commit)
	}
	return cmp.Or(b.commits[c.Session], commit)
}

// readBranch notes the candidates that the branch has already, and returns the others.
func (l *lander) readBranch(ctx context.Context, group []*candidate) (b *branch, open []*candidate, err error) {
	user := group[0].work.Checkout()
	tip, err := apply.Branch{Name: l.Branch}.FreeTipIn(ctx, user)
	if err != nil {
		return nil, nil, err
	}
	if b = l.branches[user.Dir]; b == nil {
		b = &branch{commits: map[string]string{}, kept: map[string]service.TaskCheck{}}
		l.branches[user.Dir] = b
	}
	if tip != b.tip {
		// No commit of a task can be older than the one that the first of them started from.
		first := slices.MinFunc(group, func(a, b *candidate) int { return a.work.Chain.Whole().Started.Compare(b.work.Chain.Whole().Started) })
		found, err := landedOn(ctx, user, tip, first.work.Snapshot.UsersCommit)
		if err != nil {
			return nil, nil, err
		}
		if b.tip == "" || tip == "" {
			clear(b.commits)
		}
		maps.Copy(b.commits, found)
		b.tip = tip
	}
	for _, c := range group {
		if commit := b.commits[c.Session]; commit != "" {
			b.keep(c)
			err = cmp.Or(err, l.note(c, commit))
			continue
		}
		if open = append(open, c); b.commitOf(c) != "" { // It has had a follow-up since it landed.
			applies, readErr := c.work.Applies()
			c.applies, err = slices.DeleteFunc(applies, func(a worktree.Apply) bool { return a.Branch != l.Branch }), cmp.Or(err, readErr)
		}
	}
	return b, open, err
}

// baseFor returns the branch's tip or, for a new one, the commit that the latest task started from.
// If that task had uncommitted work too, which the user may have committed since, it is HEAD.
func (b *branch) baseFor(ctx context.Context, group []*candidate) (string, error) {
	if b.tip != "" {
		return b.tip, nil
	}
	last := slices.MaxFunc(group, func(a, b *candidate) int { return a.work.Chain.Whole().Started.Compare(b.work.Chain.Whole().Started) })
	user, taken := last.work.Checkout(), last.work.Snapshot
	base, err := user.Resolve(ctx, taken.UsersCommit+"^{commit}")
	if err != nil || base == taken.Commit {
		return base, err
	}
	if base != "" {
		if follows, err := user.Ask(ctx, "merge-base", "--is-ancestor", base, "HEAD"); err != nil || !follows {
			return base, err
		}
	}
	return user.Output(ctx, "rev-parse", "--verify", "HEAD^{commit}")
}
