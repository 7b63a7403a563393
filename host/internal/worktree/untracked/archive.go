package untracked

// The same files for a folder on another machine. They are often secrets, so they never enter a repository.

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
)

// rootRecord has the checkout's folder, which the files may name.
const rootRecord = "APX.root"

// Archive writes files of the checkout root, but for the history of an untracked repository.
func Archive(found []File, root string, to io.Writer) error {
	archive := tar.NewWriter(to)
	for _, file := range found {
		if CheckPath(file.Name) != nil {
			continue
		}
		if err := file.addTo(archive, root); err != nil {
			return err
		}
	}
	return archive.Close()
}

func (f File) addTo(archive *tar.Writer, root string) (err error) {
	header := &tar.Header{Typeflag: tar.TypeReg, Name: f.Name, PAXRecords: map[string]string{rootRecord: root}}
	if f.IsLink {
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = os.Readlink(f.Source); err != nil {
			return err
		}
		return archive.WriteHeader(header)
	}
	file, err := files.Open(f.Source)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header.Mode, header.Size = int64(info.Mode().Perm()), info.Size()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(archive, file, info.Size())
	return err
}

// Extract writes an archive's files into dir, and returns their names. It leaves a file that is there already.
// With no path it does nothing. An archive that is damaged or unsafe is a fault.Usage.
func Extract(path, dir string) (extracted []string, err error) {
	if path == "" {
		return nil, nil
	}
	file, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	room := files.Size(path) // A sparse entry can claim more than the archive holds.
	root := ""
	for archive := tar.NewReader(file); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, fault.Usage.Errorf("the archive of --copy is refused: %w", err)
		}
		if room -= header.Size; room < 0 {
			return nil, fault.Usage.Errorf("the archive of --copy is refused, as it is damaged")
		}
		err = extract(header, archive, dir)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		if err == nil {
			extracted, root = append(extracted, filepath.Clean(header.Name)), header.PAXRecords[rootRecord]
		}
	}
	// The worker may be on the submitter's own machine.
	if filepath.IsAbs(root) && root != "/" {
		_, err = Relocate(root, dir, extracted)
	}
	return extracted, err
}

func extract(header *tar.Header, content io.Reader, dir string) error {
	if err := CheckPath(header.Name); err != nil {
		return err
	}
	if err := MakeFolder(dir, filepath.Dir(filepath.Clean(header.Name))); err != nil {
		return err
	}
	path := filepath.Join(dir, header.Name)
	if header.Typeflag == tar.TypeSymlink {
		return os.Symlink(header.Linkname, path)
	}
	return files.CreateFrom(path, content, header.FileInfo().Mode().Perm())
}

// CheckPath refuses a path from another machine that leaves its folder, or is one of git's own.
func CheckPath(path string) error {
	isGits := func(name string) bool { return strings.EqualFold(name, ".git") }
	if !filepath.IsLocal(filepath.Clean(path)) || slices.ContainsFunc(strings.Split(path, "/"), isGits) {
		return fault.Usage.Errorf("%q is refused, as it is outside the worktree, or in .git", path)
	}
	return nil
}
