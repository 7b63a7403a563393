package forge_test

// What only Gitea has.

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/forge"
)

func TestGiteaNamesAMissingScopeAndWhatIsTurnedOff(t *testing.T) {
	t.Parallel()
	f, g := onGitea(t)
	ctx := t.Context()
	f.start("fix")
	f.client = f.clientOf(owner, f.Name(), g.TokenWith(colleague, "write:repository"))
	pull := f.open("fix").Number
	refused(t, f.client.AddComment(ctx, pull, "A"), fault.Usage, "THE_VARIABLE", "write:issue")
	f.client = f.clientOf(owner, f.Name(), g.TokenWith(colleague, "write:repository", "write:issue"))
	check(t, f.client.AddComment(ctx, pull, "A"))
	same(t, must(f.client.MayWrite(ctx, owner)), true)
	refused(t, errorOf(f.client.Issues(ctx, "typo")), fault.NotFound, "no label")
	g.Call(owner, "PATCH", "", object{"has_issues": false, "has_pull_requests": false}, nil)
	refused(t, errorOf(f.client.Issue(ctx, 1)), fault.Usage, "issues turned off")
	refused(t, f.client.CheckMayOpen(ctx), fault.Usage, "pull requests turned off")
}

func TestAnOddStatusOnGiteaHasNotPassed(t *testing.T) {
	t.Parallel()
	f, _ := onGitea(t)
	commit := f.push("a", "a", "main")
	f.SetStatus(commit, "a", "warning", "")
	f.SetStatus(commit, "b", "skipped", "")
	f.SetStatus(commit, "c", "failure", "Has been cancelled")
	same(t, f.states(commit), "a=stopped b=skipped c=stopped")
}

func TestOnlyATeamThatWritesCodeMayWriteOnGitea(t *testing.T) {
	t.Parallel()
	for name, units := range map[string]object{
		"readers":  {"repo.code": "read", "repo.pulls": "read"},
		"triagers": {"repo.issues": "write"},
	} {
		t.Run(name, func(t *testing.T) {
			f, g := onGitea(t)
			organisation := "firm-" + f.Name()
			g.Call(owner, "POST", "/orgs", object{"username": organisation}, nil)
			g.Call(owner, "POST", "/orgs/"+organisation+"/repos", object{"name": "shop", "private": true}, nil)
			addTeam := func(name, member string, units object) {
				var team struct{ ID int }
				g.Call(owner, "POST", "/orgs/"+organisation+"/teams", object{"name": name, "units_map": units, "includes_all_repositories": true}, &team)
				g.Call(owner, "PUT", fmt.Sprintf("/teams/%d/members/%s", team.ID, member), nil, nil)
			}
			mayWrite := func(asker, user string) (bool, error) {
				return f.clientOf(organisation, "shop", f.Token(asker)).MayWrite(t.Context(), user)
			}
			addTeam("writers", colleague, object{"repo.code": "write", "repo.pulls": "write", "repo.wiki": "read"})
			same(t, must(mayWrite(colleague, owner)), true)
			same(t, must(mayWrite(colleague, stranger)), false)
			addTeam(name, stranger, units)
			same(t, must(mayWrite(owner, colleague)), true)
			same(t, must(mayWrite(owner, stranger)), false)
			same(t, must(mayWrite(colleague, colleague)), true)
			refused(t, errorOf(mayWrite(colleague, stranger)), fault.Usage, "cannot tell", "THE_VARIABLE")
		})
	}
}

// failJob plays a runner of Gitea Actions, which takes the repository's one job and fails it with a line of log.
func (f *fixture) failJob(registration, line string) {
	var reply struct {
		Runner struct{ UUID, Token string }
		Task   struct{ ID string }
	}
	call := func(method string, body object) {
		request := must(http.NewRequest(http.MethodPost, f.Site()+"/api/actions/runner.v1.RunnerService/"+method, bytes.NewReader(must(json.Marshal(body)))))
		request.Header = http.Header{"Content-Type": {"application/json"}, "X-Runner-Uuid": {reply.Runner.UUID}, "X-Runner-Token": {reply.Runner.Token}}
		response := must(http.DefaultClient.Do(request))
		defer response.Body.Close()
		same(f.t, method+response.Status, method+"200 OK")
		check(f.t, json.NewDecoder(response.Body).Decode(&reply))
	}
	call("Register", object{"name": "runner", "token": registration, "labels": []string{"linux"}})
	f.await(func() bool {
		call("FetchTask", object{})
		return reply.Task.ID != ""
	})
	call("UpdateLog", object{"taskId": reply.Task.ID, "rows": []object{{"time": "2026-01-02T03:04:05Z", "content": line}}, "noMore": true})
	call("UpdateTask", object{"state": object{"id": reply.Task.ID, "result": "RESULT_FAILURE"}})
}

func TestGiteaGivesTheLogOfAJob(t *testing.T) {
	t.Parallel()
	f, g := onGitea(t)
	commit := f.push(".gitea/workflows/ci.yml", "name: CI\non: push\njobs:\n  test:\n    runs-on: linux\n    steps: [{run: make}]\n", "main")
	var registration struct{ Token string }
	g.Call(owner, "POST", "actions/runners/registration-token", nil, &registration)
	f.failJob(registration.Token, "FAIL: the sum")
	f.await(func() bool { return f.states(commit) == "CI / test (push)=failed" })
	failed := must(f.client.Checks(t.Context(), commit))[0]
	same(t, failed.URL, f.Site()+"/owner/"+f.Name()+"/actions/runs/1/jobs/0")
	same(t, must(f.as(owner).Log(t.Context(), failed)), "FAIL: the sum\n")
	// Gitea 1.25 lists a repository's runs only to its owner.
	same(t, must(f.client.Log(t.Context(), failed)), "")
	same(t, must(f.as(owner).Log(t.Context(), forge.Check{LogKey: commit + " /actions/runs/9/jobs/0"})), "")
}
