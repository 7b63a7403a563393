package worktree

import (
	"errors"
	"io"
	"os"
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

// Unapplied tells whether the worktree has changes that Apply has not brought into the checkout.
func (w *Worktree) Unapplied() (bool, error) {
	if !w.Exists() {
		return false, nil
	}
	change, err := w.Change()
	if err != nil {
		return true, err
	}
	applied, err := w.Own.git("rev-parse", w.applied()+"^{tree}")
	return applied != change.to, err
}

// ConflictError means that a change does not fit the checkout, which is as it was.
type ConflictError struct{ Details []string }

func (e *ConflictError) Error() string {
	return "nothing was applied, because the change conflicts with your files:\n  " + strings.Join(e.Details, "\n  ")
}

// Apply merges what has not been applied yet into the user's files, and returns those that it changed.
// It stages nothing. The caller has the claim.
func (w *Worktree) Apply() ([]File, error) {
	change, err := w.Change()
	if err != nil {
		return nil, err
	}
	current, err := w.User.snapshot(w.realHome())
	if err != nil {
		return nil, err
	}
	// As children of the last applied state, the two have that as their merge base.
	theirs, theirsErr := w.User.commit(change.to, w.applied(), "Files of apx run "+w.Name)
	ours, oursErr := w.User.commit(current, w.applied(), "The checkout")
	if err := errors.Join(theirsErr, oursErr); err != nil {
		return nil, err
	}
	output, err := w.User.git("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
	merged := splitNUL(output)
	if failed, ok := errors.AsType[*gitError](err); ok && failed.status == 1 && len(merged) > 0 {
		return nil, &ConflictError{merged[1:]}
	} else if ok {
		return nil, errors.Join(err, errors.New("applying needs git 2.38 or later"))
	} else if err != nil {
		return nil, err
	}
	needed := Change{in: w.User, from: current, to: merged[0]}
	if needed.from != needed.to {
		if err := needed.write(); err != nil {
			return nil, err
		}
	}
	if _, err := w.User.git("update-ref", w.applied(), theirs); err != nil {
		return nil, err
	}
	return needed.Files()
}

// write uses git apply, which checks every file before it writes any, and overwrites no ignored one.
func (c Change) write() error {
	patch, err := os.CreateTemp("", "apx-patch")
	if err != nil {
		return err
	}
	defer os.Remove(patch.Name())
	defer patch.Close()
	if err := c.Patch(patch, true); err != nil {
		return err
	}
	if _, err := c.in.git("apply", "--whitespace=nowarn", "--check", patch.Name()); err != nil {
		_, reasons, _ := strings.Cut(err.Error(), "error: ")
		return &ConflictError{strings.Split(reasons, " error: ")}
	}
	_, err = c.in.git("apply", "--whitespace=nowarn", patch.Name())
	return err
}

// Preserving calls do, and then undoes whatever that did to the files that count as the change.
func (w *Worktree) Preserving(do func()) error {
	before, err := w.Own.snapshot("")
	if err != nil {
		return err
	}
	do()
	return w.Own.withFilesIndexed("", func(c checkout, after string) error {
		if after != before {
			_, err = c.git("read-tree", "-u", "--reset", before)
		}
		return err
	})
}
