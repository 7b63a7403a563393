package worker

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/pool/link"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
	"github.com/apx-runtimes/apx/host/internal/worktree/transfer"
)

const (
	// spareDepots is how many snapshots are kept that no session uses.
	spareDepots = 3
	// depotGrace covers the time from a depot's opening until it has the task's worktree.
	depotGrace = 10 * time.Minute
)

// depots is the cache of snapshots, each named by its tree.
type depots struct {
	link *link.Link
	// locks has a semaphore for each, so that tasks which come together fetch it once.
	locks sync.Map
}

func (d *depots) folder() string { return d.link.Pool.Path("snapshots") }

func (d *depots) lock(ctx context.Context, tree string) (unlock func(), err error) {
	entry, _ := d.locks.LoadOrStore(tree, semaphore.NewWeighted(1))
	lock := entry.(*semaphore.Weighted)
	return func() { lock.Release(1) }, lock.Acquire(ctx, 1)
}

// sourceFor returns the files that a task starts from, and fetches what is not here.
func (d *depots) sourceFor(ctx context.Context, task pool.Task) (snapshot.Snapshot, error) {
	unlock, err := d.lock(ctx, task.Snapshot)
	if err != nil {
		return snapshot.Snapshot{}, err
	}
	defer unlock()
	dir := filepath.Join(d.folder(), task.Snapshot)
	source, err := transfer.OpenDepot(dir, task.Snapshot, task.Prefix)
	if errors.Is(err, fs.ErrNotExist) {
		if err := d.fetch(ctx, dir, task.Snapshot); err != nil {
			return snapshot.Snapshot{}, err
		}
		source, err = transfer.OpenDepot(dir, task.Snapshot, task.Prefix)
	}
	if err != nil {
		return snapshot.Snapshot{}, err
	}
	if err := os.Chtimes(dir, time.Now(), time.Now()); err != nil || len(task.Trees()) == 1 {
		return source, err
	}
	for _, tree := range task.Trees()[1:] {
		if err := d.link.FetchPack(ctx, transfer.Into(source), task.Snapshot, tree); err != nil {
			return snapshot.Snapshot{}, err
		}
	}
	return transfer.At(ctx, source, task.Start)
}

// fetch puts a depot in place whole or not at all.
func (d *depots) fetch(ctx context.Context, dir, tree string) error {
	unfinished := dir + ".new"
	for _, leftover := range []string{unfinished, dir} {
		if err := os.RemoveAll(leftover); err != nil {
			return err
		}
	}
	defer os.RemoveAll(unfinished)
	if err := os.MkdirAll(unfinished, files.PrivateDir); err != nil {
		return err
	}
	err := d.link.UsePack(ctx, "", tree, func(pack *os.File) error { return transfer.MakeDepot(ctx, unfinished, pack, tree) })
	if err != nil {
		return err
	}
	return os.Rename(unfinished, dir)
}

// tidy deletes those that no session uses, but for the latest few.
func (d *depots) tidy(ctx context.Context) error {
	names, err := files.Names(d.folder())
	var unused []fs.FileInfo
	for _, name := range names {
		path := filepath.Join(d.folder(), name)
		if info, err := os.Lstat(path); err == nil && !transfer.DepotIsInUse(path) {
			unused = append(unused, info)
		}
	}
	slices.SortFunc(unused, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for i, info := range unused {
		if i < spareDepots && time.Since(info.ModTime()) <= pool.Retention {
			continue
		}
		if failure := d.remove(ctx, info.Name()); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

func (d *depots) remove(ctx context.Context, name string) error {
	tree := name[:len(name)-len(filepath.Ext(name))]
	unlock, err := d.lock(ctx, tree)
	if err != nil {
		return err
	}
	defer unlock()
	dir := filepath.Join(d.folder(), name)
	info, err := os.Stat(dir)
	if err != nil || time.Since(info.ModTime()) < depotGrace {
		return err
	}
	// Half a depot must not pass for a whole one.
	doomed := filepath.Join(d.folder(), tree+".old")
	if dir != doomed {
		if err := errors.Join(os.RemoveAll(doomed), os.Rename(dir, doomed)); err != nil {
			return err
		}
	}
	return os.RemoveAll(doomed)
}
