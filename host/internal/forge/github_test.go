package forge_test

// What only GitHub has.

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/internal/testing/forgetest"
)

func TestGitHubsWorkflowsAndJobsAreChecks(t *testing.T) {
	f, g := onGitHub(t)
	workflow := func(commit, name, conclusion string, jobs ...string) int {
		id := g.AddWorkflowRun(forgetest.WorkflowRun{Commit: commit, Name: name, Conclusion: conclusion})
		for i := 0; i < len(jobs); i += 2 {
			g.SetCheckRun(forgetest.CheckRun{Commit: commit, Workflow: id, Name: jobs[i], Conclusion: jobs[i+1]})
		}
		return id
	}
	workflow("twins", "A", "failure", "test", "failure")
	workflow("twins", "B", "success", "test", "success")
	same(t, f.states("twins"), "test=passed test=failed")

	workflow("again", "A", "cancelled", "test", "failure", "old", "cancelled")
	running := workflow("again", "A", "", "test", "success")
	same(t, f.states("again"), "A=pending test=passed")
	g.ConcludeWorkflowRun(running, "success")
	same(t, f.states("again"), "test=passed")

	workflow("jobless", "A", "startup_failure")
	workflow("jobless", "B", "action_required")
	workflow("jobless", "C", "failure", "test", "success")
	same(t, f.states("jobless"), "A=failed B=stopped C=failed test=passed")

	workflow("many", "A", "failure", "a", "timed_out", "b", "neutral", "c", "skipped", "d", "cancelled", "e", "", "f", "action_required")
	same(t, f.states("many"), "a=failed b=skipped c=skipped d=stopped e=pending f=stopped")

	for _, permission := range []string{"actions", "checks", "statuses"} {
		g.Deny(permission)
		refused(t, errorOf(f.client.Checks(t.Context(), "again")), fault.Usage, "THE_VARIABLE", permission+"=read")
	}
}

func TestGitHubGivesTheLogOfAJob(t *testing.T) {
	f, g := onGitHub(t)
	g.SetCheckRun(forgetest.CheckRun{Commit: "c", Name: "a", Conclusion: "failure", Log: "go test\n  FAIL\n"})
	g.SetCheckRun(forgetest.CheckRun{Commit: "c", Name: "expired", Conclusion: "failure"})
	g.SetCheckRun(forgetest.CheckRun{Commit: "c", Name: "other", Conclusion: "failure", App: "linter", Title: "Bad", Text: "Line 3."})
	checks := must(f.client.Checks(t.Context(), "c"))
	same(t, each(checks, func(c forge.Check) string { return must(f.client.Log(t.Context(), c)) }), []string{"go test\n  FAIL\n", "", ""})
	same(t, checks[2].Summary, "Bad\n\nLine 3.")
}

func TestGitHubActionsOwnTokenWorks(t *testing.T) {
	f, g := onGitHub(t)
	f.client = f.as(forgetest.Workflow)
	f.start("fix")
	check(t, f.client.CheckMayOpen(t.Context()))
	same(t, must(f.client.MayWrite(t.Context(), colleague)), true)
	pull := f.open("fix")
	g.SetReadOnly(true)
	refused(t, f.client.AddComment(t.Context(), pull.Number, "A"), fault.Usage, "not accessible by integration", "pull_requests=write")
}

func TestGitHubTellsOfAMovedIssueAConflictAndClassicProtection(t *testing.T) {
	f, g := onGitHub(t)
	g.MoveIssue(f.AddIssue(owner, "A", ""))
	refused(t, errorOf(f.client.Issue(t.Context(), 1)), fault.NotFound, "moved to another repository")
	f.start("fix")
	pull := f.open("fix")
	f.git("reset", "--hard", "HEAD^")
	f.push("cart.txt", "other\n", "main")
	same(t, must(f.client.Pull(t.Context(), pull.Number)).HasConflict, true)
	g.ProtectClassically("main", "test")
	same(t, must(f.client.Rules(t.Context(), "main")).RequiredChecks, []string{"test"})
}

func TestPollingGitHubCostsNothingAndMissesNothing(t *testing.T) {
	f, g := onGitHub(t)
	g.SetPageSize(100)
	f.start("fix")
	pull := f.open("fix")
	for range 2 {
		same(t, numbers(f.client.RecentPulls(t.Context())), []int{pull.Number})
	}
	same(t, each(g.Requests(), func(r forgetest.Request) int { return r.Status }), []int{201, 200, 304})
	for i := range 101 {
		if f.Comment(owner, pull.Number, fmt.Sprint(i)); i >= 98 {
			same(t, len(must(f.client.Comments(t.Context(), pull.Number))), i+1)
		}
	}
}

func TestGitHubMayBeUnavailable(t *testing.T) {
	f, g := onGitHub(t)
	f.start("fix")
	g.LoseNextReply()
	_, isUnavailable := errors.AsType[*forge.Unavailable](errorOf(f.client.CreatePull(t.Context(), forge.NewPull{Branch: "fix", Base: "main", Title: "A"})))
	same(t, fmt.Sprint(isUnavailable, len(g.Requests()), len(f.Pulls())), "true 1 1")
	g.HitSecondaryLimit(500 * time.Millisecond)
	must(f.client.DefaultBranch(t.Context()))
	g.SetDown(http.StatusBadGateway)
	_, isUnavailable = errors.AsType[*forge.Unavailable](errorOf(f.client.Rules(t.Context(), "main")))
	same(t, isUnavailable, true)
	g.SetDown(0)
	reset := time.Now().Add(10 * time.Minute)
	g.SpendRateLimit(reset)
	limited, isUnavailable := errors.AsType[*forge.Unavailable](errorOf(f.client.OpenPulls(t.Context())))
	same(t, isUnavailable && limited.Until.Sub(reset).Abs() < 5*time.Second, true)
}
