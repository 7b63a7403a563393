package gitea

// Reading, opening and describing pull requests.

import (
	"context"
	"fmt"
	"slices"

	api "gitea.dev/sdk"

	"github.com/apx-runtimes/apx/host/internal/forge"
)

const draftPrefix = "WIP: "

// pullOf does not go by mergeable, which is also false for a draft, and while the server has yet to look.
func pullOf(pull *api.PullRequest) forge.Pull {
	found := forge.Pull{Number: int(pull.Index), URL: pull.HTMLURL, State: forge.Open, Description: pull.Body, IsDraft: pull.Draft, HasConflict: pull.MergeableState == "dirty"}
	if pull.HasMerged {
		found.State = forge.Merged
	} else if pull.State != api.StateOpen {
		found.State = forge.Closed
	}
	if pull.Head != nil && pull.Base != nil { // Unlike the ref, the name outlasts the branch.
		found.Branch, found.Head, found.Base = pull.Head.Name, pull.Head.Sha, pull.Base.Name
	}
	if pull.Updated != nil {
		found.Updated = pull.Updated.UTC()
	}
	return found
}

// ownPulls leaves out those from forks, and those that were pushed with no branch.
func (c *client) ownPulls(listed []*api.PullRequest, err error) (pulls []forge.Pull, _ error) {
	for _, pull := range listed {
		if pull != nil && pull.Head != nil && pull.Base != nil && pull.Head.RepoID == pull.Base.RepoID && pull.Head.Name != "" {
			pulls = append(pulls, pullOf(pull))
		}
	}
	return pulls, c.transport.Explain(err, "list the pull requests")
}

// pulls gives the newest first. It reads them the other way round, so that a new one does not shift the pages.
func (c *client) pulls(ctx context.Context, state api.StateType) ([]forge.Pull, error) {
	pulls, err := c.ownPulls(all(func(page api.ListOptions) ([]*api.PullRequest, *api.Response, error) {
		return c.api.PullRequests.ListRepoPullRequests(ctx, c.Owner, c.Name, api.ListPullRequestsOptions{ListOptions: page, State: state, Sort: "oldest"})
	}))
	slices.Reverse(pulls)
	return pulls, err
}

func (c *client) Pull(ctx context.Context, number int) (forge.Pull, error) {
	pull, _, err := c.api.PullRequests.GetPullRequest(ctx, c.Owner, c.Name, int64(number))
	if err != nil {
		return forge.Pull{}, c.transport.Explain(err, fmt.Sprint("read pull request #", number))
	}
	return pullOf(pull), nil
}

func (c *client) OpenPulls(ctx context.Context) ([]forge.Pull, error) {
	return c.pulls(ctx, api.StateOpen)
}

// PullsFrom reads all that there have ever been, since the server has no filter for the branch alone.
func (c *client) PullsFrom(ctx context.Context, branch string) ([]forge.Pull, error) {
	pulls, err := c.pulls(ctx, api.StateAll)
	return slices.DeleteFunc(pulls, func(pull forge.Pull) bool { return pull.Branch != branch }), err
}

func (c *client) RecentPulls(ctx context.Context) ([]forge.Pull, error) {
	options := api.ListPullRequestsOptions{ListOptions: api.ListOptions{PageSize: pageSize}, State: api.StateAll, Sort: "recentupdate"}
	listed, _, err := c.api.PullRequests.ListRepoPullRequests(ctx, c.Owner, c.Name, options)
	return c.ownPulls(listed, err)
}

func (c *client) CreatePull(ctx context.Context, pull forge.NewPull) (forge.Pull, error) {
	if pull.IsDraft {
		pull.Title = draftPrefix + pull.Title
	}
	created, _, err := c.api.PullRequests.CreatePullRequest(ctx, c.Owner, c.Name, api.CreatePullRequestOption{Head: pull.Branch, Base: pull.Base, Title: pull.Title, Body: pull.Description})
	if err != nil {
		return forge.Pull{}, c.transport.Explain(err, "open a pull request from "+pull.Branch)
	}
	return pullOf(created), nil
}

func (c *client) SetDescription(ctx context.Context, number int, description string) error {
	_, _, err := c.api.PullRequests.EditPullRequest(ctx, c.Owner, c.Name, int64(number), api.EditPullRequestOption{Body: &description})
	return c.transport.Explain(err, fmt.Sprint("describe pull request #", number))
}
