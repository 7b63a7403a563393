package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
)

// cleanUpTime limits the work that goes on after a context has ended. What is not done by then is left for a later process.
const cleanUpTime = 10 * time.Second

// Check returns the root of dir's repository, or why a run in dir cannot have a worktree.
func Check(ctx context.Context, dir string) (root string, err error) {
	user, _, err := locate(ctx, dir)
	return user.Dir, err
}

func locate(ctx context.Context, dir string) (user checkout, prefix string, err error) {
	places, err := checkout{Dir: dir}.git(ctx, "rev-parse", "--show-toplevel", "--absolute-git-dir", "--show-prefix")
	if exitedWith(err, 128) {
		return checkout{}, "", fault.Usage.Errorf("a worktree needs a git repository, and %s is not in one that git will use; run `git init` and commit (%w)", dir, err)
	}
	if err != nil {
		return checkout{}, "", err
	}
	lines := strings.Split(places, "\n")
	if len(lines) != 3 {
		return checkout{}, "", fault.Usage.Errorf("a worktree needs a path with no line break, unlike %q; rename it", dir)
	}
	user = checkout{Dir: lines[0], GitDir: lines[1]}
	prefix = lines[2]
	head, err := user.resolve(ctx, "HEAD^{commit}")
	if err != nil {
		return checkout{}, "", err
	}
	if head == "" {
		return checkout{}, "", fault.Usage.Errorf("a worktree needs a commit to start from, and the repository %s has none; make one first", user.Dir)
	}
	if prefix == "" {
		return user, "", nil
	}
	ignored, err := user.ask(ctx, "check-ignore", "--quiet", "--", "./"+prefix)
	if ignored {
		return checkout{}, "", fault.Usage.Errorf("git ignores %s, so a worktree would not have its files; run without one", dir)
	}
	return user, prefix, err
}

// Create makes a worktree and a branch in dir's repository.
// It returns with the claim held. If the name is taken, its error is a fault.Conflict.
// After any error nothing of it is left, or else only what RemoveUnfinished removes.
func Create(ctx context.Context, h home.Home, name, dir string, origin Origin) (*Worktree, *os.File, error) {
	w, err := named(h, name)
	if err != nil {
		return nil, nil, err
	}
	w.User, w.Prefix, err = origin.locate(ctx, dir)
	if err != nil {
		return nil, nil, err
	}
	claim, err := w.claimUnused(ctx)
	if err != nil {
		return nil, nil, err
	}
	if _, err := removeLeftovers(ctx, h, name); err != nil {
		dropClaim(claim)
		return nil, nil, fault.Conflict.Errorf("what is left of an earlier worktree %s is in the way: %w", name, err)
	}
	if err := w.build(ctx, claim, origin); err != nil {
		cleanUp, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
		defer cancel()
		_, _ = removeLeftovers(cleanUp, h, name) // RemoveUnfinished tries again
		dropClaim(claim)
		return nil, nil, fmt.Errorf("the worktree was not made: %w", err)
	}
	return w, claim, nil
}

// claimUnused waits for whoever is making or removing a worktree of the same name.
func (w *Worktree) claimUnused(ctx context.Context) (*os.File, error) {
	var claim *os.File
	err := files.Poll(ctx, func() (bool, error) {
		if err := w.checkUnfinished(); err != nil {
			return false, err
		}
		var err error
		claim, err = files.TryLock(w.file(claimFile))
		if errors.Is(err, files.ErrLocked) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return nil, err
	}
	if err := w.checkUnfinished(); err != nil {
		claim.Close()
		return nil, err
	}
	return claim, nil
}

func (w *Worktree) checkUnfinished() error {
	taken, err := exists(w.file(finished))
	if taken {
		return fault.Conflict.Errorf("the worktree %s exists already; continue its session, or start a run with another id", w.Name)
	}
	return err
}

// checkNameIsFree makes sure that all that has the worktree's name in the repository will be its own to remove.
func (w *Worktree) checkNameIsFree(ctx context.Context) error {
	refs, err := w.User.git(ctx, "for-each-ref", w.branchRef(), w.appliedRef())
	if err != nil {
		return err
	}
	registered, err := exists(w.Own.GitDir)
	if err != nil {
		return err
	}
	if refs != "" || registered {
		return fault.Conflict.Errorf("%s has a branch %s, or a worktree of that name, already; start a run with another id", w.User.Dir, w.branch())
	}
	return nil
}

func (w *Worktree) build(ctx context.Context, claim *os.File, origin Origin) error {
	realHome, err := w.realHome()
	if err != nil {
		return err
	}
	common, err := w.User.commonDir()
	if err != nil {
		return fmt.Errorf("the repository of %s cannot be found; if it has been moved, move it back: %w", w.User.Dir, err)
	}
	w.Earlier = origin.Earlier
	w.Own = checkout{Dir: filepath.Join(realHome, "worktrees", w.Name), GitDir: filepath.Join(common, "worktrees", w.Name)}
	w.Base = origin.Base
	if w.Base == "" {
		w.Base, _, err = w.commitUserFiles(ctx)
	}
	if err != nil {
		return err
	}
	if err := w.register(ctx, claim); err != nil {
		return err
	}
	if err := w.linkCryptKeys(); err != nil {
		return fmt.Errorf("sharing the keys of git-crypt: %w", err)
	}
	if err := w.Own.run(ctx, "reset", "--hard", "--quiet"); err != nil {
		return err
	}
	if err := makeFolder(w.Own.Dir, w.Prefix); err != nil {
		return err
	}
	if err := w.extractCopies(origin.Archive); err != nil {
		return err
	}
	if err := w.copyUntracked(ctx, origin); err != nil {
		return err
	}
	return w.advance(creating, finished)
}

// lockRegistrations is needed to add or remove a worktree, because git trips over another's half-made registration.
func (w *Worktree) lockRegistrations(ctx context.Context) (*os.File, error) {
	return lockInGitDir(ctx, w.repository().GitDir, "apx-worktrees.lock")
}

// register makes the branch and an empty worktree. It runs no filter, so it is short.
func (w *Worktree) register(ctx context.Context, claim *os.File) error {
	lock, err := w.lockRegistrations(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := w.checkNameIsFree(ctx); err != nil {
		return err
	}
	if err := w.save(creating); err != nil {
		return err
	}
	user := w.User
	user.locks = []*os.File{claim, lock}
	if err := user.run(ctx, "worktree", "add", "--quiet", "--no-checkout", "-b", w.branch(), w.Own.Dir, w.Base); err != nil {
		return err
	}
	return user.setRef(ctx, w.appliedRef(), w.Base)
}

// linkCryptKeys lets git-crypt work, which looks for its keys in each worktree's own git folder.
// Each key gets a link: through a link to their folder, `git-crypt lock` in the worktree would delete the user's.
func (w *Worktree) linkCryptKeys() error {
	keys, err := os.ReadDir(filepath.Join(w.User.GitDir, "git-crypt", "keys"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(w.Own.GitDir, "git-crypt", "keys"), files.PrivateDir); err != nil {
		return err
	}
	for _, key := range keys {
		path := filepath.Join("git-crypt", "keys", key.Name())
		if err := os.Symlink(filepath.Join(w.User.GitDir, path), filepath.Join(w.Own.GitDir, path)); err != nil {
			return err
		}
	}
	return nil
}
