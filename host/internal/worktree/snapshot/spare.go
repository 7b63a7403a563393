package snapshot

// Passing a folder from one task of a batch to the next, which costs a look at each file in place of writing it.
//
// A folder that is to be passed on has an inventory, taken when it held only the snapshot, and the index of that moment.
// Whatever is not exactly as the inventory says is deleted. Git could not do that: it overlooks modes, pipes and a .git in a tracked folder.

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/internal/scratch"
)

// The parts of a spare. All but the first are also in the folder that Fill is given for them.
const (
	spareFiles     = "files"
	spareIndex     = "index"
	spareInventory = "inventory"
)

func (s Snapshot) spares() string { return filepath.Join(s.Store, "spare") }

// Fill makes the folder that w writes in, with the snapshot's files. It takes a spare if there is one.
// Unless kit is empty, it keeps in that new folder what PassOn needs.
func (s Snapshot) Fill(ctx context.Context, w Writer, index, kit string) error {
	dir := w.plain.Dir
	if kit == "" {
		if err := os.Mkdir(dir, 0o777); err != nil {
			return err
		}
		return w.All(ctx)
	}
	known, err := s.reuse(ctx, w, index, kit)
	if err != nil {
		// There is no spare, or it is in a state that cannot be mended.
		if err := errors.Join(ctx.Err(), scratch.RemoveAll(dir), scratch.RemoveAll(kit), os.RemoveAll(index), os.Mkdir(kit, files.PrivateDir)); err != nil {
			return err
		}
		if err := s.Fill(ctx, w, index, ""); err != nil {
			return err
		}
		if known, err = takeInventory(dir); err != nil {
			return err
		}
	}
	if err := files.Clone(index, filepath.Join(kit, spareIndex)); err != nil {
		return err
	}
	return known.save(filepath.Join(kit, spareInventory))
}

func (s Snapshot) reuse(ctx context.Context, w Writer, index, kit string) (inventory, error) {
	if err := s.takeSpare(kit); err != nil {
		return nil, err
	}
	dir := w.plain.Dir
	if err := os.Rename(filepath.Join(kit, spareFiles), dir); err != nil {
		return nil, err
	}
	known, err := readInventory(filepath.Join(kit, spareInventory))
	if err != nil {
		return nil, err
	}
	missing, err := known.clear(dir)
	if err != nil {
		return nil, err
	}
	// As a new file, the index is younger than all that it lists, so git need not read them.
	if err := files.Clone(filepath.Join(kit, spareIndex), index); err != nil {
		return nil, err
	}
	if err := os.Remove(filepath.Join(kit, spareIndex)); err != nil {
		return nil, err
	}
	if err := w.Missing(ctx, known.filesAmong(missing)); err != nil {
		return nil, err
	}
	return known, known.update(dir, missing)
}

// takeSpare renames one, which only one process can.
func (s Snapshot) takeSpare(to string) error {
	spares, _ := os.ReadDir(s.spares()) // There need not be any.
	for _, spare := range spares {
		if os.Rename(filepath.Join(s.spares(), spare.Name()), to) == nil {
			return nil
		}
	}
	return fs.ErrNotExist
}

// PassOn takes a folder away, with its kit. It becomes a spare if a batch is at work on the snapshot, and is deleted otherwise.
func (s Snapshot) PassOn(dir, kit string) error {
	if err := os.MkdirAll(kit, files.PrivateDir); err != nil {
		return err
	}
	if err := os.Rename(dir, filepath.Join(kit, spareFiles)); err != nil {
		return err
	}
	if files.Size(filepath.Join(kit, spareInventory)) > 0 && s.hasHolder(isLock) {
		if os.MkdirAll(s.spares(), files.PrivateDir) == nil && os.Rename(kit, filepath.Join(s.spares(), filepath.Base(dir))) == nil {
			return nil
		}
	}
	return scratch.RemoveAll(kit)
}

// removeSpares moves them out of the store first, where a new batch or a prune could otherwise meet half of one.
func (s Snapshot) removeSpares() error {
	if has, err := paths.Exists(s.spares()); !has || s.hasHolder(isLock) {
		return err
	}
	doomed, err := scratch.Make(home.Home(filepath.Join(s.Store, "../..")).Scratch())
	if err != nil {
		return err
	}
	defer doomed.Remove()
	if err := os.Rename(s.spares(), doomed.Join("spare")); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
