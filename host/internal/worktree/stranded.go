package worktree

// Work that a change cannot carry: in submodules, in folders that cannot be read, and in commits that the files do not show.

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
	"github.com/apx-runtimes/apx/internal/paths"
)

// findStranded completes a change whose files have just been found.
func (w *Worktree) findStranded(ctx context.Context, s *Saved, found git.Files) error {
	submodules := map[string]string{}
	var err error
	if found.HasSubmodules {
		submodules, err = w.Own.Submodules(ctx, s.Whole)
	}
	if err == nil {
		s.Stranded, err = w.workInSubmodules(ctx, *s, submodules)
	}
	if err != nil {
		return fmt.Errorf("the worktree's submodules cannot be read: %w", err)
	}
	shelved, err := w.shelvedInside(ctx, slices.Concat(slices.Sorted(maps.Keys(submodules)), found.Nested))
	if err != nil {
		return err
	}
	s.Stranded = append(s.Stranded, shelved...)
	for _, path := range found.Unread {
		s.Stranded = append(s.Stranded, fmt.Sprintf("the folder %s in %s cannot be read, so what it holds is left out; change its permissions", path, w.Own.Dir))
	}
	s.NeedsFolder = len(s.Stranded) > 0 || len(found.Nested) > 0
	own, err := w.shelvedOutside(ctx)
	s.Stranded = append(s.Stranded, own...)
	return err
}

// workInSubmodules describes each submodule that has work which is only in the worktree.
// Such work is not applied: it belongs to another repository, which the user may not even have fetched.
func (w *Worktree) workInSubmodules(ctx context.Context, s Saved, submodules map[string]string) (notes []string, err error) {
	moved := map[string]string{}
	for _, file := range s.Files {
		path := string(file.Path)
		if file.New.Mode == git.ModeSubmodule {
			moved[path] = file.New.Object
		} else if file.Old.Mode == git.ModeSubmodule && w.usersIndexHas(ctx, path) {
			notes = append(notes, fmt.Sprintf("the run removed the submodule %s; apx cannot apply that, so use `git rm`", path))
		}
	}
	if len(submodules) == 0 {
		return notes, nil
	}
	contents, err := w.Snapshot.Contents()
	if err != nil {
		return nil, err
	}
	for _, path := range slices.Sorted(maps.Keys(submodules)) {
		if w.Direct != nil && startOf(contents, path).Head != "" { // Its edits are among the extras.
			continue
		}
		var work []string
		if commit := moved[path]; commit != "" {
			// An error means that the user has no such commit, or no such submodule. Either way the work is kept.
			if fetched, _ := submoduleOf(w.Checkout(), path).Ask(ctx, "merge-base", "--is-ancestor", commit, "HEAD"); !fetched {
				work = append(work, fmt.Sprintf("moved to the commit %.12s", commit))
			}
		}
		changed, err := uncommittedIn(ctx, submoduleOf(w.Own, path), startOf(contents, path))
		if err != nil {
			return nil, err
		}
		if len(changed) > 0 {
			work = append(work, "uncommitted changes to "+list(changed))
		}
		if len(work) > 0 {
			notes = append(notes, fmt.Sprintf("the submodule %s has %s; apx cannot apply that, so take it from %s", path, strings.Join(work, ", and "), filepath.Join(w.Own.Dir, path)))
		}
	}
	return notes, nil
}

// usersIndexHas is true also if that cannot be told.
func (w *Worktree) usersIndexHas(ctx context.Context, submodule string) bool {
	staged, err := w.Checkout().Output(ctx, "ls-files", "--stage", "--", ":(literal)"+submodule)
	return err != nil || len(staged) > 6 && staged[:6] == git.ModeSubmodule
}

func submoduleOf(around git.Repo, path string) git.Repo {
	found, _ := git.At(filepath.Join(around.Dir, path))
	if found.GitDir == "" {
		found.GitDir = filepath.Join(found.Dir, ".git") // Otherwise git would take the repository around it.
	}
	return found
}

// startOf returns the zero value for a submodule that the user had not checked out.
func startOf(around snapshot.Contents, path string) snapshot.Contents {
	for _, inner := range around.Submodules {
		if string(inner.Path) == path {
			return inner
		}
	}
	return snapshot.Contents{}
}

// uncommittedIn lists a submodule's files that are neither as in its commit nor as the user had them.
func uncommittedIn(ctx context.Context, submodule git.Repo, start snapshot.Contents) (changed []string, err error) {
	// In one that was never checked out, git overlooks whatever a run writes.
	if isCheckedOut, err := paths.Exists(filepath.Join(submodule.Dir, ".git")); err != nil || !isCheckedOut {
		return files.Names(submodule.Dir)
	}
	found, err := submodule.ReadFiles(ctx, git.Omit{})
	if err != nil {
		return nil, err
	}
	differences, err := submodule.Differences(ctx, "HEAD", found.Tree)
	if err != nil {
		return nil, err
	}
	var users map[string]git.Entry
	if start.Tree != "" {
		if users, err = submodule.Entries(ctx, start.Tree, git.Paths(differences)); err != nil {
			return nil, err
		}
	}
	changed = git.Paths(slices.DeleteFunc(differences, func(d git.Difference) bool { return users != nil && users[d.Path] == d.New }))
	inner, err := submodule.Submodules(ctx, found.Tree)
	for _, path := range slices.Sorted(maps.Keys(inner)) {
		deeper, err := uncommittedIn(ctx, submoduleOf(submodule, path), startOf(start, path))
		if err != nil {
			return nil, err
		}
		if len(deeper) > 0 && !slices.Contains(changed, path) {
			changed = append(changed, path)
		}
	}
	return changed, err
}
