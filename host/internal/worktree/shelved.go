package worktree

// Commits that no file shows, in the repositories that would be deleted with the worktree.

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/worktree/clone"
	"github.com/apx-runtimes/apx/internal/paths"
)

// shelvedOutside looks in the run's own repository, for a stash or a branch that it has left behind.
func (w *Worktree) shelvedOutside(ctx context.Context) ([]string, error) {
	if moves, _ := files.Read(w.gitFile("logs/HEAD")); strings.Count(string(moves), "\n") == 1 && !files.IsThere(w.gitFile("logs/refs/stash")) {
		return nil, nil // HEAD has never moved, as it does for a commit.
	}
	commit, err := firstOwn(ctx, w.Own, []string{"^" + w.Start, "^HEAD"}, "--branches", "--glob=refs/stas[h]")
	if commit == "" {
		return nil, err
	}
	return []string{fmt.Sprintf("the run has left work in its stash or on another branch, which is no part of its change; `git --git-dir %s show %.12s` has some",
		plain.Quote(w.Own.GitDir), commit)}, nil
}

// shelvedInside looks in the repositories that git keeps for the submodules, and in any in these folders.
func (w *Worktree) shelvedInside(ctx context.Context, folders []string) (notes []string, err error) {
	look := func(gitDir string, headIsShown bool) error {
		commit, err := shelvedCommit(ctx, git.Repo{Dir: gitDir, GitDir: gitDir}, headIsShown)
		if commit != "" {
			notes = append(notes, fmt.Sprintf("a repository inside the worktree has commits that were never pushed, such as %.12s; apx cannot apply them, so fetch them from %s", commit, gitDir))
		}
		return err
	}
	modules, err := repositoriesUnder(w.gitFile("modules"))
	if err != nil {
		return nil, err
	}
	for _, gitDir := range modules {
		if err := look(gitDir, false); err != nil { // Its files may have been removed.
			return nil, err
		}
	}
	for _, folder := range folders {
		gitDir := filepath.Join(w.Own.Dir, folder, ".git")
		if info, err := os.Lstat(gitDir); err != nil || !info.IsDir() { // It has none, or only the name of one elsewhere.
			continue
		}
		if err := look(gitDir, true); err != nil {
			return nil, err
		}
	}
	return notes, nil
}

func repositoriesUnder(root string) (gitDirs []string, err error) {
	if present, err := paths.Exists(root); err != nil || !present {
		return nil, err
	}
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != "objects" {
			return err
		}
		isRepository, err := paths.Exists(filepath.Join(filepath.Dir(path), "HEAD"))
		if err != nil || !isRepository {
			return err
		}
		gitDirs = append(gitDirs, filepath.Dir(path))
		return fs.SkipDir
	})
	return gitDirs, err
}

// firstOwn returns a commit, among those that the revisions and the options select, which neither the user nor a remote has.
func firstOwn(ctx context.Context, repo git.Repo, revisions []string, options ...string) (string, error) {
	for _, commit := range clone.Foreign(repo.GitDir) {
		revisions = append(revisions, "^"+commit)
	}
	args := append(append([]string{"rev-list", "-1", "--ignore-missing", "--stdin"}, options...), "--not", "--remotes")
	return repo.Answer(ctx, strings.Join(revisions, "\n")+"\n", args...)
}

// shelvedCommit returns a commit that is on a branch, in the stash, or was made here and then left.
// With headIsShown, what leads up to HEAD does not count, because the files have it.
func shelvedCommit(ctx context.Context, repo git.Repo, headIsShown bool) (string, error) {
	var shown []string
	if headIsShown {
		shown = []string{"^HEAD"}
	}
	commit, err := firstOwn(ctx, repo, shown, "--branches", "--glob=refs/stas[h]")
	if err != nil || commit != "" {
		return commit, err
	}
	made, err := commitsMadeIn(ctx, repo)
	if err != nil || len(made) == 0 {
		return "", err
	}
	return firstOwn(ctx, repo, append(made, "^HEAD"))
}

// commitsMadeIn goes by the reflog, since a tag or a detached HEAD does not tell a new commit from a fetched one.
// It leaves out those that were amended.
func commitsMadeIn(ctx context.Context, repo git.Repo) (made []string, err error) {
	head, err := repo.Resolve(ctx, "HEAD")
	if err != nil || head == "" {
		return nil, err
	}
	reflog, err := repo.Output(ctx, "log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD")
	amended := false
	for line := range strings.Lines(reflog) { // The newest comes first.
		commit, action, _ := strings.Cut(line, " ")
		if strings.HasPrefix(action, "commit") && !amended {
			made = append(made, commit)
		}
		amended = strings.HasPrefix(action, "commit (amend)")
	}
	return made, err
}
