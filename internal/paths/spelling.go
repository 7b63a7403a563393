package paths

// Disks that keep the case of a name but ignore it, as a Mac's does.

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// IgnoresCase tells whether something that exists is also found under another case of its name. That takes a name with a letter.
func IgnoresCase(path string) bool {
	folder, name := filepath.Split(path)
	other := strings.ToUpper(name)
	if other == name {
		other = strings.ToLower(name)
	}
	twin, err := os.Lstat(folder + other)
	if err != nil || other == name {
		return false
	}
	info, err := os.Lstat(path)
	return err == nil && os.SameFile(info, twin)
}

// Spelled is Real with each name in the case that the disk has it in. On such a disk it reads every folder on the way,
// so it is for the paths that people type, and by which a folder is known.
func Spelled(path string) string { return spelled(Real(path)) }

func spelled(path string) string {
	folder, name := filepath.Dir(path), filepath.Base(path)
	if folder == path {
		return path
	}
	if IgnoresCase(path) {
		name = StoredName(folder, name)
	}
	return filepath.Join(spelled(folder), name)
}

// StoredName returns the name under which a folder lists an entry, or else the name as it is.
func StoredName(folder, name string) string {
	entries, _ := os.ReadDir(folder) // A folder that cannot be listed tells nothing.
	i := slices.IndexFunc(entries, func(entry os.DirEntry) bool { return strings.EqualFold(entry.Name(), name) })
	if i < 0 || slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == name }) {
		return name
	}
	return entries[i].Name()
}
