package untracked

// The ignored folders that programs make, and can make again.

import (
	"io/fs"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// IsInstalled tells whether an ignored folder holds a project's installed dependencies.
func IsInstalled(folder string) bool {
	names := []string{"node_modules", "vendor", "bower_components", ".yarn", ".bundle", "Pods", "deps", ".pixi", ".tox", ".nox", ".terraform"}
	return slices.Contains(names, filepath.Base(folder)) || IsEnvironment(folder) || files.IsThere(filepath.Join(folder, "conda-meta"))
}

// IsCache tells whether an ignored folder only saves its program time. Cargo, pytest and others leave a tag that says so.
func IsCache(folder string) bool {
	names := []string{"__pycache__", ".gradle", ".cache", ".turbo", ".parcel-cache", ".hypothesis"}
	return slices.Contains(names, filepath.Base(folder)) || files.IsThere(filepath.Join(folder, "CACHEDIR.TAG")) && !IsEnvironment(folder)
}

// InstalledFiles has the paths of those in a folder of packages. A cache does not count, nor a name with a dot in front, but for pnpm's.
func InstalledFiles(folder string) iter.Seq[string] {
	return func(yield func(string) bool) {
		_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error { // There need be no such folder.
			switch {
			case err != nil || path == folder:
			case entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") && entry.Name() != ".pnpm" || IsCache(path)):
				return fs.SkipDir
			case !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") && !yield(path):
				return fs.SkipAll
			}
			return nil
		})
	}
}

// SettingsAmong picks the files under root that may be the user's own settings: the first 200 from the top that no program has installed.
func SettingsAmong(root string, names []string) (picked []string) {
	const most = 200
	isMade := map[string]bool{".": false}
	var inMade func(folder string) bool
	inMade = func(folder string) bool {
		if _, isKnown := isMade[folder]; !isKnown {
			isMade[folder] = inMade(filepath.Dir(folder)) || IsInstalled(filepath.Join(root, folder)) || IsCache(filepath.Join(root, folder))
		}
		return isMade[folder]
	}
	picked = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return inMade(filepath.Dir(name)) })
	slices.SortStableFunc(picked, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	return picked[:min(len(picked), most)]
}
