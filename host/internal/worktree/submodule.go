package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/plain"
)

// submoduleWork describes each submodule that has work which is only in the worktree, whose files are taken.
// Such work is not applied: it belongs to another repository, which the user may not even have fetched.
func (w *Worktree) submoduleWork(ctx context.Context, taken snapshot) ([]string, error) {
	var before, after map[string]string
	var err error
	// Only the user's own checkout can have a submodule that a run has removed.
	if !w.isInDepot() || !taken.lacksSubmodules {
		before, err = w.Own.submodules(ctx, w.Base)
	}
	if err == nil && !taken.lacksSubmodules {
		after, err = w.Own.submodules(ctx, taken.tree)
	}
	if err != nil {
		return nil, err
	}
	var notes []string
	for _, path := range slices.Sorted(maps.Keys(after)) {
		work, err := w.workInSubmodule(ctx, path, before[path], after[path])
		if err != nil {
			return nil, err
		}
		if work != "" {
			notes = append(notes, fmt.Sprintf("the submodule %s has %s; apx cannot apply that, so take it from %s", path, work, filepath.Join(w.Own.Dir, path)))
		}
	}
	for _, path := range slices.Sorted(maps.Keys(before)) {
		if after[path] != "" {
			continue
		}
		// What git lists is the user's index, where apx removes nothing.
		staged, err := w.User.git(ctx, "ls-files", "--stage", "--", ":(literal)"+path)
		if err != nil {
			return nil, err
		}
		if strings.HasPrefix(staged, modeSubmodule) {
			notes = append(notes, fmt.Sprintf("the run removed the submodule %s; apx cannot apply that, so use `git rm`", path))
		}
	}
	shelved, err := w.shelvedWork(ctx, slices.Concat(slices.Sorted(maps.Keys(after)), taken.nested))
	return append(notes, shelved...), err
}

// submodules maps the path of each submodule in a tree to its commit.
func (c checkout) submodules(ctx context.Context, tree string) (map[string]string, error) {
	entries, err := c.list(ctx, "ls-tree", "-r", "-d", "-z", tree)
	if err != nil {
		return nil, err
	}
	commits := map[string]string{}
	for _, entry := range entries {
		if rest, ok := strings.CutPrefix(entry, modeSubmodule+" commit "); ok {
			commit, path, _ := strings.Cut(rest, "\t")
			commits[path] = commit
		}
	}
	return commits, nil
}

func (c checkout) submodule(path string) checkout {
	return checkout{Dir: filepath.Join(c.Dir, path), GitDir: filepath.Join(c.Dir, path, ".git")}
}

// workInSubmodule names the work in a submodule that has gone from one commit to another, or returns "".
func (w *Worktree) workInSubmodule(ctx context.Context, path, before, after string) (string, error) {
	var kinds []string
	if after != before {
		// An error means that the user has no such commit, or no such submodule. Either way the work is kept.
		fetched, _ := w.User.submodule(path).ask(ctx, "merge-base", "--is-ancestor", after, "HEAD")
		if !fetched {
			kinds = append(kinds, fmt.Sprintf("moved to the commit %.12s", after))
		}
	}
	changed, err := w.Own.submodule(path).uncommitted(ctx)
	if err != nil {
		return "", err
	}
	if len(changed) > 0 {
		kinds = append(kinds, "uncommitted changes to "+plain.Line(strings.Join(changed, ", "), 200))
	}
	return strings.Join(kinds, ", and "), nil
}

// uncommitted lists a submodule's changed files. In one that was never checked out, git overlooks whatever a run writes.
func (c checkout) uncommitted(ctx context.Context) ([]string, error) {
	entries, err := os.ReadDir(c.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var paths []string
	for _, entry := range entries {
		paths = append(paths, entry.Name())
	}
	if !slices.Contains(paths, ".git") {
		return paths, nil
	}
	paths, err = c.list(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=none")
	if err != nil {
		return nil, err
	}
	for i, entry := range paths {
		paths[i] = entry[len("XY "):]
	}
	nested, err := c.submodules(ctx, "HEAD")
	if err != nil {
		return nil, err
	}
	for _, path := range slices.Sorted(maps.Keys(nested)) {
		changed, err := c.submodule(path).uncommitted(ctx)
		if err != nil {
			return nil, err
		}
		if len(changed) > 0 && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths, nil
}
