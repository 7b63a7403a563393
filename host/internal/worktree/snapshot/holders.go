package snapshot

// How long a store lasts. Its folder "holders" has a link to each file or folder that needs it.

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/internal/scratch"
)

func (s Snapshot) holders() string { return filepath.Join(s.Store, "holders") }

func (s Snapshot) linkTo(holder string) string {
	// A lock sorts first, so that a batch's is found before its many tasks are looked at.
	return filepath.Join(s.holders(), fmt.Sprintf("%t-%.12x", !isLock(holder), sha256.Sum256([]byte(holder))))
}

// lockStores keeps a store from being deleted just as it gets a holder.
func (s Snapshot) lockStores(ctx context.Context) (*os.File, error) {
	return files.Lock(ctx, filepath.Dir(s.Store)+".lock")
}

// Hold keeps the snapshot for as long as the path holder exists or, if its name is "lock", for as long as that is held.
// Its error is fs.ErrNotExist if the snapshot is gone.
func (s Snapshot) Hold(ctx context.Context, holder string) error {
	if s.IsDepot() {
		return s.addHolder(holder)
	}
	lock, err := s.lockStores(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	return s.addHolder(holder)
}

func (s Snapshot) addHolder(holder string) error {
	err := os.Mkdir(s.holders(), files.PrivateDir)
	if err == nil || errors.Is(err, fs.ErrExist) {
		err = os.Symlink(holder, s.linkTo(holder))
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func (s Snapshot) install(ctx context.Context, temporary, holder string) error {
	lock, err := s.lockStores(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := os.MkdirAll(filepath.Dir(s.Store), files.PrivateDir); err != nil {
		return err
	}
	if err := os.Rename(temporary, s.Store); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return s.addHolder(holder)
}

func isLock(holder string) bool { return filepath.Base(holder) == "lock" }

// IsHeld is true also if that cannot be told.
func (s Snapshot) IsHeld() bool { return s.hasHolder(func(string) bool { return true }) }

func (s Snapshot) hasHolder(counts func(holder string) bool) bool {
	links, err := os.ReadDir(s.holders())
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	return slices.ContainsFunc(links, func(link fs.DirEntry) bool {
		holder, err := os.Readlink(filepath.Join(s.holders(), link.Name()))
		if err != nil || !counts(holder) {
			return err != nil && !errors.Is(err, fs.ErrNotExist)
		}
		isThere := paths.Exists
		if isLock(holder) {
			isThere = files.Held
		}
		there, err := isThere(holder)
		return there || err != nil
	})
}

// Release ends a hold, and deletes the store if that was the last.
func (s Snapshot) Release(ctx context.Context, holder string) error {
	if s.Store == "" {
		return nil
	}
	if err := files.Discard(s.linkTo(holder)); err != nil {
		return err
	}
	if s.IsDepot() {
		return nil // A pool's worker tidies its own.
	}
	return s.Tidy(ctx)
}

// Tidy deletes the store if nothing holds it, and otherwise the spare folders that no batch will take.
func (s Snapshot) Tidy(ctx context.Context) error {
	if s.IsHeld() {
		return s.removeSpares()
	}
	lock, err := s.lockStores(ctx)
	if err != nil {
		return err
	}
	// Half a store must not pass for a whole one.
	doomed := strings.TrimSuffix(s.Store, ".removing") + ".removing"
	if doomed != s.Store && !s.IsHeld() {
		if err = scratch.RemoveAll(doomed); err == nil {
			err = os.Rename(s.Store, doomed)
		}
	}
	lock.Close()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return scratch.RemoveAll(doomed)
}

// Sweep deletes the snapshots and the spare folders that killed processes have left.
func Sweep(ctx context.Context, h home.Home) error {
	names, err := files.Names(h.Path("snapshots"))
	for _, name := range names {
		err = errors.Join(err, Snapshot{Store: h.Path("snapshots", name)}.Tidy(ctx))
	}
	return err
}
