package snapshot

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/internal/scratch"
)

// inventory has a stamp for each file and folder under a root, which is itself ".".
type inventory map[string]stamp

// stamp is the mode, the inode and, but for a folder, the size and the times. No program can set the last of them back.
type stamp [5]uint64

func stampOf(stat *unix.Stat_t) stamp {
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		return stamp{uint64(stat.Mode), stat.Ino}
	}
	return stamp{uint64(stat.Mode), stat.Ino, uint64(stat.Size), uint64(stat.Mtim.Nano()), uint64(stat.Ctim.Nano())}
}

func (s stamp) isFolder() bool { return s[0]&unix.S_IFMT == unix.S_IFDIR }

func (s stamp) changed() uint64 { return s[4] }

func stampAt(path string) (stamp, error) {
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil {
		return stamp{}, &fs.PathError{Op: "lstat", Path: path, Err: err}
	}
	return stampOf(&stat), nil
}

// walk visits all that is in a folder, and goes into the folders for which visit is true.
func walk(root, folder string, visit func(path string, now stamp) (bool, error)) error {
	opened, err := os.Open(filepath.Join(root, folder))
	if err != nil {
		return err
	}
	defer opened.Close()
	names, err := opened.Readdirnames(-1)
	if err != nil {
		return err
	}
	descriptor := int(opened.Fd())
	for _, name := range names {
		var stat unix.Stat_t
		if err := unix.Fstatat(descriptor, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			return &fs.PathError{Op: "lstat", Path: filepath.Join(root, folder, name), Err: err}
		}
		now := stampOf(&stat)
		enter, err := visit(folder+name, now)
		if err == nil && enter && now.isFolder() {
			err = walk(root, folder+name+"/", visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func takeInventory(root string) (inventory, error) {
	own, err := stampAt(root)
	if err != nil {
		return nil, err
	}
	known := inventory{".": own}
	return known, walk(root, "", func(path string, now stamp) (bool, error) {
		known[path] = now
		return true, nil
	})
}

// clear deletes all that is not as it was, and returns the paths that are then missing, each folder before what it holds.
func (known inventory) clear(root string) (missing []string, err error) {
	if own, err := stampAt(root); err != nil || own != known["."] {
		return nil, errors.Join(err, errors.New("the folder has been replaced"))
	}
	unseen := maps.Clone(known)
	delete(unseen, ".")
	err = walk(root, "", func(path string, now stamp) (bool, error) {
		if known[path] != now {
			return false, scratch.RemoveAll(filepath.Join(root, path))
		}
		delete(unseen, path)
		return true, nil
	})
	return slices.Sorted(maps.Keys(unseen)), err
}

func (known inventory) filesAmong(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return known[path].isFolder() })
}

// update notes paths that have been written again. It makes the folders among them that hold no file, as that of a submodule.
func (known inventory) update(root string, paths []string) (err error) {
	for _, path := range paths {
		if known[path].isFolder() {
			if err := os.MkdirAll(filepath.Join(root, path), 0o777); err != nil {
				return err
			}
		}
		if known[path], err = stampAt(filepath.Join(root, path)); err != nil {
			return err
		}
	}
	return nil
}

// save returns only once the file system's clock has moved on, so that any later edit gets another time than the inventory has.
func (known inventory) save(file string) error {
	data := make([]byte, 0, 100*len(known))
	var newest uint64
	for path, s := range known {
		data = append(append(data, path...), 0)
		for _, number := range s {
			data = binary.LittleEndian.AppendUint64(data, number)
		}
		newest = max(newest, s.changed())
	}
	if err := os.WriteFile(file, data, files.PrivateFile); err != nil {
		return err
	}
	// The coarsest file system steps by two seconds. A clock that is behind for longer has been set back, and differs anyway.
	for began := time.Now(); time.Since(began) < 3*time.Second; time.Sleep(time.Millisecond) {
		if err := os.Chmod(file, files.PrivateFile); err != nil {
			return err
		}
		if own, err := stampAt(file); err != nil || own.changed() > newest {
			return err
		}
	}
	return nil
}

func readInventory(file string) (inventory, error) {
	data, err := os.ReadFile(file)
	known := make(inventory, len(data)/50)
	for text := string(data); text != ""; {
		var s stamp
		path, rest, _ := strings.Cut(text, "\x00")
		if len(rest) < 8*len(s) {
			return nil, errors.New("the inventory is damaged")
		}
		for i := range s {
			s[i] = binary.LittleEndian.Uint64(data[len(data)-len(rest)+8*i:])
		}
		known[path], text = s, rest[8*len(s):]
	}
	return known, err
}
