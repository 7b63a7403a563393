package untracked

// What a sandbox needs of a checkout's ignored files.

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/internal/paths"
)

// An ignored file or folder past either of these is not copied.
const (
	mostCopiedFiles = 2000
	mostCopiedBytes = 64 << 20
)

// buildFolders are those that a build makes, and deletes as a whole.
var buildFolders = []string{"build", "_build", "dist", "out", "target", "bin", "obj", ".next", ".nuxt", "coverage"}

// Ignored sorts them. The keys are those of a stored file.
type Ignored struct {
	// Installed are folders of dependencies, and Built those in which Cargo keeps what it has compiled of such.
	Installed []files.Path `json:"installed,omitempty"`
	Built     []files.Path `json:"built,omitempty"`
	// Small are files to copy. Large are files and folders to show as they are, and Skipped are large folders that a build makes again.
	Small   []files.Path `json:"-"`
	Large   []files.Path `json:"large,omitempty"`
	Skipped []files.Path `json:"skipped,omitempty"`
}

// ListIgnored lists the ignored files of a repository, with a folder in place of all that it holds. Each name starts with prefix.
func ListIgnored(ctx context.Context, repo git.Repo, prefix string) (names []string, err error) {
	entries, err := repo.List(ctx, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "--no-empty-directory", "-z")
	last := "\x00"
	for _, entry := range entries {
		if !strings.HasPrefix(entry, last) { // Git may list a folder, and then what it holds.
			names, last = append(names, filepath.Join(prefix, entry)), strings.TrimSuffix(entry, "/")+"/"
		}
	}
	return names, err
}

// Add sorts one such name of the checkout at root. It passes over the folder omitted, and over what it cannot read.
func (i *Ignored) Add(root, name, omitted string) {
	var own Ignored
	var size int64
	isLarge := false
	_ = filepath.WalkDir(filepath.Join(root, name), func(path string, entry fs.DirEntry, err error) error {
		inner := files.Path(path[len(root)+1:])
		switch {
		case err != nil:
		case isLinkToEnvironment(path):
			own.Installed = append(own.Installed, inner)
		case !entry.IsDir():
			if entry.Type().IsRegular() || entry.Type() == fs.ModeSymlink {
				own.Small, size = append(own.Small, inner), size+StampOf(path).Size
			}
		case paths.Inside(omitted, path) && !paths.Inside(omitted, root):
			return fs.SkipDir
		case IsInstalled(path):
			own.Installed = append(own.Installed, inner)
			return fs.SkipDir
		case IsCache(path):
			if files.IsThere(filepath.Join(path, ".rustc_info.json")) {
				own.Built = append(own.Built, inner)
			}
			return fs.SkipDir
		}
		if isLarge = len(own.Small) > mostCopiedFiles || size > mostCopiedBytes || filepath.Base(path) == ".git"; isLarge {
			return fs.SkipAll
		}
		return nil
	})
	switch {
	case isLarge && slices.Contains(buildFolders, filepath.Base(name)):
		i.Skipped = append(i.Skipped, files.Path(name))
	case isLarge:
		i.Large = append(i.Large, files.Path(name))
	default:
		i.Installed, i.Built, i.Small = append(i.Installed, own.Installed...), append(i.Built, own.Built...), append(i.Small, own.Small...)
	}
}

// Stamp tells one version of a file from another. It is zero for a file that is missing.
type Stamp struct {
	Size     int64       `json:"size"`
	Mode     fs.FileMode `json:"mode"`
	Modified int64       `json:"modified"`
}

// StampOf follows no link, and goes by no time for one.
func StampOf(path string) Stamp {
	info, err := os.Lstat(path)
	if err != nil {
		return Stamp{}
	}
	if !info.Mode().IsRegular() {
		return Stamp{Size: info.Size(), Mode: info.Mode()}
	}
	return Stamp{Size: info.Size(), Mode: info.Mode(), Modified: info.ModTime().UnixNano()}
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
