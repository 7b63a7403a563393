package gitea

// A commit's statuses, and the logs of those that are jobs of Gitea Actions.

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	api "gitea.dev/sdk"

	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/forge/transport"
)

// jobPage matches the end of the address of a job's page. Its numbers are not those by which the API knows the run and the job.
var jobPage = regexp.MustCompile(`/actions/runs/\d+/jobs/\d+$`)

func (c *client) Checks(ctx context.Context, commit string) ([]forge.Check, error) {
	statuses, err := all(func(page api.ListOptions) ([]*api.Status, *api.Response, error) {
		// This order, unlike that by time, has no ties that could lose a status between two pages.
		return c.api.Repositories.ListStatuses(ctx, c.Owner, c.Name, commit, api.ListStatusesOption{ListOptions: page, SortType: api.StatusSortHighestIndex})
	})
	slices.SortFunc(statuses, func(a, b *api.Status) int { return cmp.Compare(a.ID, b.ID) })
	latest := map[string]forge.Check{}
	for _, status := range statuses {
		check := forge.Check{Name: status.Context, State: stateOf(status), Summary: status.Description, URL: status.TargetURL}
		if page := jobPage.FindString(status.TargetURL); page != "" {
			check.LogKey = commit + " " + page
		}
		if strings.HasPrefix(check.URL, "/") { // The path holds any folder that the site is in.
			check.URL = strings.Join(strings.SplitN(c.Site, "/", 4)[:3], "/") + check.URL
		}
		latest[check.Name] = check
	}
	return slices.SortedFunc(maps.Values(latest), func(a, b forge.Check) int { return cmp.Compare(a.Name, b.Name) }), c.transport.Explain(err, "read the statuses")
}

func stateOf(status *api.Status) forge.CheckState {
	switch status.State {
	case "pending":
		return forge.Pending
	case "success":
		return forge.Passed
	case "skipped":
		return forge.Skipped
	case "failure", "error":
		if status.Description != "Has been cancelled" { // Gitea Actions has no other way to say so.
			return forge.Failed
		}
	}
	return forge.Stopped
}

func (c *client) Log(ctx context.Context, check forge.Check) (string, error) {
	commit, page, hasLog := strings.Cut(check.LogKey, " ")
	if !hasLog {
		return "", nil
	}
	job, err := c.findJob(ctx, commit, page)
	if transport.Status(err) != 0 {
		return "", nil
	}
	if job == nil {
		return "", c.transport.Explain(err, "find a job's log")
	}
	return c.transport.Log(ctx, "repos", c.Owner, c.Name, "actions/jobs", fmt.Sprint(job.ID), "logs")
}

// findJob returns nil if no job on the commit has that page.
func (c *client) findJob(ctx context.Context, commit, address string) (*api.ActionsWorkflowJob, error) {
	runs, _, err := c.api.Actions.ListRepoRuns(ctx, c.Owner, c.Name, api.ListRepoActionsRunsOptions{ListOptions: api.ListOptions{PageSize: pageSize}, HeadSHA: commit})
	if err != nil {
		return nil, err
	}
	runPage, _, _ := strings.Cut(address, "/jobs/")
	index := slices.IndexFunc(runs.WorkflowRuns, func(run *api.ActionsWorkflowRun) bool { return strings.HasSuffix(run.HTMLURL, runPage) })
	if index < 0 {
		return nil, nil
	}
	jobs, err := all(func(page api.ListOptions) ([]*api.ActionsWorkflowJob, *api.Response, error) {
		listed, response, err := c.api.Actions.ListRepoJobsByRun(ctx, c.Owner, c.Name, runs.WorkflowRuns[index].ID, api.ListRepoActionsJobsOptions{ListOptions: page})
		if err != nil {
			return nil, nil, err
		}
		return listed.Jobs, response, nil
	})
	for _, job := range jobs {
		if strings.HasSuffix(job.HTMLURL, address) {
			return job, nil
		}
	}
	return nil, err
}
