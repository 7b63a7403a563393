// Package files reads what people save, and writes and locks files so that a crash leaves them whole.
package files

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Private modes, for everything under the apx home.
const (
	PrivateFile = 0o600
	PrivateDir  = 0o700
)

// Write replaces a file so that it is whole, old or new, even after a power cut.
// It makes a missing folder, and writes through a link at path.
func Write(path string, data []byte, mode os.FileMode) error {
	return WriteWith(path, mode, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// WriteWith is Write for content that fill produces. If fill fails, the file stays as it was.
func WriteWith(path string, mode os.FileMode, fill func(io.Writer) error) error {
	return WriteWatched(path, mode, fill, unwatched)
}

// Watcher is given each step that changes the entries of a folder, and must take it.
type Watcher func(step func() error) error

func unwatched(step func() error) error { return step() }

// WriteWatched is WriteWith for a caller that keeps track of the file's folder.
func WriteWatched(path string, mode os.FileMode, fill func(io.Writer) error, watch Watcher) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	folderMode := mode | (mode&0o444)>>2 // whoever may read the file may enter the folder
	if err := os.MkdirAll(filepath.Dir(path), folderMode); err != nil {
		return err
	}
	err := replace(path, watch, func(temp *os.File) error {
		if err := fill(temp); err != nil {
			return err
		}
		return errors.Join(temp.Chmod(mode), temp.Sync())
	})
	if err != nil {
		return err
	}
	return SyncFolderOf(path)
}

// Remove deletes a file so that a power cut cannot bring it back. One that is not there is no error.
func Remove(path string) error {
	if err := Discard(path); err != nil {
		return err
	}
	return SyncFolderOf(path)
}

// Discard is Remove for a file that may come back after a power cut.
func Discard(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// SyncFolderOf makes the creation, renaming or removal of a file outlast a power cut.
func SyncFolderOf(path string) error {
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Swap replaces a private file in one step, for one that need not outlive a power cut.
func Swap(path string, data []byte) error {
	return replace(path, unwatched, func(temp *os.File) error {
		_, err := temp.Write(data)
		return err
	})
}

func replace(path string, watch Watcher, fill func(*os.File) error) error {
	var temp *os.File
	err := watch(func() (err error) {
		temp, err = os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*.tmp")
		return err
	})
	if err != nil {
		return err
	}
	if err = errors.Join(fill(temp), temp.Close()); err == nil {
		err = watch(func() error { return os.Rename(temp.Name(), path) })
	}
	if err != nil {
		_ = os.Remove(temp.Name())
	}
	return err
}

// Create writes a file that must not exist yet; otherwise its error is fs.ErrExist.
func Create(path string, data []byte, mode os.FileMode) error {
	return CreateFrom(path, bytes.NewReader(data), mode)
}

// CreateFrom is Create for content that is read as it is written.
func CreateFrom(path string, content io.Reader, mode os.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}

// Nameless returns a file in folder that holds data, is open at its start, and is gone once it is closed.
// As a program's stdin it is all there at once, and stays so if this process ends.
func Nameless(folder string, data []byte) (*os.File, error) {
	temp, err := os.CreateTemp(folder, ".stdin.*.tmp")
	if err != nil {
		return nil, err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(data)
	if err = errors.Join(err, temp.Close()); err != nil {
		return nil, err
	}
	return os.Open(temp.Name())
}

// OpenLog opens a private file for adding to its end, and makes it if need be.
func OpenLog(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, PrivateFile)
}

// AppendLine starts with the line break, so that a line torn by a full disk spoils no other.
func AppendLine(path, line string) error {
	file, err := OpenLog(path)
	if err != nil {
		return err
	}
	_, err = file.WriteString("\n" + line)
	return errors.Join(err, file.Close())
}
