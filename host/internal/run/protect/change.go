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
	texts, err := r.textsToCompare(ctx, w.Own, work)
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
		case !r.Covers(d.Path), r.keepsSettings(d, texts):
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
	gone, err := restoreInlineTests(ctx, w.Own, sources, texts, edited, newTests)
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

// textsToCompare reads both versions of each file that is protected only in part, by their objects.
func (r Rules) textsToCompare(ctx context.Context, repo git.Repo, work []git.Difference) (map[string]string, error) {
	var objects []string
	for _, d := range work {
		for _, entry := range []git.Entry{d.Old, d.New} {
			if entry.IsRegular() && (r.mayHoldTests(d.Path) || r.isManifest(d.Path)) {
				objects = append(objects, entry.Object)
			}
		}
	}
	return repo.Blobs(ctx, objects)
}

// keepsSettings tells a manifest of which only the version or the dependencies have changed.
func (r Rules) keepsSettings(d git.Difference, texts map[string]string) bool {
	before, wasManifest := r.settingsOf(d.Path, texts[d.Old.Object])
	now, isManifest := r.settingsOf(d.Path, texts[d.New.Object])
	return wasManifest && isManifest && d.New.IsRegular() && slices.Equal(before, now)
}

// restoreInlineTests stores each source file with the tests that it had, and adds that to edited or, if it has only gained some, to newTests.
// It returns the deleted files whose tests no other has taken over, since those cannot be run at all.
func restoreInlineTests(ctx context.Context, repo git.Repo, sources []git.Difference, texts map[string]string, edited, newTests map[string]git.Entry) (gone []string, err error) {
	deleted := map[string][]string{}
	var remaining, deletedModules []string
	for _, d := range sources {
		if !d.New.IsRegular() {
			deletedModules = append(deletedModules, moduleOf(d.Path))
		}
	}
	for _, d := range sources {
		before, now := readRust(texts[d.Old.Object]), readRust(texts[d.New.Object])
		if !d.New.IsRegular() {
			deleted[d.Path] = before.statements()
			continue
		}
		remaining = append(remaining, now.statements()...)
		before.addTestsLostIn(now, deletedModules)
		restored := now.withTestsOf(before)
		if restored == now.source {
			continue
		}
		if d.New.Object, err = repo.Answer(ctx, restored, "hash-object", "-w", "--stdin"); err != nil {
			return nil, err
		}
		if len(before.testsNotIn(now)) > 0 {
			edited[d.Path] = d.New
		} else {
			newTests[d.Path] = d.New
		}
	}
	for file, statements := range deleted {
		if len(statements) > 0 && hasLost(statements, remaining) {
			gone = append(gone, file)
		}
	}
	return gone, nil
}
