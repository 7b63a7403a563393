package git

// On a disk that ignores case, git overlooks a rename that changes nothing else.

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/internal/paths"
)

// IgnoresCase tells whether the disk of git's own folder does.
func (r Repo) IgnoresCase() bool { return paths.IgnoresCase(filepath.Join(r.GitDir, "HEAD")) }

// SeeingCase has IndexFiles take each name in the case that the disk has it in. That is for a run's folder.
// In a user's, such a difference is common and means nothing.
func (r Repo) SeeingCase() Repo {
	r.seesCase = r.IgnoresCase()
	return r
}

// respell moves the index's entries to the names that their files have.
func (r Repo) respell(ctx context.Context) error {
	listed, err := r.List(ctx, "ls-files", "--stage", "-z")
	if err != nil {
		return err
	}
	entries, isIndexed := map[string]Entry{}, map[string]bool{}
	for _, line := range listed {
		about, path, _ := strings.Cut(line, "\t")
		fields := strings.Fields(about)
		entries[path] = Entry{Mode: fields[0], Object: fields[1]}
		for ; path != "." && !isIndexed[path]; path = filepath.Dir(path) {
			isIndexed[path] = true
		}
	}
	disk := spellings{root: r.Dir, isIndexed: isIndexed, folders: map[string]map[string]string{}}
	moved, object := map[string]Entry{}, ""
	for path, entry := range entries {
		if stored := disk.of(path); stored != path {
			moved[path], moved[stored], object = Entry{}, entry, entry.Object
		}
	}
	return r.With("core.ignoreCase=false").SetInIndex(ctx, moved, object)
}

// spellings reads each folder once.
type spellings struct {
	root      string
	isIndexed map[string]bool
	// folders has the names in each, by their lower case.
	folders map[string]map[string]string
}

// of keeps a name whose other spelling the index has too, since such a disk can hold only one of them.
func (s spellings) of(path string) string {
	if path == "." {
		return path
	}
	folder, name := filepath.Dir(path), filepath.Base(path)
	if s.folders[folder] == nil {
		s.folders[folder] = map[string]string{}
		entries, _ := os.ReadDir(filepath.Join(s.root, folder)) // One that is gone has no other spelling.
		for _, entry := range entries {
			s.folders[folder][strings.ToLower(entry.Name())] = entry.Name()
		}
	}
	if stored := s.folders[folder][strings.ToLower(name)]; stored != "" && !s.isIndexed[filepath.Join(folder, stored)] {
		name = stored
	}
	return filepath.Join(s.of(folder), name)
}

// Respelling is a file or a folder whose name has changed in case alone.
type Respelling struct{ From, To string }

// Respellings finds those among some differences, each folder before what it holds.
func Respellings(differences []Difference) (found []Respelling) {
	gone, isFound := map[string]string{}, map[string]bool{}
	for _, d := range differences {
		if d.New == (Entry{}) {
			gone[strings.ToLower(d.Path)] = d.Path
		}
	}
	for _, d := range differences {
		before, after := strings.Split(gone[strings.ToLower(d.Path)], "/"), strings.Split(d.Path, "/")
		for i := 0; d.Old == (Entry{}) && before[0] != "" && i < len(after); i++ {
			if to := filepath.Join(after[:i+1]...); before[i] != after[i] && !isFound[to] {
				found, isFound[to] = append(found, Respelling{From: filepath.Join(before[:i+1]...), To: to}), true
			}
		}
	}
	return found
}

// Respell gives the folders that some differences have respelled their new names. Replacing the files in them leaves the old ones.
func (r Repo) Respell(differences []Difference) error {
	for _, change := range Respellings(differences) {
		path := filepath.Join(r.Dir, change.To)
		folder, name := filepath.Split(path)
		if stored := paths.StoredName(folder, name); stored != name && paths.IgnoresCase(path) {
			if err := os.Rename(folder+stored, path); err != nil {
				return err
			}
		}
	}
	return nil
}
