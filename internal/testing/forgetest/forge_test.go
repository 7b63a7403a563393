package forgetest

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestOnlyThoseWhoMayWriteCanPush(t *testing.T) {
	for name, start := range map[string]func(*testing.T) Forge{
		"github": func(t *testing.T) Forge { return GitHub(t) },
		"gitea":  func(t *testing.T) Forge { return Gitea(t) },
	} {
		t.Run(name, func(t *testing.T) {
			forge, dir := start(t), t.TempDir()
			git := func(works bool, args ...string) {
				t.Helper()
				command := exec.Command("git", append([]string{"-c", "user.name=A", "-c", "user.email=a@example.com"}, args...)...)
				command.Dir, command.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_TERMINAL_PROMPT=0"}
				if output, err := command.CombinedOutput(); (err == nil) != works {
					t.Fatalf("git %v: %v: %s", args, err, output)
				}
			}
			as := func(user string) string {
				return strings.Replace(forge.CloneURL(), "://", "://x-access-token:"+forge.Token(user)+"@", 1)
			}
			git(true, "init")
			git(true, "commit", "--allow-empty", "-m", "Start")
			git(true, "push", as(Colleague), "HEAD:refs/heads/main")
			git(false, "ls-remote", forge.CloneURL())
			git(true, "ls-remote", as(Stranger))
			git(false, "push", as(Stranger), "HEAD:refs/heads/other")
			forge.Protect("apx/*", Protection{RefusesPush: true})
			git(false, "push", as(Owner), "HEAD:refs/heads/apx/one")
			git(true, "push", as(Owner), "HEAD:refs/heads/apx/one/two")
		})
	}
}

func TestWhatGitHubDoesNotDescribeIsRefused(t *testing.T) {
	for _, path := range []string{"/nothing", "/pulls?state=merged", "/pulls?limit=1", "/pulls/one"} {
		if _, err := checkRequest(httptest.NewRequest(http.MethodGet, apiPrefix+"/repos/owner/shop"+path, nil)); err == nil {
			t.Errorf("%s was taken", path)
		}
	}
	input, err := checkRequest(httptest.NewRequest(http.MethodGet, apiPrefix+"/repos/owner/shop", nil))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := encodeReply(input.Route, http.StatusOK, object{"private": "yes"}); err == nil {
		t.Error("a reply with a field of the wrong type was taken")
	}
}

func TestTheMockAnswersEachOperation(t *testing.T) {
	g := GitHub(t)
	first := g.mustGit("commit-tree", g.mustGit("mktree"), "-m", "First")
	second := g.mustGit("commit-tree", g.mustGit("mktree"), "-p", first, "-m", "Second")
	g.mustGit("branch", "main", first)
	g.mustGit("branch", "a/b", second)
	ask := func(method, path, body string) {
		t.Helper()
		request := httptest.NewRequest(method, apiPrefix+"/repos/owner/shop"+path, strings.NewReader(body))
		request.Header = http.Header{"Authorization": {"Bearer " + g.Token(Owner)}, "Content-Type": {"application/json"}}
		reply := httptest.NewRecorder()
		if g.serveAPI(reply, request); reply.Code >= http.StatusBadRequest {
			t.Errorf("%s %s: %d %s", method, path, reply.Code, reply.Body)
		}
	}
	ask("POST", "/pulls", `{"title": "A", "head": "a/b", "base": "main"}`)
	ask("PATCH", "/pulls/1", `{"body": "B"}`)
	ask("POST", "/issues/1/comments", `{"body": "C"}`)
	g.AddIssue(Stranger, "D", "", "bug")
	g.Review(Colleague, 1, Commented, "E", LineComment{Path: "a", Text: "F"})
	g.Protect("main", Protection{true, []string{"test"}})
	g.SetStatus(second, "lint", "success", "")
	g.SetCheckRun(CheckRun{Commit: second, Name: "test", Workflow: g.AddWorkflowRun(WorkflowRun{Commit: second, Name: "CI"})})
	for _, path := range []string{
		"", "/actions/runs", "/branches/a/b", "/collaborators/stranger/permission", "/commits/" + second + "/check-runs", "/commits/" + second + "/status",
		"/issues", "/issues/2", "/issues/1/comments", "/labels", "/pulls", "/pulls/1", "/pulls/1/comments", "/pulls/1/reviews", "/rules/branches/main", "/rulesets/1",
	} {
		ask("GET", path, "")
	}
}
