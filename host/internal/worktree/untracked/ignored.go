package untracked

// What a sandbox needs of a checkout's ignored files.

import (
	"context"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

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

// IsInBuildFolder tells that a file is in one of those.
func IsInBuildFolder(name string) bool {
	return slices.ContainsFunc(strings.Split(filepath.Dir(name), "/"), func(folder string) bool { return slices.Contains(buildFolders, folder) })
}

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
	entries, err := repo.List(ctx, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z")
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

// Holds tells that a name is in one of those that are not copied.
func (i *Ignored) Holds(name string) bool {
	return slices.ContainsFunc(slices.Concat(i.Installed, i.Built, i.Large, i.Skipped), func(folder files.Path) bool { return paths.Inside(string(folder), name) })
}
