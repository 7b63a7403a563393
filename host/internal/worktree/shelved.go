package worktree

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// shelvedWork finds commits that no file shows, in the repositories that would be deleted with the worktree:
// those that git keeps for its submodules, and any in these folders of it.
func (w *Worktree) shelvedWork(ctx context.Context, folders []string) ([]string, error) {
	var notes []string
	look := func(gitDir string, headIsShown bool) error {
		commit, err := checkout{Dir: gitDir, GitDir: gitDir}.shelvedCommit(ctx, headIsShown)
		if commit != "" {
			notes = append(notes, fmt.Sprintf("a repository inside the worktree has commits that were never pushed, such as %.12s; apx cannot apply them, so fetch them from %s", commit, gitDir))
		}
		return err
	}
	modules, err := repositoriesUnder(filepath.Join(w.Own.GitDir, "modules"))
	if err != nil {
		return nil, err
	}
	for _, gitDir := range modules {
		if err := look(gitDir, false); err != nil { // its files may have been removed
			return nil, err
		}
	}
	for _, folder := range folders {
		gitDir := filepath.Join(w.Own.Dir, folder, ".git")
		if info, err := os.Lstat(gitDir); err != nil || !info.IsDir() { // it has none, or only the name of one elsewhere
			continue
		}
		if err := look(gitDir, true); err != nil {
			return nil, err
		}
	}
	return notes, nil
}

func repositoriesUnder(root string) ([]string, error) {
	present, err := exists(root)
	if err != nil || !present {
		return nil, err
	}
	var gitDirs []string
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != "objects" {
			return err
		}
		isRepository, err := exists(filepath.Join(filepath.Dir(path), "HEAD"))
		if err != nil || !isRepository {
			return err
		}
		gitDirs = append(gitDirs, filepath.Dir(path))
		return fs.SkipDir
	})
	return gitDirs, err
}

// shelvedCommit returns a commit that no remote has, and that is on a branch, in the stash, or was made here and then left.
// With headIsShown, what leads up to HEAD does not count, because the files have it.
func (c checkout) shelvedCommit(ctx context.Context, headIsShown bool) (string, error) {
	args := []string{"rev-list", "-1", "--ignore-missing", "--branches", "--glob=refs/stas[h]", "--not", "--remotes"}
	if headIsShown {
		args = append(args, "HEAD")
	}
	commit, err := c.git(ctx, args...)
	if err != nil || commit != "" {
		return commit, err
	}
	made, err := c.commitsMadeHere(ctx)
	if err != nil || len(made) == 0 {
		return "", err
	}
	var left strings.Builder
	_, err = c.pipe(ctx, strings.NewReader(strings.Join(made, "\n")), &left, "rev-list", "-1", "--stdin", "--not", "--remotes", "HEAD")
	return strings.TrimSpace(left.String()), err
}

// commitsMadeHere goes by the reflog, since a tag or a detached HEAD does not tell a new commit from a fetched one.
// It leaves out those that were amended.
func (c checkout) commitsMadeHere(ctx context.Context) ([]string, error) {
	head, err := c.resolve(ctx, "HEAD")
	if err != nil || head == "" {
		return nil, err
	}
	reflog, err := c.git(ctx, "log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD")
	if err != nil {
		return nil, err
	}
	var made []string
	amended := false
	for line := range strings.Lines(reflog) { // newest first
		commit, action, _ := strings.Cut(line, " ")
		if strings.HasPrefix(action, "commit") && !amended {
			made = append(made, commit)
		}
		amended = strings.HasPrefix(action, "commit (amend)")
	}
	return made, nil
}
