// Package checkout finds the user's own checkout, and has the lock and the journal under which apx changes its files.
package checkout

import (
	"context"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/internal/paths"
)

// Locate returns the checkout that holds dir and dir's path in it, or why a run in dir cannot have a worktree.
func Locate(ctx context.Context, dir string) (user git.Repo, prefix string, err error) {
	if err := git.CheckVersion(ctx); err != nil {
		return git.Repo{}, "", err
	}
	return locate(ctx, dir)
}

func locate(ctx context.Context, dir string) (user git.Repo, prefix string, err error) {
	places, err := git.Repo{Dir: paths.Spelled(dir)}.Output(ctx, "rev-parse", "--show-toplevel", "--absolute-git-dir", "--show-prefix", "--verify", "--quiet", "HEAD^{commit}")
	lines := strings.Split(places, "\n")
	switch {
	case git.ExitedWith(err, 128):
		return git.Repo{}, "", fault.Usage.Errorf("a worktree needs a git repository, and %s is not in one that git will use; run `git init` and commit (%w)", dir, err)
	case git.ExitedWith(err, 1):
		return git.Repo{}, "", fault.Usage.Errorf("a worktree needs a commit to start from, and the repository %s has none; make one first", lines[0])
	case err != nil:
		return git.Repo{}, "", err
	case len(lines) != 4:
		return git.Repo{}, "", fault.Usage.Errorf("a worktree needs a path with no line break, unlike %q; rename it", dir)
	}
	user, prefix = git.Repo{Dir: lines[0], GitDir: lines[1]}, lines[2]
	if prefix == "" {
		return user, "", nil
	}
	ignored, err := user.Ask(ctx, "check-ignore", "--quiet", "--", "./"+prefix)
	if ignored {
		return git.Repo{}, "", fault.Usage.Errorf("git ignores %s, so a worktree would not have its files; run without one", dir)
	}
	return user, prefix, err
}

// ResolveBase returns the commit that ref names.
func ResolveBase(ctx context.Context, user git.Repo, ref string) (commit string, err error) {
	if !strings.HasPrefix(ref, "-") {
		commit, err = user.Resolve(ctx, ref+"^{commit}")
	}
	if err == nil && commit == "" {
		return "", fault.Usage.Errorf("--base %q names no commit in the repository of %s; fetch it, or see `git branch --all`", ref, user.Dir)
	}
	return commit, err
}

// Omitted leaves apx's home out of a checkout's files, for a user whose home folder is a repository.
func Omitted(h home.Home) git.Omit { return git.Omit{Folder: paths.Spelled(string(h))} }
