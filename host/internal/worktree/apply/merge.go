package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/internal/paths"
)

// ConflictError means that a change does not fit the checkout, and that none of it was applied.
type ConflictError struct {
	Details []string
	// InTheWay tells that the cause is files that git does not merge, such as ignored ones. Options.Conflicts does not help then.
	InTheWay bool
}

func (e *ConflictError) Error() string {
	return "nothing was applied, because the change conflicts with your files:\n  " + strings.Join(e.Details, "\n  ")
}

// merged is what is left of a change, merged into a target's files. It exists only in git's objects.
type merged struct {
	git.Merge
	standing
	change worktree.Change
	// theirs is the run's side: the change's To without what cannot be applied.
	theirs string
	// withheld has the files whose change is left out of theirs, because their conflict cannot be shown in them.
	withheld []string
}

// merge leaves any conflicts in the result.
func (t *target) merge(ctx context.Context, change worktree.Change, applies []worktree.Apply) (m merged, err error) {
	t.borrow(change)
	m.change = change
	if m.standing, err = t.standingOf(ctx, change, applies); err != nil {
		return m, err
	}
	// Nobody else has a commit that the run made in a submodule, so that must not cause a conflict either.
	submodules := map[string]git.Entry{}
	for _, file := range change.Files {
		if file.New.Mode == git.ModeSubmodule {
			submodules[string(file.Path)] = file.Old
		}
	}
	if m.theirs, err = t.plain.Edit(ctx, change.To, submodules); err != nil {
		return m, err
	}
	m.Merge, err = t.plain.Merge(ctx, m.base, t.tree, m.theirs)
	return m, err
}

// keepMarkable takes more and more out of the run's side, until each conflict that is left shows in its file.
func (t *target) keepMarkable(ctx context.Context, m *merged) error {
	for len(m.Conflicts) > 0 {
		unmarked, err := t.unmarked(ctx, *m)
		if err != nil || len(unmarked) == 0 {
			return err
		}
		reduced, withheld, err := t.withhold(ctx, *m, unmarked)
		if err != nil {
			return err
		}
		if len(withheld) == 0 {
			return &ConflictError{Details: m.Conflicts, InTheWay: true}
		}
		m.theirs, m.withheld = reduced, append(m.withheld, withheld...)
		if m.Merge, err = t.plain.Merge(ctx, m.base, t.tree, m.theirs); err != nil {
			return err
		}
	}
	return nil
}

// unmarked returns the paths of the conflicts for which the merged file does not show both sides.
func (t *target) unmarked(ctx context.Context, m merged) ([]string, error) {
	attributes, err := t.user.Attributes(ctx, m.Conflicts)
	if err != nil {
		return nil, err
	}
	unmarked := slices.Clone(m.Structural)
	for _, path := range m.Conflicts {
		if slices.Contains(m.Structural, path) {
			continue
		}
		hasMarkers, err := t.plain.Ask(ctx, "grep", "--quiet", "--fixed-strings", "-e", "> "+m.TheirsLabel, m.Tree, "--", ":(literal)"+path)
		if err != nil {
			return nil, err
		}
		// What git has merged of a filtered file is not its content, but a pointer to it or a cipher.
		if attributes[path]["filter"] != "" || !hasMarkers {
			unmarked = append(unmarked, path)
		}
	}
	return unmarked, nil
}

// withhold returns the run's side without its changes at or under some paths, and the files that had those changes.
func (t *target) withhold(ctx context.Context, m merged, names []string) (tree string, withheld []string, err error) {
	// The run knows a file that the user has renamed by its old name.
	renames, err := t.plain.List(ctx, "diff-tree", "-r", "-z", "--name-status", "--find-renames", "--diff-filter=R", m.base, t.tree)
	if err != nil {
		return "", nil, err
	}
	for rename := range slices.Chunk(renames, 3) {
		if slices.Contains(names, rename[2]) {
			names = append(names, rename[1])
		}
	}
	return t.plain.Revert(ctx, m.base, m.theirs, func(d git.Difference) bool {
		return slices.ContainsFunc(names, func(name string) bool { return paths.Inside(name, d.Path) })
	})
}

// entryOf returns the log's entry for a merge that has made these differences to the target.
// A file that the user has renamed is not in it, and so is merged again each time, to no effect.
func (t *target) entryOf(m merged, made []git.Difference) worktree.Apply {
	runs := map[string]worktree.AppliedFile{}
	for path, earlier := range m.files { // Unless the change has it below, a later turn has changed it back.
		runs[path] = worktree.AppliedFile{From: earlier.From, Base: earlier.To, To: earlier.From}
	}
	for _, file := range m.change.Files {
		applied := worktree.AppliedFile{From: file.Old, Base: file.Old, To: file.New}
		if earlier, stands := m.files[string(file.Path)]; stands {
			applied.Base = earlier.To
		}
		runs[string(file.Path)] = applied
	}
	entry := worktree.Apply{Branch: t.branch, Head: t.head}
	for _, d := range made {
		if file, isRuns := runs[d.Path]; isRuns && !slices.Contains(m.withheld, d.Path) {
			file.Path, file.Before, file.After = files.Path(d.Path), d.Old, d.New
			entry.Files = append(entry.Files, file)
		}
	}
	return entry
}

func (m merged) notes() (notes []string) {
	if len(m.doubtful) > 0 {
		notes = append(notes, "you or a later task have replaced all the lines that an earlier apply brought to these files, so they are not applied again, "+
			"and `apx session diff` has the run's side: "+plain.Line(strings.Join(m.doubtful, ", "), 500))
	}
	for _, path := range m.withheld {
		notes = append(notes, withheldNote(path, "`apx session diff` shows the run's side"))
	}
	return notes
}

func withheldNote(path, whereTheOtherIs string) string {
	return fmt.Sprintf("%s cannot hold conflict markers, so it stays as you have it; %s", path, whereTheOtherIs)
}
