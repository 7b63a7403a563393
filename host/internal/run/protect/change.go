package protect

// The protected files of a worktree's change.

import (
	"context"
	"maps"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// Edits are what a change has done to the protected files.
type Edits struct {
	// Files are those that it has edited or deleted, and any new one that overrides how the old tests run.
	Files []string
	// Undoings are the ways to put the base's versions back, each as entries by path. The check has to pass with one of them.
	// There is none if tests have been deleted with their source file. The second also leaves the new tests out,
	// since those may need a helper that the run has added to an old one.
	Undoings []map[string]git.Entry
}

// EditsIn looks at the change as it was last saved.
func (r Rules) EditsIn(ctx context.Context, w *worktree.Worktree) (Edits, error) {
	work, err := w.Work(ctx)
	if err != nil {
		return Edits{}, err
	}
	edited, newTests := map[string]git.Entry{}, map[string]git.Entry{}
	var newOverrides []string
	var sources []git.Difference
	for _, d := range work {
		switch {
		case r.mayHoldTests(d.Path):
			sources = append(sources, d)
		case !r.Covers(d.Path):
		case d.Old.IsFile():
			edited[d.Path] = d.Old
		case r.hasDefaults && isNamed(overrides, d.Path), r.takesOverTests(w.Path(), d.Path):
			newOverrides = append(newOverrides, d.Path)
		case isTest(d.Path) && !slices.Contains(r.scripts, d.Path):
			newTests[d.Path] = git.Entry{}
		}
	}
	if len(newOverrides) > 0 {
		before, err := w.SavedChange().Store.List(ctx, "ls-tree", "-r", "-z", "--name-only", "--full-tree", w.Saved.From)
		if err != nil {
			return Edits{}, err
		}
		if !slices.ContainsFunc(before, func(file string) bool { return isTest(file) || isNamed(definitions, file) }) {
			newOverrides = nil // The run has written the project's first tests.
		}
	}
	for _, file := range newOverrides {
		edited[file] = git.Entry{}
	}
	restored, gone, err := restoreInlineTests(ctx, w.Own, sources)
	maps.Copy(edited, restored)
	edits := Edits{Files: slices.AppendSeq(gone, maps.Keys(edited))}
	slices.Sort(edits.Files)
	if err != nil || len(edited) == 0 || len(gone) > 0 {
		return edits, err
	}
	edits.Undoings = append(edits.Undoings, edited)
	if len(newTests) > 0 {
		maps.Copy(newTests, edited)
		edits.Undoings = append(edits.Undoings, newTests)
	}
	return edits, nil
}
