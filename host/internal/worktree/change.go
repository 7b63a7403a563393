package worktree

import (
	"context"
	"fmt"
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
	// Notes name work that the diff cannot carry. With any, a change that has no files is not "nothing".
	Notes []string

	in       checkout
	from, to string
	pathspec []string
}

// Change returns all that the worktree's runs have changed so far, committed or not. It needs no claim.
func (w *Worktree) Change(ctx context.Context) (Change, error) {
	present, err := w.Exists()
	if err != nil {
		return Change{}, err
	}
	if !present {
		return Change{}, fault.NotFound.Errorf("the worktree %s has been deleted; its branch, %s, has what was committed there", w.Own.Dir, w.branch())
	}
	taken, err := w.runsFiles(ctx)
	if err != nil {
		return Change{}, err
	}
	notes, err := w.workOutsideTheDiff(ctx, taken)
	if err != nil {
		return Change{}, err
	}
	return Change{Notes: notes, in: w.Own, from: w.Base, to: taken.tree}, nil
}

// runsFiles returns the files as the runs left them: the checkpoint while one stands, and otherwise those in the folder.
func (w *Worktree) runsFiles(ctx context.Context) (snapshot, error) {
	current, err := Open(w.home, w.Name)
	if err != nil {
		return snapshot{}, err
	}
	var taken snapshot
	if current.BeforeCheck == "" {
		taken, err = w.Own.snapshot(ctx, "")
		if err != nil {
			return snapshot{}, err
		}
		// A check, or the worktree's removal, may have begun meanwhile.
		current, err = Open(w.home, w.Name)
		if err != nil {
			return snapshot{}, err
		}
	}
	if current.BeforeCheck != "" {
		taken.lacksSubmodules = false
		taken.tree, err = w.Own.git(ctx, "rev-parse", "--verify", current.BeforeCheck+"^{tree}")
	}
	return taken, err
}

// workOutsideTheDiff describes the work that Apply cannot bring into the checkout.
func (w *Worktree) workOutsideTheDiff(ctx context.Context, taken snapshot) ([]string, error) {
	notes, err := w.submoduleWork(ctx, taken)
	if err != nil {
		return nil, fmt.Errorf("the worktree's submodules cannot be read: %w", err)
	}
	for _, path := range taken.unread {
		notes = append(notes, fmt.Sprintf("the folder %s in %s cannot be read, so what it holds is left out; change its permissions", path, w.Own.Dir))
	}
	return notes, nil
}

// State identifies the worktree's files, so that a later call can tell whether they are still the same.
func (c Change) State() string { return c.to }

// checkReviewed takes the State that the user has looked at, or "" if they take the change as it is.
func (c Change) checkReviewed(state string) error {
	if state != "" && state != c.State() {
		return fault.Conflict.Errorf("the worktree has changed since you read its diff; read it again")
	}
	return nil
}

// Patch writes the change as a diff. With binary, git can apply it whatever the files hold; without, it is for reading.
func (c Change) Patch(ctx context.Context, to io.Writer, binary bool) error {
	args := []string{"diff-tree", "-r", "--patch", "--find-renames", c.from, c.to, "--"}
	args = append(args, c.pathspec...)
	if binary {
		args = slices.Insert(args, 1, "--binary")
	}
	_, err := c.in.pipe(ctx, nil, to, args...)
	return err
}

// PatchStart returns the diff for reading, up to a number of bytes, and stops git there.
func (c Change) PatchStart(ctx context.Context, most int64) ([]byte, error) {
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError(c.Patch(ctx, writer, false)) }()
	return io.ReadAll(io.LimitReader(reader, most))
}

// Only narrows the change to one file, or to what a folder holds. The path starts at the repository's root.
func (c Change) Only(path string) Change {
	c.pathspec = []string{":(top,literal)" + path}
	return c
}

// SkippingHuge has a file of over 4 MiB count as binary, since git takes seconds to compare millions of lines.
func (c Change) SkippingHuge() Change {
	c.in.settings = append(slices.Clone(c.in.settings), "core.bigFileThreshold=4m")
	return c
}

// Progress is how much of a change has reached the user.
type Progress struct {
	// Unapplied has the files that Apply has yet to bring. One that a follow-up has changed back is here, but not in the change.
	Unapplied []string `json:"unapplied"`
	// Branched tells that the change, as it is now, has been put on a branch.
	Branched bool `json:"branched"`
}

// Progress takes a change of this worktree.
func (w *Worktree) Progress(ctx context.Context, change Change) (Progress, error) {
	differences, err := w.Own.differences(ctx, w.appliedRef(), change.to)
	if err != nil {
		return Progress{}, err
	}
	progress := Progress{Unapplied: []string{}, Branched: change.to == w.Branched}
	for _, d := range differences {
		progress.Unapplied = append(progress.Unapplied, d.path)
	}
	return progress, nil
}

// Files lists the changed files.
func (c Change) Files(ctx context.Context) ([]File, error) {
	args := []string{"diff-tree", "-r", "--numstat", "--no-renames", "-z", c.from, c.to, "--"}
	entries, err := c.in.list(ctx, append(args, c.pathspec...)...)
	if err != nil {
		return nil, err
	}
	changed := []File{}
	for _, entry := range entries {
		fields := strings.SplitN(entry, "\t", 3)
		if len(fields) != 3 {
			return nil, fmt.Errorf("git diff-tree printed %q, which apx cannot read", entry)
		}
		added, _ := strconv.Atoi(fields[0]) // a binary file has "-"
		removed, _ := strconv.Atoi(fields[1])
		changed = append(changed, File{Path: fields[2], Added: added, Removed: removed, Binary: fields[0] == "-"})
	}
	return changed, nil
}

// Unapplied tells whether Remove would lose work that is neither in the checkout nor on a branch of the user's. With an error it is true.
func (w *Worktree) Unapplied(ctx context.Context) (bool, error) {
	present, err := w.Exists()
	if err != nil {
		return true, err
	}
	if !present {
		tip, err := w.repository().resolve(ctx, w.branchRef())
		if err != nil {
			return true, err
		}
		return tip != "" && tip != w.Base, nil
	}
	taken, err := w.runsFiles(ctx)
	if err != nil {
		return true, err
	}
	safe := w.appliedRef()
	if taken.tree == w.Branched {
		safe = w.Branched
	}
	unapplied, err := w.holdsWork(ctx, taken, safe)
	return unapplied || err != nil, err
}

// holdsWork tells whether the worktree, whose files are taken, has work that the commit applied lacks.
func (w *Worktree) holdsWork(ctx context.Context, taken snapshot, applied string) (bool, error) {
	tip, err := w.Own.resolve(ctx, w.branchRef())
	if err != nil {
		return false, err
	}
	if tip != "" && tip != w.Base {
		// The files say nothing of commits that the run has moved away from.
		inFiles, err := w.Own.ask(ctx, "merge-base", "--is-ancestor", tip, "HEAD")
		if err != nil {
			return false, err
		}
		if !inFiles {
			return true, nil
		}
	}
	differences, err := w.Own.differences(ctx, applied, taken.tree)
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(differences, func(d difference) bool { return d.newMode != modeSubmodule }) {
		return true, nil
	}
	notes, err := w.workOutsideTheDiff(ctx, taken)
	return len(notes) > 0, err
}
