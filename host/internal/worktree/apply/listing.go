package apply

// Most tasks of a batch change files that nobody else has. Those need no merge, and so no git of their own.

import (
	"context"
	"path"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// listing is a target's files in memory. Its tree lacks the entries in pending until flush.
type listing struct {
	files, pending map[string]git.Entry
	// folders counts the files under each folder, at any depth.
	folders map[string]int
}

func (t *target) list(ctx context.Context, tree string) (*listing, error) {
	listed, err := t.plain.List(ctx, "ls-tree", "-r", "-z", "--full-tree", tree)
	l := &listing{files: make(map[string]git.Entry, len(listed)), pending: map[string]git.Entry{}, folders: map[string]int{}}
	for _, line := range listed {
		name, entry, _ := git.ParseListed(line)
		l.set(name, entry)
	}
	return l, err
}

func (l *listing) set(name string, entry git.Entry) {
	step := -len(l.files)
	if l.files[name] = entry; entry == (git.Entry{}) {
		delete(l.files, name)
	}
	step += len(l.files)
	for folder := path.Dir(name); step != 0 && folder != "."; folder = path.Dir(folder) {
		l.folders[folder] += step
	}
}

// note takes in what a merge has done.
func (l *listing) note(made []git.Difference) {
	for _, d := range made {
		l.set(d.Path, d.New)
	}
}

// fits tells whether each file of a change is as the run found it, with nothing in its way.
// A folder that the run found, and that is gone, may have been renamed, which is for git to see.
func (t *target) fits(ctx context.Context, change worktree.Change) (bool, error) {
	for _, file := range change.Files {
		name := string(file.Path)
		if t.listing.files[name] != file.Old || file.Old.Mode == git.ModeSubmodule || file.New.Mode == git.ModeSubmodule || t.listing.folders[name] > 0 {
			return false, nil
		}
		for folder := path.Dir(name); folder != "." && t.listing.folders[folder] == 0; folder = path.Dir(folder) {
			if t.grounds[change.From] == nil {
				ground, err := t.plain.List(ctx, "ls-tree", "-r", "-d", "-z", "--name-only", "--full-tree", change.From)
				if err != nil {
					return false, err
				}
				t.grounds = map[string][]string{change.From: append([]string{}, slices.Sorted(slices.Values(ground))...)}
			}
			if _, had := slices.BinarySearch(t.grounds[change.From], folder); had || t.listing.files[folder] != (git.Entry{}) {
				return false, nil
			}
		}
	}
	return true, nil
}

// addUnmerged takes a change that fits, and of which nothing has been applied before. Its lines are counted later, by countLines.
func (t *target) addUnmerged(it *item, change worktree.Change) (made []git.Difference) {
	for _, file := range change.Files {
		made = append(made, git.Difference{Path: string(file.Path), Old: file.Old, New: file.New})
		t.listing.pending[string(file.Path)] = file.New
	}
	t.listing.note(made)
	it.merged = merged{change: change}
	it.entry, it.isUncounted = t.entryOf(it.merged, made), true
	return made
}

// flush brings the target's tree up to its listing.
func (t *target) flush(ctx context.Context) error {
	if t.listing == nil {
		return nil
	}
	tree, err := t.plain.Edit(ctx, t.tree, t.listing.pending)
	if err == nil {
		t.tree = tree
		clear(t.listing.pending)
	}
	return err
}

// countLines completes the results of the changes that needed no merge.
func (t *target) countLines(ctx context.Context, items []*item) error {
	var pairs [][2]string
	var results []*Result
	for _, it := range items {
		if it.isUncounted {
			pairs, results = append(pairs, [2]string{it.Saved.From, it.Saved.To}), append(results, it.result)
		}
	}
	counted, err := t.plain.CountLines(ctx, pairs)
	for i, lines := range counted {
		results[i].Files = lines
	}
	return err
}
