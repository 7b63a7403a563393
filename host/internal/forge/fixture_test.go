package forge_test

// What the tests of the clients share.

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/forge/gitea"
	"github.com/apx-runtimes/apx/host/internal/forge/github"
	"github.com/apx-runtimes/apx/internal/testing/forgetest"
)

const (
	owner, colleague, stranger = forgetest.Owner, forgetest.Colleague, forgetest.Stranger
	// manyPages is a number of things that needs more than one page.
	manyPages = forgetest.GiteaPageSize + 2
)

type object = map[string]any

// fixture is a forge, a checkout of its repository, and a client whose user is no administrator.
type fixture struct {
	forgetest.Forge
	t      *testing.T
	dir    string
	client forge.Client
}

func newFixture(t *testing.T, server forgetest.Forge) *fixture {
	f := &fixture{Forge: server, t: t, dir: t.TempDir()}
	f.client = f.clientOf(owner, f.Name(), f.Token(colleague))
	return f
}

func onGitHub(t *testing.T) (*fixture, *forgetest.GitHubForge) {
	server := forgetest.GitHub(t)
	server.SetPageSize(forgetest.GiteaPageSize)
	return newFixture(t, server), server
}

func onGitea(t *testing.T) (*fixture, *forgetest.GiteaForge) {
	server := forgetest.SharedGitea(t)
	return newFixture(t, server), server
}

func (f *fixture) clientOf(account, name, token string) forge.Client {
	access := forge.Access{Repository: forge.Repository{Site: f.Site(), Owner: account, Name: name}, Token: token, TokenSource: "THE_VARIABLE"}
	if f.Kind() == "github" {
		return must(github.New(access))
	}
	return must(gitea.New(access))
}

func (f *fixture) as(user string) forge.Client { return f.clientOf(owner, f.Name(), f.Token(user)) }

func (f *fixture) git(args ...string) string {
	f.t.Helper()
	command := exec.Command("git", append([]string{"-c", "user.name=A", "-c", "user.email=a@example.com"}, args...)...)
	command.Dir, command.Env = f.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + f.dir}
	output, err := command.CombinedOutput()
	if err != nil {
		f.t.Fatalf("git %v: %v: %s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// push commits a file and pushes that to some branches. It returns the commit.
func (f *fixture) push(file, text string, branches ...string) string {
	f.t.Helper()
	path := filepath.Join(f.dir, file)
	check(f.t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(f.t, os.WriteFile(path, []byte(text), 0o600))
	f.git("init")
	f.git("add", ".")
	f.git("commit", "-m", "Change")
	args := []string{"push", strings.Replace(f.CloneURL(), "://", "://x-access-token:"+f.Token(owner)+"@", 1)}
	for _, branch := range branches {
		args = append(args, "HEAD:refs/heads/"+branch)
	}
	f.git(args...)
	f.AwaitFirstPush()
	return f.git("rev-parse", "HEAD")
}

// start pushes main, and one more commit to some branches, which it returns.
func (f *fixture) start(branches ...string) string {
	f.push("cart.txt", "one\n", "main")
	return f.push("cart.txt", "one\ntwo\nthree\n", branches...)
}

func (f *fixture) open(branch string) forge.Pull {
	return must(f.client.CreatePull(f.t.Context(), forge.NewPull{Branch: branch, Base: "main", Title: "Fix", Description: "Why.", IsDraft: true}))
}

func (f *fixture) await(holds func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatal("the condition never held")
		}
	}
}

// states gives each check on a commit as its name and its state.
func (f *fixture) states(commit string) string {
	return strings.Join(each(must(f.client.Checks(f.t.Context(), commit)), func(c forge.Check) string { return c.Name + "=" + string(c.State) }), " ")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func refused(t *testing.T, err error, kind fault.Kind, words ...string) {
	t.Helper()
	if fault.KindOf(err) != kind {
		t.Errorf("got %v, want an error of the kind %s", err, kind)
		return
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q lacks %q", err, word)
		}
	}
}

func each[T, U any](items []T, field func(T) U) (fields []U) {
	for _, item := range items {
		fields = append(fields, field(item))
	}
	return fields
}

func numbers(pulls []forge.Pull, err error) []int {
	return each(must(pulls, err), func(pull forge.Pull) int { return pull.Number })
}
