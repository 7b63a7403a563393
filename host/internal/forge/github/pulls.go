package github

// Reading, opening and describing pull requests.

import (
	"context"
	"fmt"

	api "github.com/google/go-github/v93/github"

	"github.com/apx-runtimes/apx/host/internal/forge"
)

func pullOf(pull *api.PullRequest) forge.Pull {
	state := forge.Open
	if pull.MergedAt != nil {
		state = forge.Merged
	} else if pull.GetState() != "open" {
		state = forge.Closed
	}
	return forge.Pull{
		Number: pull.GetNumber(), URL: pull.GetHTMLURL(), State: state,
		Branch: pull.GetHead().GetRef(), Head: pull.GetHead().GetSHA(), Base: pull.GetBase().GetRef(),
		Description: pull.GetBody(), IsDraft: pull.GetDraft(), Updated: pull.GetUpdatedAt().Time,
		HasConflict: state == forge.Open && pull.Mergeable != nil && !*pull.Mergeable,
	}
}

// ownPulls leaves out those from forks.
func (c *client) ownPulls(listed []*api.PullRequest, err error) (pulls []forge.Pull, _ error) {
	for _, pull := range listed {
		if pull.GetHead().GetRepo().GetID() == pull.GetBase().GetRepo().GetID() {
			pulls = append(pulls, pullOf(pull))
		}
	}
	return pulls, c.transport.Explain(err, "list the pull requests")
}

func (c *client) Pull(ctx context.Context, number int) (forge.Pull, error) {
	pull, _, err := c.api.PullRequests.Get(ctx, c.Owner, c.Name, number)
	if err != nil {
		return forge.Pull{}, c.transport.Explain(err, fmt.Sprint("read pull request #", number))
	}
	return pullOf(pull), nil
}

func (c *client) OpenPulls(ctx context.Context) ([]forge.Pull, error) {
	return c.ownPulls(all(c.api.PullRequests.ListIter(ctx, c.Owner, c.Name, &api.PullRequestListOptions{State: "open", ListOptions: fullPage})))
}

func (c *client) PullsFrom(ctx context.Context, branch string) ([]forge.Pull, error) {
	// The filter needs the owner's name of today, which origin may not have.
	repository, _, err := c.repository(ctx)
	if err != nil {
		return nil, err
	}
	options := &api.PullRequestListOptions{State: "all", Head: repository.GetOwner().GetLogin() + ":" + branch, Sort: "created", Direction: "desc", ListOptions: fullPage}
	return c.ownPulls(all(c.api.PullRequests.ListIter(ctx, c.Owner, c.Name, options)))
}

func (c *client) RecentPulls(ctx context.Context) ([]forge.Pull, error) {
	listed, _, err := c.api.PullRequests.List(ctx, c.Owner, c.Name, &api.PullRequestListOptions{State: "all", Sort: "updated", Direction: "desc", ListOptions: fullPage})
	return c.ownPulls(listed, err)
}

func (c *client) CreatePull(ctx context.Context, pull forge.NewPull) (forge.Pull, error) {
	created, _, err := c.api.PullRequests.Create(ctx, c.Owner, c.Name, api.CreatePullRequest{
		Title: &pull.Title, Body: &pull.Description, Head: pull.Branch, Base: pull.Base, Draft: &pull.IsDraft,
	})
	if err != nil {
		return forge.Pull{}, c.transport.Explain(err, "open a pull request from "+pull.Branch)
	}
	return pullOf(created), nil
}

func (c *client) SetDescription(ctx context.Context, number int, description string) error {
	_, _, err := c.api.PullRequests.Edit(ctx, c.Owner, c.Name, number, &api.PullRequest{Body: &description})
	return c.transport.Explain(err, fmt.Sprint("describe pull request #", number))
}
