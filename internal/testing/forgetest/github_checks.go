package forgetest

// The checks, statuses and workflows of the mock of GitHub.

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// CheckRun is a job of GitHub Actions, or another app's check.
type CheckRun struct {
	Commit, Name string
	// Conclusion is success, failure, cancelled, skipped and so on. Without one, the check is in progress.
	Conclusion           string
	Title, Summary, Text string
	// Log gets a time stamp on each line. Without one, the log has expired.
	Log string
	// Workflow is what AddWorkflowRun has returned, or 0 for a check in a suite that has no workflow run.
	Workflow int
	// App is github-actions if it is empty. No other has logs.
	App string

	id int
}

// WorkflowRun is one of GitHub Actions.
type WorkflowRun struct {
	Commit, Name string
	// Event is pull_request if it is empty.
	Event string
	// Conclusion is as in CheckRun, or startup_failure.
	Conclusion string

	id int
}

// SetCheckRun adds a check, which takes the place of one with its name in the same workflow run.
func (g *GitHubForge) SetCheckRun(run CheckRun) {
	defer g.lock()()
	run.id, run.App = g.newID(), cmp.Or(run.App, "github-actions")
	g.checkRuns = append(slices.DeleteFunc(g.checkRuns, func(old CheckRun) bool {
		return old.Commit == run.Commit && old.Name == run.Name && old.Workflow == run.Workflow && old.App == run.App
	}), run)
}

// AddWorkflowRun returns the id of the new run.
func (g *GitHubForge) AddWorkflowRun(run WorkflowRun) int {
	defer g.lock()()
	run.id = g.newID()
	g.workflows = append(g.workflows, run)
	return run.id
}

// ConcludeWorkflowRun ends a run, or with no conclusion starts it again.
func (g *GitHubForge) ConcludeWorkflowRun(id int, conclusion string) {
	defer g.lock()()
	g.workflows[slices.IndexFunc(g.workflows, func(run WorkflowRun) bool { return run.id == id })].Conclusion = conclusion
}

func withProgress(run object, conclusion string) object {
	run["status"], run["conclusion"] = "in_progress", nil
	if conclusion != "" {
		run["status"], run["conclusion"] = "completed", conclusion
	}
	return run
}

// suiteOf differs from the workflow run's own id, so that a client cannot take one for the other.
func suiteOf(workflow int) int { return workflow + 1_000_000 }

func (g *GitHubForge) listCheckRuns(c *call) (int, any) {
	var runs []object
	for _, run := range slices.Backward(g.checkRuns) {
		if run.Commit == c.path["ref"] {
			runs = append(runs, withProgress(object{
				"id": run.id, "name": run.Name, "head_sha": run.Commit, "html_url": g.page("/runs/", run.id),
				"app": object{"slug": run.App, "name": run.App, "owner": account(Owner)}, "check_suite": object{"id": suiteOf(run.Workflow)},
				"output": object{"title": orNull(run.Title), "summary": orNull(run.Summary), "text": orNull(run.Text)},
			}, run.Conclusion))
		}
	}
	return http.StatusOK, object{"total_count": len(runs), "check_runs": g.onePage(c, runs)}
}

func (g *GitHubForge) listWorkflowRuns(c *call) (int, any) {
	var runs []object
	for _, run := range slices.Backward(g.workflows) {
		if run.Commit == cmp.Or(c.query.Get("head_sha"), run.Commit) {
			runs = append(runs, withProgress(object{
				"id": run.id, "name": run.Name, "head_sha": run.Commit, "event": cmp.Or(run.Event, "pull_request"), "check_suite_id": suiteOf(run.id),
				"workflow_id": 1 + slices.IndexFunc(g.workflows, func(first WorkflowRun) bool { return first.Name == run.Name }),
				"html_url":    g.page("/actions/runs/", run.id),
			}, run.Conclusion))
		}
	}
	return http.StatusOK, object{"total_count": len(runs), "workflow_runs": g.onePage(c, runs)}
}

// getCombinedStatus says pending of a commit with no status, as GitHub does.
func (g *GitHubForge) getCombinedStatus(c *call) (int, any) {
	var statuses []object
	has := map[string]bool{}
	for _, status := range g.statuses {
		if status.commit == c.path["ref"] {
			statuses = append(statuses, object{"id": status.id, "context": status.name, "state": status.state, "description": orNull(status.summary)})
			has[status.state] = true
		}
	}
	state := "success"
	if has["failure"] || has["error"] {
		state = "failure"
	} else if has["pending"] || len(statuses) == 0 {
		state = "pending"
	}
	return http.StatusOK, object{"state": state, "sha": c.path["ref"], "total_count": len(statuses), "statuses": g.onePage(c, statuses)}
}

func (g *GitHubForge) job(id string) (CheckRun, bool) {
	for _, run := range g.checkRuns {
		if fmt.Sprint(run.id) == id && run.App == "github-actions" {
			return run, true
		}
	}
	return CheckRun{}, false
}

func (g *GitHubForge) redirectToLog(c *call) (int, any) {
	job, exists := g.job(c.path["job_id"])
	if !exists {
		return notFound()
	}
	if job.Log == "" {
		return refusal(http.StatusGone, "Gone")
	}
	c.header.Set("Location", fmt.Sprint(g.storage.URL, "/", job.id, "?sig=a-signature"))
	return http.StatusFound, nil
}

func (g *GitHubForge) serveLog(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "" {
		g.t.Error("the storage of logs was sent an Authorization header")
	}
	unlock := g.lock()
	job, _ := g.job(strings.TrimPrefix(r.URL.Path, "/"))
	unlock()
	fmt.Fprint(w, "\uFEFF")
	for line := range strings.Lines(job.Log) {
		fmt.Fprint(w, "2026-01-02T03:04:05.6789012Z ", line)
	}
}
