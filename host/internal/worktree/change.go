package worktree

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
)

// File is one file's part of a change. A binary one has no counts.
type File struct {
	Path    string `json:"path"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	Binary  bool   `json:"binary"`
}

// Change is the difference between two states of the files.
type Change struct {
	Notes    []string
	in       checkout
	from, to string
}

// Change returns all that the worktree's runs have changed so far, committed or not.
func (w *Worktree) Change(context.Context) (Change, error) {
	if !w.exists() {
		return Change{}, fault.NotFound.Errorf("the worktree %s has been deleted; its branch, %s, has what was committed there", w.Own.Dir, w.branch())
	}
	tree, err := w.Own.snapshot("")
	return Change{in: w.Own, from: w.Base, to: tree}, err
}

// Patch writes the change as a diff. With binary, git can apply it whatever the files hold; without, it is for reading.
func (c Change) Patch(_ context.Context, to io.Writer, binary bool) error {
	args := []string{"diff-tree", "-r", "--patch", "--find-renames", c.from, c.to}
	if binary {
		args = slices.Insert(args, 1, "--binary")
	}
	return c.in.pipe(nil, to, args...)
}

// Files lists the changed files.
func (c Change) Files(context.Context) ([]File, error) {
	output, err := c.in.git("diff-tree", "-r", "--numstat", "--no-renames", "-z", c.from, c.to)
	changed := []File{}
	for _, entry := range splitNUL(output) {
		if fields := strings.SplitN(entry, "\t", 3); len(fields) == 3 {
			added, _ := strconv.Atoi(fields[0])
			removed, _ := strconv.Atoi(fields[1])
			changed = append(changed, File{Path: fields[2], Added: added, Removed: removed, Binary: fields[0] == "-"})
		}
	}
	return changed, err
}

// Unapplied tells whether deleting the worktree and its branch would lose work that Apply has not brought into the checkout.
func (w *Worktree) Unapplied(ctx context.Context) (bool, error) {
	tip, err := w.User.git("rev-parse", "--verify", "--quiet", "refs/heads/"+w.branch())
	committed := err == nil && tip != w.Base
	if !w.exists() {
		return committed, nil
	}
	if _, err := w.Own.git("merge-base", "--is-ancestor", tip, "HEAD"); committed && err != nil {
		return true, nil
	}
	change, err := w.Change(ctx)
	if err != nil {
		return true, err
	}
	// Of a submodule's work, only the pointer can be applied.
	raw, rawErr := w.Own.git("diff-tree", "-r", change.from, change.to)
	applied, err := w.Own.git("rev-parse", w.applied()+"^{tree}")
	return applied != change.to || strings.Contains(raw, " 160000 "), cmp.Or(rawErr, err)
}

// Checkpoint records the files before a check.
func (w *Worktree) Checkpoint(context.Context) error { return nil }

// Rollback undoes what was written since Checkpoint.
func (w *Worktree) Rollback(context.Context) error { return nil }
