package untracked

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/internal/paths"
)

// Telling the versions of a file apart, and copying one.

// Stamp tells one version of a file from another. It is zero for a file that is missing.
type Stamp struct {
	Size     int64       `json:"size"`
	Mode     fs.FileMode `json:"mode"`
	Modified int64       `json:"modified"`
}

// StampOf follows no link. A copy of one has another time, so a checksum of its target stands for that.
func StampOf(path string) Stamp {
	info, err := os.Lstat(path)
	if err != nil {
		return Stamp{}
	}
	if !info.Mode().IsRegular() {
		target, _ := os.Readlink(path) // Only a link has one.
		return Stamp{Size: info.Size(), Mode: info.Mode(), Modified: int64(crc32.ChecksumIEEE([]byte(target)))}
	}
	return Stamp{Size: info.Size(), Mode: info.Mode(), Modified: info.ModTime().UnixNano()}
}

// FileAt returns the path of a name under root, or "" if no file or link is there. One behind a link is none of root's.
func FileAt(root, name string) string {
	path := filepath.Join(root, name)
	if info, err := os.Lstat(path); err != nil || info.Mode().Type()&^fs.ModeSymlink != 0 || paths.Real(filepath.Dir(path)) != filepath.Dir(path) {
		return ""
	}
	return path
}

// Duplicate makes a new file or link that is like another in all that a Stamp has.
func Duplicate(from, to string) error {
	if target, err := os.Readlink(from); err == nil {
		return os.Symlink(target, to)
	}
	stamp := StampOf(from)
	if err := files.Clone(from, to); err != nil {
		return err
	}
	return errors.Join(os.Chmod(to, stamp.Mode.Perm()), os.Chtimes(to, time.Time{}, time.Unix(0, stamp.Modified)))
}

// NarrowMode takes from a file each right of the group's or of others' that its model lacks. It does nothing unless both are regular files.
func NarrowMode(path, model string) error {
	own, models := StampOf(path), StampOf(model)
	narrowed := own.Mode &^ (0o077 &^ models.Mode)
	if models == (Stamp{}) || !own.Mode.IsRegular() || !models.Mode.IsRegular() || narrowed == own.Mode {
		return nil
	}
	return os.Chmod(path, narrowed)
}

// AreSame tells whether two files or links have the same mode and content, or are both missing.
func AreSame(one, other string) bool {
	a, b := StampOf(one), StampOf(other)
	if a.Size != b.Size || a.Mode != b.Mode || a == (Stamp{}) {
		return a == b
	}
	if target, err := os.Readlink(one); err == nil {
		others, _ := os.Readlink(other) // It is a link too.
		return target == others
	}
	first, err := files.Read(one)
	second, otherErr := files.Read(other)
	return err == nil && otherErr == nil && bytes.Equal(first, second)
}
