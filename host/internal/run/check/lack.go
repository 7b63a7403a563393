package check

// Failures that no work on the code can mend.

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/shell"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/internal/probe"
)

// Lack is a program or a folder that a command needs, and cannot find.
type Lack struct {
	Name string
	// Problem is a clause that names it, and Cure is what the user can do.
	Problem, Cure string
}

// notFound has the words of sh, bash, env, make and `python -m` for a program that is not there.
var notFound = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)(?:: |^)['‘]?([\w.+/-]+)['’]?: (?:not found|command not found|No such file or directory)$|/python[\d.]*: No module named ([\w.]+)$`)
})

func (r Runner) lackOf(ctx context.Context, c command, exitCode int) Lack {
	text, _ := files.Tail(c.log, 64<<10) // Without it, the failure is an ordinary one.
	end := plain.Text(string(text))
	if lack := r.lackingNeighbour(c.script + "\n" + end); lack.Name != "" && (strings.Contains(c.script, lack.Name) || !r.isRunsOwn(ctx, c.script, lack.Name)) {
		return lack
	}
	const commandNotFound = 127
	isShellsWord := exitCode == commandNotFound || hasAny(end, []string{"Error 127", "code 127", "exit status 127"})
	matches := notFound().FindAllStringSubmatch(end, -1)
	if len(matches) == 0 {
		return Lack{}
	}
	last := matches[len(matches)-1]
	program, module := last[1], last[2]
	name := program + module
	switch {
	case module != "" && !slices.Contains(pythonTools, module), program != "" && (!isShellsWord || r.isRunsOwn(ctx, c.script, program)):
		return Lack{}
	case strings.Contains(program, "/") && !r.isOnlyInCheckout(program) && !filepath.IsAbs(program):
		return Lack{} // It may be for the run to write.
	}
	lack := Lack{Name: name, Problem: name + " is not installed", Cure: "install it, or correct the command"}
	if _, err := probe.Find(program, os.Getenv("PATH")); err == nil && r.Sandbox == nil {
		return Lack{} // Something that it needs is missing, or the command has changed PATH.
	} else if err == nil {
		lack.Problem, lack.Cure = name+" is not in the sandbox", "let its folder in with --allow-read"
	} else if flags := r.Advice(ctx, end).Flags(); flags != "" && c.name == "check" {
		lack.Problem, lack.Cure = name+" is not installed in the copy", flags+" may supply it, which `apx check` can try"
	}
	return lack
}

// pythonTools are the modules that a check runs with `python -m`, and that no task is to write.
var pythonTools = []string{"pytest", "mypy", "ruff", "flake8", "black", "pylint", "tox", "nox", "coverage", "pip", "build"}

// isRunsOwn tells that the run itself has brought a program's name into the files, so that it can take it out again.
func (r Runner) isRunsOwn(ctx context.Context, script, name string) bool {
	if slices.ContainsFunc(shell.Calls(script), func(call shell.Call) bool { return slices.Contains(call.Words, name) }) {
		return false
	}
	repo, trees := git.Repo{Dir: r.place(r.Dir)}, []string{"diff-index", "HEAD"}
	if w := r.Worktree; w != nil {
		repo, trees = w.SavedChange().Store, []string{"diff-tree", "-r", w.Saved.From, w.Saved.To}
	}
	naming, _ := repo.Output(ctx, append(trees, "--name-only", "-S"+name)...) // Outside a repository it cannot be told.
	return naming != ""
}

func (r Runner) isOnlyInCheckout(path string) bool {
	return r.Worktree != nil && files.IsThere(filepath.Join(r.Worktree.UserDir(), path)) &&
		!slices.ContainsFunc(r.Worktree.Saved.Files, func(file worktree.SavedFile) bool {
			return filepath.Join(r.Worktree.Path(), string(file.Path)) == filepath.Join(r.Dir, path)
		})
}

// lackingNeighbour looks for a path that leads out of the copy to nothing, where the same path from the checkout leads to something.
func (r Runner) lackingNeighbour(text string) Lack {
	w := r.Worktree
	if w == nil {
		return Lack{}
	}
	around := filepath.Dir(w.Path()) + "/"
	for _, match := range regexp.MustCompile(`(?:\.\./|`+regexp.QuoteMeta(around)+`)[\w.@+/-]+`).FindAllString(text, 1000) {
		path := strings.TrimRight(match, ".")
		if !filepath.IsAbs(path) {
			path = filepath.Join(r.Dir, path)
		}
		beside, isNear := strings.CutPrefix(filepath.Clean(path), around)
		name, _, _ := strings.Cut(beside, "/")
		original := filepath.Join(filepath.Dir(w.Checkout().Dir), name)
		if isNear && !files.IsThere(around+name) && files.IsThere(original) && !w.Snapshot.IsDepot() {
			return Lack{
				Name: "../" + name, Problem: fmt.Sprintf("../%s is beside your checkout, and not beside the copy", name),
				Cure: fmt.Sprintf("refer to it as %s, or run in your own files, with --no-worktree", home.Abbreviate(original)),
			}
		}
	}
	return Lack{}
}
