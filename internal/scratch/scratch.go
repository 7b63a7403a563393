// Package scratch makes temporary folders that a later process can clear if their owner is killed.
// The owner holds a lock on the folder itself, so a folder whose lock is free has no owner.
package scratch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// prefix is short, because a plugin's socket is in such a folder and a socket's path ends at about 100 bytes.
const prefix = "apx.tmp"

// Folder is a private temporary folder.
type Folder struct {
	Path string
	lock *os.File
}

// Make makes a folder in parent, or in the system's temporary folder if parent is empty. The caller must call Remove.
func Make(parent string) (*Folder, error) {
	if parent != "" {
		if err := os.MkdirAll(parent, 0o700); err != nil {
			return nil, err
		}
	}
	for {
		path, err := os.MkdirTemp(parent, prefix)
		if err != nil {
			return nil, err
		}
		lock, err := lockFolder(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EWOULDBLOCK) {
			continue // A sweep has taken it for abandoned before it was locked.
		}
		if err != nil && !errors.Is(err, errors.ErrUnsupported) {
			_ = os.Remove(path)
			return nil, err
		}
		return &Folder{Path: path, lock: lock}, nil
	}
}

func lockFolder(path string) (*os.File, error) {
	folder, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EBADF) {
		// NFS locks only what is open for writing. No sweep can lock the folder there either, so none deletes it.
		return folder, errors.ErrUnsupported
	}
	if err == nil {
		_, err = os.Lstat(path)
	}
	if err != nil {
		folder.Close()
		return nil, err
	}
	return folder, nil
}

// Join returns the path of something in the folder.
func (f *Folder) Join(names ...string) string { return filepath.Join(f.Path, filepath.Join(names...)) }

// Remove deletes the folder. What it cannot delete is left for Sweep. It does nothing on nil.
func (f *Folder) Remove() {
	if f != nil {
		_ = RemoveAll(f.Path)
		f.lock.Close()
	}
}

// Sweep deletes the folders in parent whose owners have died. What it cannot delete stays for the next sweep.
func Sweep(parent string) {
	entries, _ := os.ReadDir(parent) // The folder need not exist.
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		path := filepath.Join(parent, entry.Name())
		lock, err := lockFolder(path)
		if err == nil {
			_ = RemoveAll(path)
		}
		lock.Close()
	}
}

// RemoveAll is os.RemoveAll that copes with read-only folders, such as those of Go's module cache.
func RemoveAll(path string) error {
	err := os.RemoveAll(path)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	Unlock(path)
	return os.RemoveAll(path)
}

// Unlock gives the owner full access to each folder under root. It follows no link.
// It reports nothing, since what it could not unlock fails the caller's next step.
func Unlock(root string) {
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
