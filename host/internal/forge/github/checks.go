package github

// Making one list of a commit's workflow runs, check runs and statuses.

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	api "github.com/google/go-github/v93/github"

	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/forge/transport"
)

const actionsApp = "github-actions"

// Checks may give one name twice, if two workflows or apps have it.
func (c *client) Checks(ctx context.Context, commit string) ([]forge.Check, error) {
	// The workflows come first, so that all the jobs of one that has ended are among the check runs.
	workflows, workflowsErr := all(c.api.Actions.ListRepositoryWorkflowRunsIter(ctx, c.Owner, c.Name, &api.ListWorkflowRunsOptions{HeadSHA: commit, ListOptions: fullPage}))
	workflowsErr = c.transport.Explain(workflowsErr, "read the workflow runs")
	if workflowsErr != nil && transport.Status(workflowsErr) != http.StatusNotFound { // A server may have no Actions.
		return nil, workflowsErr
	}
	runs, err := all(c.api.Checks.ListCheckRunsForRefIter(ctx, c.Owner, c.Name, commit, &api.ListCheckRunsOptions{ListOptions: fullPage}))
	if err != nil {
		return nil, c.transport.Explain(err, "read the check runs")
	}
	if workflowsErr != nil && slices.ContainsFunc(runs, isJob) {
		return nil, workflowsErr
	}
	statuses, err := all(c.api.Repositories.ListCombinedStatusIter(ctx, c.Owner, c.Name, commit, new(fullPage)))
	if err != nil {
		return nil, c.transport.Explain(err, "read the statuses")
	}
	checks := checksOf(workflows, runs)
	for _, status := range statuses {
		checks = append(checks, forge.Check{Name: status.GetContext(), State: stateOf(status.GetState()), Summary: status.GetDescription(), URL: status.GetTargetURL()})
	}
	slices.SortStableFunc(checks, func(a, b forge.Check) int { return cmp.Compare(a.Name, b.Name) })
	return checks, nil
}

func isJob(run *api.CheckRun) bool { return run.GetApp().GetSlug() == actionsApp }

// latest keeps the newest of each key, and also returns the rest.
func latest[T interface{ GetID() int64 }](items []T, key func(T) [3]any) (kept, replaced []T) {
	slices.SortFunc(items, func(a, b T) int { return cmp.Compare(b.GetID(), a.GetID()) })
	newest := map[[3]any]int64{}
	for _, item := range items {
		if id, isSeen := newest[key(item)]; !isSeen {
			newest[key(item)], kept = item.GetID(), append(kept, item)
		} else if id != item.GetID() { // A list that grows while it is read gives some twice.
			replaced = append(replaced, item)
		}
	}
	return kept, replaced
}

func checksOf(workflows []*api.WorkflowRun, runs []*api.CheckRun) (checks []forge.Check) {
	workflows, replaced := latest(workflows, func(run *api.WorkflowRun) [3]any {
		return [3]any{run.GetWorkflowID(), run.GetEvent(), run.GetHeadBranch()}
	})
	runs, _ = latest(runs, func(run *api.CheckRun) [3]any {
		if isJob(run) { // Each workflow run has a suite of its own.
			return [3]any{actionsApp, run.GetName(), run.GetCheckSuite().GetID()}
		}
		return [3]any{run.GetApp().GetSlug(), run.GetName()}
	})
	statesOfSuite := map[int64][]forge.CheckState{}
	for _, run := range runs {
		suite := run.GetCheckSuite().GetID()
		if slices.ContainsFunc(replaced, func(old *api.WorkflowRun) bool { return old.GetCheckSuiteID() == suite }) {
			continue
		}
		output := slices.DeleteFunc([]string{run.GetOutput().GetTitle(), run.GetOutput().GetSummary(), run.GetOutput().GetText()}, func(text string) bool { return text == "" })
		check := forge.Check{Name: run.GetName(), State: stateOfRun(run.GetStatus(), run.GetConclusion()), Summary: strings.Join(output, "\n\n"), URL: run.GetHTMLURL()}
		if isJob(run) {
			check.LogKey = fmt.Sprint(run.GetID())
		}
		checks, statesOfSuite[suite] = append(checks, check), append(statesOfSuite[suite], check.State)
	}
	for _, run := range workflows {
		state, jobs := stateOfRun(run.GetStatus(), run.GetConclusion()), statesOfSuite[run.GetCheckSuiteID()]
		isToldByJobs := state == forge.Passed || state == forge.Skipped || slices.Contains(jobs, state)
		if state == forge.Pending || !isToldByJobs {
			summary := "The workflow's state is " + strings.ReplaceAll(cmp.Or(run.GetConclusion(), run.GetStatus()), "_", " ") + "."
			checks = append(checks, forge.Check{Name: cmp.Or(run.GetName(), run.GetPath()), State: state, Summary: summary, URL: run.GetHTMLURL()})
		}
	}
	return checks
}

func stateOfRun(status, conclusion string) forge.CheckState {
	if status == "completed" {
		return stateOf(conclusion)
	}
	if status == "action_required" {
		return forge.Stopped
	}
	return forge.Pending
}

// stateOf reads a run's conclusion or the state of a status.
func stateOf(word string) forge.CheckState {
	switch word {
	case "pending":
		return forge.Pending
	case "success":
		return forge.Passed
	case "failure", "error", "timed_out", "startup_failure":
		return forge.Failed
	case "skipped", "neutral":
		return forge.Skipped
	}
	return forge.Stopped
}

func (c *client) Log(ctx context.Context, check forge.Check) (string, error) {
	if check.LogKey == "" {
		return "", nil
	}
	return c.transport.Log(ctx, "repos", c.Owner, c.Name, "actions/jobs", check.LogKey, "logs")
}
