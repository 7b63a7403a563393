package worktree

// The files of --copy, for a worktree on another machine. They are often secrets, so they never enter a repository.

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
)

// ArchiveCopies writes the files that an origin's patterns name. The notes are for the user.
func (s Source) ArchiveCopies(ctx context.Context, h home.Home, origin Origin, to io.Writer) (notes []string, err error) {
	w := &Worktree{home: h, User: s.In}
	archive := tar.NewWriter(to)
	seen := map[string]bool{}
	err = w.walkUntracked(ctx, origin, func(path string, entry fs.DirEntry) error {
		name, err := filepath.Rel(s.In.Dir, path)
		if err != nil {
			return err
		}
		if seen[name] || checkPath(name) != nil { // the history of an untracked repository
			return nil
		}
		seen[name] = true
		return addToArchive(archive, path, name, entry)
	})
	if err != nil {
		return nil, err
	}
	return w.Notes, archive.Close()
}

func addToArchive(archive *tar.Writer, path, name string, entry fs.DirEntry) error {
	if entry.Type() == fs.ModeSymlink {
		destination, err := os.Readlink(path)
		if err != nil {
			return err
		}
		return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: destination})
	}
	if !entry.Type().IsRegular() {
		return nil
	}
	file, err := files.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: int64(info.Mode().Perm()), Size: info.Size()}); err != nil {
		return err
	}
	_, err = io.CopyN(archive, file, info.Size())
	return err
}

// extractCopies leaves a file that the worktree has already as it is. With no path it does nothing.
func (w *Worktree) extractCopies(path string) error {
	if path == "" {
		return nil
	}
	file, err := files.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var copied []string
	room := files.Size(path) // a sparse entry can claim more than the archive holds
	for archive := tar.NewReader(file); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return w.Own.leaveOut(copied)
		}
		if err != nil {
			return fmt.Errorf("%w: %w", ErrRefused, err)
		}
		room -= header.Size
		if room < 0 {
			return fmt.Errorf("%w: the archive of --copy is damaged", ErrRefused)
		}
		err = w.extract(header, archive)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return err
		}
		copied = append(copied, filepath.Clean(header.Name))
	}
}

func (w *Worktree) extract(header *tar.Header, content io.Reader) error {
	if err := checkPath(header.Name); err != nil {
		return err
	}
	if err := makeFolder(w.Own.Dir, filepath.Dir(filepath.Clean(header.Name))); err != nil {
		return err
	}
	path := filepath.Join(w.Own.Dir, header.Name)
	if header.Typeflag == tar.TypeSymlink {
		return os.Symlink(header.Linkname, path)
	}
	target, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, header.FileInfo().Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(target, content)
	return errors.Join(err, target.Close())
}
