package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// Remove deletes the worktree, its branch and its refs. It works even if the repository is gone. The caller has the claim.
// Once it has begun the worktree counts as gone, and after an error or a kill RemoveUnfinished does the rest.
func (w *Worktree) Remove(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := w.advance(finished, removing); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the worktree %s was not deleted: %w", w.Name, err)
	}
	if err := w.dismantle(ctx, removing); err != nil {
		return err
	}
	return files.Remove(w.file(claimFile))
}

// dismantle deletes the worktree's file last, as nothing else tells where the rest is.
func (w *Worktree) dismantle(ctx context.Context, stage string) error {
	const failure = "the worktree %s is only partly deleted (%w); mend that, and run `apx session prune`"
	if err := removeTree(w.file(folder)); err != nil {
		return fmt.Errorf(failure, w.Name, err)
	}
	if err := w.unregister(ctx); err != nil {
		return fmt.Errorf(failure, w.Name, err)
	}
	return files.Remove(w.file(stage))
}

// repository is for commands on refs. Unlike the user's checkout, which may be a worktree too, it lasts as long as the refs do.
func (w *Worktree) repository() checkout {
	common := filepath.Dir(filepath.Dir(w.Own.GitDir))
	return checkout{Dir: common, GitDir: common}
}

// unregister removes what the repository has of a worktree whose folder is gone.
func (w *Worktree) unregister(ctx context.Context) error {
	repository := w.repository()
	present, err := exists(filepath.Join(repository.GitDir, "HEAD"))
	if err != nil || !present {
		return err
	}
	lock, err := w.lockRegistrations(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	elsewhere, err := w.isRegisteredElsewhere()
	if err != nil || elsewhere {
		return err
	}
	// Git itself refuses to remove a registration that is half made.
	if err := removeTree(w.Own.GitDir); err != nil {
		return err
	}
	repository.locks = []*os.File{lock}
	for _, ref := range []string{w.appliedRef(), w.checkpointRef(), w.branchRef()} {
		_ = os.Remove(filepath.Join(repository.GitDir, ref+".lock")) // that of a git that was killed; if one stays, git says so
	}
	for _, ref := range []string{w.appliedRef(), w.checkpointRef()} {
		if err := repository.run(ctx, "update-ref", "--no-deref", "-d", ref); err != nil {
			return err
		}
	}
	// A branch that the user has checked out is now theirs.
	branch, err := repository.git(ctx, "for-each-ref", "--format=%(if)%(worktreepath)%(then)in use%(else)free%(end)", w.branchRef())
	if err != nil || branch != "free" {
		return err
	}
	return repository.run(ctx, "branch", "--quiet", "-D", w.branch())
}

// isRegisteredElsewhere tells whether the registration is that of a folder that exists: one that was moved, or is in another home.
func (w *Worktree) isRegisteredElsewhere() (bool, error) {
	link, err := readPath(filepath.Join(w.Own.GitDir, "gitdir"), "")
	if err != nil || link == "" {
		return false, err
	}
	return exists(link)
}

// readPath reads one of git's files that hold a path after a prefix. It returns "" if the file is missing or has none.
func readPath(file, prefix string) (string, error) {
	content, err := files.Read(file)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	path, ok := strings.CutPrefix(strings.TrimSuffix(string(content), "\n"), prefix)
	if !ok || path == "" {
		return "", nil
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(file), path)
	}
	return path, nil
}

// removeTree is os.RemoveAll that copes with read-only folders, such as those of Go's module cache.
func removeTree(path string) error {
	err := os.RemoveAll(path)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	unlockFolders(path)
	return os.RemoveAll(path)
}

// unlockFolders gives the owner full access to each folder under root. It follows no link.
// It reports nothing, since what it could not unlock fails the caller's next step.
func unlockFolders(root string) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil
		}
		info, err := entry.Info()
		if err == nil && info.Mode()&0o700 != 0o700 {
			_ = os.Chmod(path, info.Mode()|0o700)
		}
		return nil
	})
}
