package forgetest

// The git repository of the mock of GitHub.

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const updateHook = `#!/bin/sh
set -f
for pattern in $(git config --get-all mock.refused); do
	case ${1#refs/heads/} in $pattern)
		[ "$(echo "${1#refs/heads/}" | tr -cd /)" = "$(echo "$pattern" | tr -cd /)" ] || continue
		echo "error: GH013: Repository rule violations found for $1." >&2
		exit 1
	esac
done
`

func (g *GitHubForge) gitDir() string { return filepath.Join(g.root, "owner", "shop.git") }

func (g *GitHubForge) gitVariables() []string {
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + g.root, "GIT_CONFIG_NOSYSTEM=1", "GIT_PROJECT_ROOT=" + g.root, "GIT_HTTP_EXPORT_ALL=1"}
}

func (g *GitHubForge) git(args ...string) (string, error) {
	command := exec.Command("git", append([]string{"--git-dir", g.gitDir(), "-c", "user.name=GitHub", "-c", "user.email=noreply@example.com"}, args...)...)
	command.Env = g.gitVariables()
	output, err := command.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func (g *GitHubForge) mustGit(args ...string) string {
	output, err := g.git(args...)
	if err != nil {
		g.t.Errorf("git %v in the mock of GitHub: %v: %s", args, err, output)
	}
	return output
}

func (g *GitHubForge) makeRepository() {
	hooks := filepath.Join(g.gitDir(), "hooks")
	if err := os.MkdirAll(hooks, 0o700); err != nil {
		g.t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(hooks, "update"), []byte(updateHook), 0o700); err != nil {
		g.t.Fatal(err)
	}
	g.mustGit("init", "--bare", "--initial-branch=main")
	g.mustGit("config", "receive.autogc", "false")
	g.mustGit("config", "receive.hideRefs", "refs/pull")
}

// branches gives the last commit of each.
func (g *GitHubForge) branches() map[string]string {
	tips := map[string]string{}
	for line := range strings.Lines(g.mustGit("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")) {
		name, commit, _ := strings.Cut(strings.TrimSpace(line), " ")
		tips[name] = commit
	}
	return tips
}

// followBranches moves the heads of open pull requests, and closes those whose branch is gone.
func (g *GitHubForge) followBranches() {
	tips := g.branches()
	for _, pull := range g.issues {
		tip := tips[pull.Branch]
		if pull.headOwner != Owner || pull.State != "open" || tip == pull.Head {
			continue
		}
		pull.updated = time.Now()
		if tip == "" {
			pull.State = "closed"
			continue
		}
		pull.Head = tip
		g.mustGit("update-ref", fmt.Sprintf("refs/pull/%d/head", pull.Number), tip)
	}
}

// hunk is the diff of a file down to the line of a comment.
func (g *GitHubForge) hunk(pull Pull, comment LineComment) string {
	var kept []string
	var next int
	for line := range strings.SplitSeq(g.mustGit("diff", "refs/heads/"+pull.Base+"..."+pull.Head, "--", comment.Path), "\n") {
		if strings.HasPrefix(line, "@@") {
			_, added, _ := strings.Cut(line, "+")
			_, _ = fmt.Sscanf(added, "%d", &next)
			kept = []string{line}
		} else if kept != nil {
			kept = append(kept, line)
			if strings.HasPrefix(line, "-") || strings.HasPrefix(line, `\`) {
				continue
			}
			if next == comment.Line {
				return strings.Join(kept, "\n")
			}
			next++
		}
	}
	if comment.Line != 0 {
		g.t.Fatalf("line %d of %s is not part of the diff", comment.Line, comment.Path)
	}
	return ""
}

func (g *GitHubForge) serveGit(w http.ResponseWriter, r *http.Request) {
	_, token, _ := r.BasicAuth()
	user := g.userOf(token)
	if user == "" {
		w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
		http.Error(w, "Invalid username or token.", http.StatusUnauthorized)
		return
	}
	unlock := g.lock()
	mayPush := user != Stranger && !g.isArchived && !g.lacks("contents", true)
	unlock()
	if strings.HasSuffix(r.URL.RequestURI(), "git-receive-pack") && !mayPush {
		http.Error(w, "Write access to repository not granted.", http.StatusForbidden)
		return
	}
	// CGI takes no body in chunks, which is how git sends a large one.
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	program, _ := exec.LookPath("git")
	(&cgi.Handler{Path: program, Args: []string{"http-backend"}, Dir: g.root, Env: append(g.gitVariables(), "REMOTE_USER="+user)}).ServeHTTP(w, r)
}
