package checkout

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/worktree/swap"
)

// Lock is held by whoever changes a checkout's files. It is in the git folder, so all homes and all users of the checkout share it.
// The size of its file counts the applies that have begun to change them.
type Lock struct {
	user    git.Repo
	file    *os.File
	applies int64
}

func lockPath(user git.Repo) string { return filepath.Join(user.GitDir, "apx-apply.lock") }

// IsBusy tells whether TakeLock would have to wait.
func IsBusy(user git.Repo) bool {
	busy, _ := files.Held(lockPath(user)) // Taking the lock reports any error.
	return busy
}

// TakeLock waits for the checkout, and then ends an apply that was interrupted there. The notes say what it did.
func TakeLock(ctx context.Context, user git.Repo) (lock *Lock, notes []string, err error) {
	folder, err := os.Stat(user.GitDir) // files.Lock would make it.
	if err != nil {
		return nil, nil, fault.Unfit.Errorf("the repository of %s cannot be found; if it has been moved, run this there, or move it back: %w", user.Dir, err)
	}
	file, err := files.Lock(ctx, lockPath(user))
	if err != nil {
		return nil, nil, fmt.Errorf("while waiting for the apx that holds %s: %w", lockPath(user), err)
	}
	_ = file.Chmod(folder.Mode().Perm() & 0o666) // Only its owner may.
	lock = &Lock{user: user, file: file}
	notes, err = lock.tidy(ctx)
	if err != nil {
		lock.Release()
		return nil, nil, err
	}
	return lock, notes, nil
}

func (l *Lock) tidy(ctx context.Context) ([]string, error) {
	info, err := l.file.Stat()
	if err != nil {
		return nil, err
	}
	l.applies = info.Size()
	pending, err := swap.Pending(l.Places())
	if err != nil {
		return nil, fmt.Errorf("whether an apply to %s was interrupted cannot be told (%w); mend that and try again", l.user.Dir, err)
	}
	if pending == nil {
		return nil, nil
	}
	notes, err := l.endInterrupted(ctx, pending)
	if err != nil {
		return nil, fmt.Errorf("an interrupted apply to %s can be neither finished nor undone (%w); mend that and try again. Until then, %s has the files that it replaced",
			l.user.Dir, err, l.Places().State)
	}
	return notes, nil
}

// Release ends the lock.
func (l *Lock) Release() { l.file.Close() }

// Places are the folders for a swap of the checkout's files.
func (l *Lock) Places() swap.Places {
	return swap.Places{Root: l.user.Dir, State: filepath.Join(l.user.GitDir, "apx-apply"), Kept: filepath.Join(l.user.GitDir, "apx-kept")}
}

// BetweenApplies calls read until it has seen all of each apply or none. It holds no lock meanwhile, since reading can be slow.
func BetweenApplies(ctx context.Context, user git.Repo, read func() error) (notes []string, err error) {
	for before := int64(-1); ; {
		lock, more, err := TakeLock(ctx, user)
		if err != nil {
			return notes, err
		}
		lock.Release()
		notes = append(notes, more...)
		if lock.applies == before {
			return notes, nil
		}
		before = lock.applies
		if err := read(); err != nil {
			return notes, err
		}
	}
}
