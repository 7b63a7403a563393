package worktree

import (
	"cmp"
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
	in       checkout
	from, to string
}

// Change returns all that the worktree's runs have changed so far, committed or not.
func (w *Worktree) Change() (Change, error) {
	if !w.Exists() {
		return Change{}, fault.NotFound.Errorf("the worktree %s has been deleted; its branch, %s, has what was committed there", w.Own.Dir, w.branch())
	}
	tree, err := w.Own.snapshot("")
	return Change{in: w.Own, from: w.Base, to: tree}, err
}

// Patch writes the change as a diff. With binary, git can apply it whatever the files hold; without, it is for reading.
func (c Change) Patch(to io.Writer, binary bool) error {
	args := []string{"diff-tree", "-r", "--patch", "--find-renames", c.from, c.to}
	if binary {
		args = slices.Insert(args, 1, "--binary")
	}
	return c.in.pipe(nil, to, args...)
}

// Files lists the changed files.
func (c Change) Files() ([]File, error) {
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
func (w *Worktree) Unapplied() (bool, error) {
	tip, err := w.User.git("rev-parse", "--verify", "--quiet", "refs/heads/"+w.branch())
	committed := err == nil && tip != w.Base
	if !w.Exists() {
		return committed, nil
	}
	if _, err := w.Own.git("merge-base", "--is-ancestor", tip, "HEAD"); committed && err != nil {
		return true, nil
	}
	change, err := w.Change()
	if err != nil {
		return true, err
	}
	// Of a submodule's work, only the pointer can be applied.
	raw, rawErr := w.Own.git("diff-tree", "-r", change.from, change.to)
	applied, err := w.Own.git("rev-parse", w.applied()+"^{tree}")
	return applied != change.to || strings.Contains(raw, " 160000 "), cmp.Or(rawErr, err)
}

// Preserving calls do, and then undoes whatever that did to the files that count as the change.
func (w *Worktree) Preserving(do func()) error {
	before, err := w.Own.snapshot("")
	if err != nil {
		return err
	}
	do()
	// Putting a .gitignore back can bring more files to light.
	for passes, after := 0, ""; after != before && err == nil && passes < 5; passes++ {
		err = w.Own.withFilesIndexed("", func(c checkout, tree string) (err error) {
			if after = tree; after != before {
				_, err = c.git("read-tree", "-u", "--reset", before)
			}
			return err
		})
	}
	return err
}
