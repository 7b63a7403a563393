package gitea

// Reading issues.

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	api "gitea.dev/sdk"

	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/forge/transport"
)

func issueOf(issue *api.Issue) forge.Issue {
	return forge.Issue{Number: int(issue.Index), URL: issue.HTMLURL, Title: issue.Title, Text: issue.Body, IsOpen: issue.State == api.StateOpen}
}

func (c *client) checkTracker(ctx context.Context) error {
	repository, err := c.repository(ctx)
	if err == nil && (!repository.HasIssues || repository.ExternalTracker != nil) {
		return c.transport.TurnedOff("issues")
	}
	return err
}

func (c *client) Issue(ctx context.Context, number int) (forge.Issue, error) {
	if err := c.checkTracker(ctx); err != nil {
		return forge.Issue{}, err
	}
	issue, _, err := c.api.Issues.GetIssue(ctx, c.Owner, c.Name, int64(number))
	switch {
	case transport.Status(err) == http.StatusNotFound:
		return forge.Issue{}, c.transport.NoIssue(number, "does not exist, or was deleted")
	case err != nil:
		return forge.Issue{}, c.transport.Explain(err, fmt.Sprint("read issue #", number))
	case issue.PullRequest != nil:
		return forge.Issue{}, c.transport.IsPull(number)
	}
	return issueOf(issue), nil
}

// Issues does not use the server's filter, which goes by letter case, splits at commas, and lets all through for an organisation's label.
func (c *client) Issues(ctx context.Context, label string) ([]forge.Issue, error) {
	if err := c.checkTracker(ctx); err != nil {
		return nil, err
	}
	listed, err := all(func(page api.ListOptions) ([]*api.Issue, *api.Response, error) {
		return c.api.Issues.ListRepoIssues(ctx, c.Owner, c.Name, api.ListIssueOption{ListOptions: page, State: api.StateOpen, Type: api.IssueTypeIssue})
	})
	if err != nil {
		return nil, c.transport.Explain(err, "list the issues")
	}
	var issues []forge.Issue
	for _, issue := range listed {
		if issue.PullRequest == nil && hasLabel(issue.Labels, label) {
			issues = append(issues, issueOf(issue))
		}
	}
	if len(issues) == 0 {
		return nil, c.transport.Explain(c.checkLabel(ctx, label), "list the labels")
	}
	slices.SortFunc(issues, func(a, b forge.Issue) int { return a.Number - b.Number })
	return slices.Compact(issues), nil
}

func hasLabel(labels []*api.Label, name string) bool {
	return slices.ContainsFunc(labels, func(label *api.Label) bool { return strings.EqualFold(label.Name, name) })
}

func (c *client) checkLabel(ctx context.Context, name string) error {
	labels, err := all(func(page api.ListOptions) ([]*api.Label, *api.Response, error) {
		return c.api.Repositories.ListRepoLabels(ctx, c.Owner, c.Name, api.ListLabelsOptions{ListOptions: page})
	})
	if err != nil || hasLabel(labels, name) {
		return err
	}
	shared, err := all(func(page api.ListOptions) ([]*api.Label, *api.Response, error) {
		return c.api.Organizations.ListOrgLabels(ctx, c.Owner, api.ListOrgLabelsOptions{ListOptions: page})
	})
	if err != nil && !transport.IsWithheld(err) || hasLabel(shared, name) {
		return err
	}
	var names []string
	for _, label := range append(labels, shared...) {
		names = append(names, label.Name)
	}
	return c.transport.NoLabel(name, names)
}
