package git

import (
	"context"
	"fmt"
	"io/fs"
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

// RegularMode is the mode that git gives a regular file.
func RegularMode(info fs.FileInfo) string {
	if info.Mode()&0o100 != 0 {
		return ModeExecutable
	}
	return ModeFile
}

// IsObjectName tells whether text has the form of the name of a tree or a commit.
func IsObjectName(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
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

// Edit returns a tree with other entries at some paths. It reads only the folders on the way to those.
func (r Repo) Edit(ctx context.Context, tree string, entries map[string]Entry) (string, error) {
	if len(entries) == 0 {
		return tree, nil
	}
	// The commit is only a frame for the edits. Resetting its branch keeps git from writing that.
	script := fmt.Sprintf("commit refs/apx/edit\nmark :1\ncommitter apx <apx@localhost> 0 +0000\ndata 0\nM 040000 %s \"\"\n%s\nls :1 \"\"\nreset refs/apx/edit\n",
		tree, EditScript(entries))
	listed, err := r.With("core.ignoreCase=false").Answer(ctx, script, "fast-import", "--quiet")
	if _, root, _ := ParseListed(listed); err == nil && root.Mode == "040000" {
		return root.Object, nil
	}
	return EmptyTree(tree), err
}

// EditScript returns the lines with which fast-import gives a commit other entries at some paths.
func EditScript(entries map[string]Entry) string {
	var removals, additions strings.Builder
	for path, entry := range entries {
		if entry == (Entry{}) {
			fmt.Fprintf(&removals, "D %s\n", Quote(path))
		} else {
			fmt.Fprintf(&additions, "M %s %s %s\n", entry.Mode, entry.Object, Quote(path))
		}
	}
	return removals.String() + additions.String()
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
