package swap

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/internal/paths"
)

// disk makes every write of a swap. Only tests set its fields.
type disk struct {
	// before is called before each write, and its error stands for that of the write.
	before func() error
	// basic acts as a file system that has only the plain rename.
	basic bool
}

func (d disk) do(write func() error) error {
	if d.before != nil {
		if err := d.before(); err != nil {
			return err
		}
	}
	return write()
}

func (d disk) write(path string, data []byte) error {
	return d.do(func() error { return files.Write(path, data, files.PrivateFile) })
}

func (d disk) mkdirAll(path string, mode fs.FileMode) error {
	return d.do(func() error { return os.MkdirAll(path, mode) })
}

func (d disk) rmdir(path string) error {
	return d.do(func() error { return unix.Rmdir(path) })
}

func (d disk) removeAll(path string) error {
	return d.do(func() error { return os.RemoveAll(path) })
}

func (d disk) rename(from, to string) error {
	return d.do(func() error { return os.Rename(from, to) })
}

// sync does nothing for a link, which is durable with its folder.
func (d disk) sync(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return nil
	}
	file, err := files.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	err = d.do(file.Sync)
	if isUnsupported(err) {
		return nil
	}
	return err
}

// move renames, or copies to another file system, and syncs the content. It replaces what is at to.
func (d disk) move(from, to string) error {
	err := d.rename(from, to)
	if errors.Is(err, unix.EXDEV) {
		err = d.do(func() error { return duplicate(from, to) })
	}
	if err != nil {
		return err
	}
	return d.sync(to)
}

// trade makes a slot and a target, which hold what is said, trade places.
func (d disk) trade(slot string, inSlot fingerprint, target string, inTarget fingerprint) error {
	switch {
	case inSlot == absent:
		return d.rename(target, slot)
	case inTarget == absent:
		return d.renameToFree(slot, target)
	}
	return d.exchange(slot, target)
}

// renameWith makes one of the system's special renames.
func (d disk) renameWith(flag uint, from, to string) error {
	if d.basic {
		return errors.ErrUnsupported
	}
	if err := d.do(func() error { return renameWithFlag(flag, from, to) }); err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}

// renameToFree spares a file that has appeared at to since the caller looked, where the file system can.
func (d disk) renameToFree(from, to string) error {
	err := d.renameWith(noReplaceFlag, from, to)
	if isUnsupported(err) {
		return d.rename(from, to)
	}
	return err
}

// spareOf names the target's content during an exchange in three steps.
func spareOf(slot string) string { return slot + ".spare" }

// exchange takes three steps where the file system, such as NFS, cannot do it in one. The target is never missing.
func (d disk) exchange(slot, target string) error {
	err := d.renameWith(exchangeFlag, slot, target)
	if !isUnsupported(err) {
		return err
	}
	err = d.do(func() error { return unix.Linkat(unix.AT_FDCWD, target, unix.AT_FDCWD, spareOf(slot), 0) })
	if err != nil {
		err = d.do(func() error { return duplicate(target, spareOf(slot)) })
	}
	if err != nil {
		return err
	}
	if err := d.sync(spareOf(slot)); err != nil {
		return err
	}
	if err := d.rename(slot, target); err != nil {
		return err
	}
	return d.rename(spareOf(slot), slot)
}

// endExchange brings an exchange that stopped between its steps to one end or the other.
func (d disk) endExchange(slot string) error {
	begun, err := paths.Exists(spareOf(slot))
	if err != nil || !begun {
		return err
	}
	untraded, err := paths.Exists(slot)
	if err != nil {
		return err
	}
	if untraded {
		return d.removeAll(spareOf(slot))
	}
	return d.rename(spareOf(slot), slot)
}

func isUnsupported(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.EINVAL)
}

// duplicate copies a file, link or folder. It replaces what is at to.
func duplicate(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	if info.IsDir() {
		return os.CopyFS(to, os.DirFS(from))
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	}
	source, err := files.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return files.WriteWith(to, info.Mode().Perm(), func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	})
}

// sameMount tells whether a rename can go from one folder to the other.
func sameMount(a, b string) (bool, error) {
	var first, second unix.Stat_t
	if err := unix.Stat(a, &first); err != nil {
		return false, &fs.PathError{Op: "stat", Path: a, Err: err}
	}
	if err := unix.Stat(b, &second); err != nil {
		return false, &fs.PathError{Op: "stat", Path: b, Err: err}
	}
	if first.Dev != second.Dev {
		return false, nil
	}
	// Bind mounts share a device. Linux refuses a rename between them before it looks for the file.
	const name = ".apx-no-such-file"
	err := unix.Rename(filepath.Join(a, name), filepath.Join(b, name))
	return !errors.Is(err, unix.EXDEV), nil
}
