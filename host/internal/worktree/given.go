package worktree

// Starting from other files than the snapshot's: those of the tasks that a run builds on, or of a branch.

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
)

const groundMessage = "The work that this task builds on"

// Ground is a tree for a run to start from, in place of its snapshot's.
type Ground struct {
	Tree string `json:"tree"`
	// Raw has the files that a filter has changed on their way into the tree, with their bytes as a run left them.
	Raw []SavedFile `json:"raw,omitempty"`
	// IsOnBranch tells that it builds on a commit, and so has none of the snapshot's uncommitted work.
	IsOnBranch bool `json:"is_on_branch,omitempty"`
	// Objects are the folders that have all of that, until a worktree has copied it.
	Objects []string `json:"objects,omitempty"`
}

// Given is what a worktree keeps of its ground.
type Given struct {
	Ground
	// Conflicts has the files in which its change has ever conflicted with a new ground. New is what the merge then left there.
	Conflicts []SavedFile `json:"conflicts,omitempty"`
	// IsNew tells that the run's repository still has the history of an earlier ground.
	IsNew bool `json:"is_new,omitempty"`
}

// GivenTree is the files that the worktree had before any setup or run.
func (w *Worktree) GivenTree() string { return cmp.Or(w.Given.Tree, w.Snapshot.Tree) }

// keepGround copies a ground and some more trees into the worktree's own objects, and returns a commit of the first of those trees.
func (w *Worktree) keepGround(ctx context.Context, g Ground, trees ...string) (commit string, err error) {
	wanted := append([]string{"^" + w.Snapshot.Tree, g.Tree}, trees...)
	for _, file := range g.Raw {
		wanted = append(wanted, file.Raw)
	}
	if err := w.store(false).Borrowing(g.Objects...).PackInto(ctx, w.Objects(), wanted...); err != nil {
		return "", err
	}
	return w.store(false).Commit(ctx, trees[0], groundMessage, w.Snapshot.Commit)
}

// startOn is for a worktree that is being made.
func (w *Worktree) startOn(ctx context.Context, g Ground) (err error) {
	if w.Start, err = w.keepGround(ctx, g, g.Tree); err != nil {
		return err
	}
	g.Objects = nil
	w.Given, w.StartTree = Given{Ground: g}, g.Tree
	return nil
}

// Move is a change that has been merged into another ground.
type Move struct {
	Ground
	// From is the ground with what the setup had written. To has the change too, with markers in Conflicts.
	From, To  string
	Conflicts []string
}

// ClearForMove gives the folder up, or says why the change cannot be moved. The caller has the claim.
func (w *Worktree) ClearForMove(ctx context.Context) error {
	if w.SetUp && w.LastSetup() == "" && w.Setup == "" {
		return fault.Conflict.Errorf("its setup held a secret, and so cannot be run again")
	}
	if err := w.GiveUp(ctx, w.LastSetup()); err != nil {
		return err
	}
	has, err := w.HasFolder()
	if has {
		return fault.Conflict.Errorf("its folder, %s, holds work that its change lacks", w.Own.Dir)
	}
	if err != nil {
		return err
	}
	return w.SavedChange().CheckApplicable("")
}

// MoveTo puts the change on another ground, in one step. The caller has the claim, and has called ClearForMove.
func (w *Worktree) MoveTo(ctx context.Context, m Move) error {
	start, err := w.keepGround(ctx, m.Ground, m.From, m.To)
	if err != nil {
		return fmt.Errorf("the change of %s was not moved: %w", w.Name, err)
	}
	differences, err := w.store(false).Differences(ctx, m.From, m.To)
	if err != nil {
		return err
	}
	saved := Saved{From: m.From, To: m.To, Whole: m.To, Files: w.withKnownBytes(differences), Ignored: w.Saved.Ignored}
	left, err := w.store(false).Entries(ctx, m.To, m.Conflicts)
	if err != nil {
		return err
	}
	given := Given{Ground: m.Ground, IsNew: true}
	given.Objects = nil
	given.Conflicts = slices.DeleteFunc(slices.Clone(w.Given.Conflicts), func(f SavedFile) bool { return slices.Contains(m.Conflicts, string(f.Path)) })
	for _, path := range m.Conflicts {
		given.Conflicts = append(given.Conflicts, SavedFile{Path: files.Path(path), New: left[path]})
	}
	return w.update(func(w *Worktree) {
		w.Given, w.Start, w.StartTree, w.Saved = given, start, m.From, saved
		w.Folder, w.Staged, w.Checkpointed = givenUp, m.From, position{}
	})
}

// UntouchedConflicts returns the files that are still as a merge with conflicts has left them. Not all of those have markers.
func (w *Worktree) UntouchedConflicts(ctx context.Context) ([]string, error) {
	var paths []string
	left := map[string]git.Entry{}
	for _, file := range w.Given.Conflicts {
		paths, left[string(file.Path)] = append(paths, string(file.Path)), file.New
	}
	now, err := w.store(false).Entries(ctx, w.Saved.To, paths)
	return slices.DeleteFunc(paths, func(path string) bool { return now[path] != left[path] }), err
}

// exact returns the files whose bytes are known, as a snapshot.Writer takes them.
func (w *Worktree) exact() map[string]git.Difference {
	known := map[string]git.Difference{}
	for _, file := range slices.Concat(w.Given.Raw, w.Saved.Files) {
		if file.Raw != "" {
			known[string(file.Path)] = git.Difference{Path: string(file.Path), Old: file.RawEntry(), New: file.New}
		}
	}
	return known
}

// Since returns a copy, only for reading, whose saved change starts from a tree that the change once ended with.
func (w *Worktree) Since(ctx context.Context, tree string) (*Worktree, error) {
	later := *w
	if tree == w.Saved.From {
		return &later, nil
	}
	differences, err := w.store(false).Differences(ctx, tree, w.Saved.To)
	later.Saved.From, later.Saved.Files = tree, w.withKnownBytes(differences)
	return &later, err
}

// withKnownBytes gives each file its bytes before any filter, if the saved change has that version.
func (w *Worktree) withKnownBytes(differences []git.Difference) []SavedFile {
	before := map[files.Path]SavedFile{}
	for _, file := range w.Saved.Files {
		before[file.Path] = file
	}
	changed := savedFiles(differences)
	for i, file := range changed {
		if same := before[file.Path]; same.New == file.New {
			changed[i].Raw, changed[i].RawMode = same.Raw, same.RawMode
		}
	}
	return changed
}
