package github

// Reading issues.

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	api "github.com/google/go-github/v93/github"

	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/forge/transport"
)

func issueOf(issue *api.Issue) forge.Issue {
	return forge.Issue{Number: issue.GetNumber(), URL: issue.GetHTMLURL(), Title: issue.GetTitle(), Text: issue.GetBody(), IsOpen: issue.GetState() == "open"}
}

// tracker returns the repository, unless its issues are turned off.
func (c *client) tracker(ctx context.Context) (*api.Repository, error) {
	repository, _, err := c.repository(ctx)
	if err == nil && !repository.GetHasIssues() {
		return nil, c.transport.TurnedOff("issues")
	}
	return repository, err
}

func (c *client) Issue(ctx context.Context, number int) (forge.Issue, error) {
	repository, err := c.tracker(ctx)
	if err != nil {
		return forge.Issue{}, err
	}
	issue, _, err := c.api.Issues.Get(ctx, c.Owner, c.Name, number)
	switch {
	case transport.Status(err) == http.StatusGone:
		return forge.Issue{}, c.transport.NoIssue(number, "was deleted")
	case transport.Status(err) == http.StatusNotFound:
		return forge.Issue{}, c.transport.NoIssue(number, "does not exist, or was deleted or moved")
	case err != nil:
		return forge.Issue{}, c.transport.Explain(err, fmt.Sprint("read issue #", number))
	// A redirect alone does not tell, since a repository that was renamed has them too.
	case issue.GetRepositoryURL() != repository.GetURL():
		return forge.Issue{}, c.transport.NoIssue(number, "was moved to another repository")
	case issue.IsPullRequest():
		return forge.Issue{}, c.transport.IsPull(number)
	}
	return issueOf(issue), nil
}

func (c *client) Issues(ctx context.Context, label string) ([]forge.Issue, error) {
	if _, err := c.tracker(ctx); err != nil {
		return nil, err
	}
	labels, err := all(c.api.Issues.ListLabelsIter(ctx, c.Owner, c.Name, new(fullPage)))
	if err != nil {
		return nil, c.transport.Explain(err, "list the labels")
	}
	isWanted := func(other *api.Label) bool { return strings.EqualFold(other.GetName(), label) }
	if !slices.ContainsFunc(labels, isWanted) {
		var names []string
		for _, other := range labels {
			names = append(names, other.GetName())
		}
		return nil, c.transport.NoLabel(label, names)
	}
	options := &api.IssueListByRepoOptions{State: "open", Sort: "created", Direction: "asc", ListOptions: fullPage}
	if !strings.Contains(label, ",") { // The filter would take that for two labels.
		options.Labels = []string{label}
	}
	listed, err := all(c.api.Issues.ListByRepoIter(ctx, c.Owner, c.Name, options))
	var issues []forge.Issue
	for _, issue := range listed {
		if !issue.IsPullRequest() && slices.ContainsFunc(issue.Labels, isWanted) {
			issues = append(issues, issueOf(issue))
		}
	}
	return slices.Compact(issues), c.transport.Explain(err, "list the issues")
}
