package git

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/internal/scratch"
)

// The modes of a tree's entries.
const (
	ModeFile       = "100644"
	ModeExecutable = "100755"
	ModeLink       = "120000"
	ModeSubmodule  = "160000"
)

// Entry is what a tree has at a path. The zero value stands for nothing.
type Entry struct {
	Mode   string `json:"mode"`
	Object string `json:"object"`
}

// IsFile counts links as files.
func (e Entry) IsFile() bool { return e.Mode != "" && e.Mode != ModeSubmodule }

// IsRegular does not.
func (e Entry) IsRegular() bool { return e.Mode == ModeFile || e.Mode == ModeExecutable }

// IsObjectName tells whether text has the form of the name of a tree or a commit.
func IsObjectName(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

// Difference is a path that two trees differ in.
type Difference struct {
	Path     string
	Old, New Entry
}

// Paths lists the paths of some differences.
func Paths(differences []Difference) []string {
	paths := []string{}
	for _, d := range differences {
		paths = append(paths, d.Path)
	}
	return paths
}

// Differences compares two trees, or the trees of two commits.
func (r Repo) Differences(ctx context.Context, from, to string) ([]Difference, error) {
	if from == to {
		return nil, nil
	}
	fields, err := r.List(ctx, "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to)
	if err != nil {
		return nil, err
	}
	return ParseRaw(fields)
}

// Lines is how much of one file has changed. A binary one has no counts. The keys are those of apx's output.
type Lines struct {
	Path    string `json:"path"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	Binary  bool   `json:"binary"`
}

// Compare is Differences that also counts the lines of each. With a pathspec, it has only the files that match.
func (r Repo) Compare(ctx context.Context, from, to string, pathspec ...string) ([]Difference, []Lines, error) {
	lines := []Lines{}
	if from == to {
		return nil, lines, nil
	}
	args := []string{"diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", "--raw", "--numstat", from, to, "--"}
	fields, err := r.List(ctx, append(args, pathspec...)...)
	if err != nil {
		return nil, nil, err
	}
	// First come two fields for each file, and then one more for each.
	count := len(fields) / 3
	for _, field := range fields[2*count:] {
		parts := append(strings.SplitN(field, "\t", 3), "", "")
		added, _ := strconv.Atoi(parts[0]) // A binary file has "-".
		removed, _ := strconv.Atoi(parts[1])
		lines = append(lines, Lines{Path: parts[2], Added: added, Removed: removed, Binary: parts[0] == "-"})
	}
	differences, err := ParseRaw(fields[:2*count])
	return differences, lines, err
}

// ParseRaw reads the output of --raw -z --no-renames.
func ParseRaw(fields []string) ([]Difference, error) {
	entry := func(mode, object string) Entry {
		if mode == "000000" {
			return Entry{}
		}
		return Entry{Mode: mode, Object: object}
	}
	var all []Difference
	for pair := range slices.Chunk(fields, 2) {
		words := strings.Fields(strings.TrimLeft(pair[0], "\n:"))
		if len(pair) != 2 || len(words) != 5 {
			return nil, fmt.Errorf("git printed %q, which apx cannot read", pair)
		}
		all = append(all, Difference{Path: pair[1], Old: entry(words[0], words[2]), New: entry(words[1], words[3])})
	}
	return all, nil
}

// Entries returns what a tree has at each of some paths. A folder counts as nothing.
func (r Repo) Entries(ctx context.Context, tree string, paths []string) (map[string]Entry, error) {
	entries := map[string]Entry{}
	// Git matches each entry against each path, so past a few paths it is quicker to list the whole tree.
	const few = 100
	args := []string{"ls-tree", "-r", "-z", "--full-tree", tree, "--"}
	switch {
	case len(paths) == 0:
		return entries, nil
	case len(paths) <= few:
		for _, path := range paths {
			args = append(args, ":(literal)"+path)
		}
	}
	listed, err := r.List(ctx, args...)
	for _, line := range listed {
		path, entry, _ := ParseListed(line)
		entries[path] = entry
	}
	return entries, err
}

// ParseListed reads a line of ls-tree. The size is 0 unless that was given -l.
func ParseListed(line string) (path string, entry Entry, size int64) {
	about, path, _ := strings.Cut(line, "\t")
	words := append(strings.Fields(about), "", "", "", "")
	size, _ = strconv.ParseInt(words[3], 10, 64) // A folder has "-".
	return path, Entry{Mode: words[0], Object: words[2]}, size
}

// Submodules maps the path of each submodule in a tree to its commit.
func (r Repo) Submodules(ctx context.Context, tree string) (map[string]string, error) {
	listed, err := r.List(ctx, "ls-tree", "-r", "-d", "-z", "--full-tree", tree)
	commits := map[string]string{}
	for _, line := range listed {
		if path, entry, _ := ParseListed(line); entry.Mode == ModeSubmodule {
			commits[path] = entry.Object
		}
	}
	return commits, err
}

// SetInIndex puts entries in the index. One that stands for nothing removes its path.
func (r Repo) SetInIndex(ctx context.Context, entries map[string]Entry, sample string) error {
	var removals, additions []string
	for path, entry := range entries {
		if entry == (Entry{}) {
			removals = append(removals, "0 "+strings.Repeat("0", len(sample))+"\t"+path)
		} else {
			additions = append(additions, entry.Mode+" "+entry.Object+"\t"+path)
		}
	}
	// In git's own order, each goes to the end of what it has read so far.
	slices.SortFunc(additions, func(a, b string) int { return strings.Compare(a[7+len(sample):], b[7+len(sample):]) })
	return r.Feed(ctx, append(removals, additions...), "update-index", "-z", "--index-info")
}

// Edit returns a tree with other entries at some paths.
func (r Repo) Edit(ctx context.Context, tree string, entries map[string]Entry) (string, error) {
	if len(entries) == 0 {
		return tree, nil
	}
	indexed, folder, err := r.Dense().WithScratchIndex()
	if err != nil {
		return "", err
	}
	defer folder.Remove()
	if err := indexed.Run(ctx, "read-tree", tree); err != nil {
		return "", err
	}
	if err := indexed.SetInIndex(ctx, entries, tree); err != nil {
		return "", err
	}
	return indexed.Output(ctx, "write-tree", "--missing-ok")
}

// Revert returns the tree changed without those of its differences from base that match, and their paths.
func (r Repo) Revert(ctx context.Context, base, changed string, matches func(Difference) bool) (tree string, paths []string, err error) {
	differences, err := r.Differences(ctx, base, changed)
	if err != nil {
		return "", nil, err
	}
	entries := map[string]Entry{}
	for _, d := range differences {
		if matches(d) {
			entries[d.Path] = d.Old
			paths = append(paths, d.Path)
		}
	}
	tree, err = r.Edit(ctx, changed, entries)
	return tree, paths, err
}

// WithScratchIndex returns the repository with an empty index of its own. The caller must remove the folder.
func (r Repo) WithScratchIndex() (Repo, *scratch.Folder, error) {
	folder, err := scratch.Make("")
	if err != nil {
		return Repo{}, nil, err
	}
	return r.WithIndex(folder.Join("index")), folder, nil
}

// Commit makes an unsigned commit, and moves no ref.
func (r Repo) Commit(ctx context.Context, tree, message string, parents ...string) (string, error) {
	args := []string{"commit-tree", "--no-gpg-sign", "-m", message, tree}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	return r.Output(ctx, args...)
}

// StoreAsIs stores regular files byte for byte, with no filter, and returns their objects in the same order.
func (r Repo) StoreAsIs(ctx context.Context, paths []string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	var list strings.Builder
	for _, path := range paths {
		list.WriteString(Quote(path) + "\n")
	}
	objects, err := r.Answer(ctx, list.String(), "hash-object", "-w", "--no-filters", "--stdin-paths")
	return strings.Fields(objects), err
}

// EmptyTree returns the name of the tree with nothing in it, as long as that of sample.
func EmptyTree(sample string) string {
	if len(sample) == 64 {
		return "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321"
	}
	return "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
}
