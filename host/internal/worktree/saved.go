package worktree

// Reading the change from the folder, and saving it.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/worktree/clone"
	"github.com/apx-runtimes/apx/host/internal/worktree/ground"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
	"github.com/apx-runtimes/apx/internal/paths"
)

// Saved is what the runs have done: the difference between two trees.
type Saved struct {
	// From is the ground that their work lies on; see package ground. If that cannot be told, Unclear says why, and From is the start.
	From    string `json:"from"`
	To      string `json:"to"`
	Unclear string `json:"unclear,omitempty"`
	// Whole is the folder's files, before what is no part of a change was taken out of them.
	Whole string `json:"whole"`
	// Moves tells whether the run's HEAD has moved since.
	Moves string `json:"moves,omitempty"`
	// Files has each path that From and To differ in. Ignored has the files that git ignores, and that a tool call wrote or were once in Files.
	Files   []SavedFile `json:"files,omitempty"`
	Ignored []SavedFile `json:"ignored,omitempty"`
	// Copies has the files that a tool call edited and that are left out, as copies or as the setup's. They never become objects.
	Copies []files.Path `json:"copies,omitempty"`
	// Strays has the files of the user's checkout that a tool call seems to have written.
	Strays []files.Path `json:"strays,omitempty"`
	// Stranded describes the other work that the two trees lack. NeedsFolder tells that some would be lost with the folder.
	Stranded    []string `json:"stranded,omitempty"`
	NeedsFolder bool     `json:"needs_folder,omitempty"`
}

// SavedFile is one file of a change.
type SavedFile struct {
	Path files.Path `json:"path"`
	Old  git.Entry  `json:"old,omitzero"`
	New  git.Entry  `json:"new,omitzero"`
	// Raw is the object with its bytes as the run left them, before any filter. It is empty if the run was on another machine.
	Raw string `json:"raw,omitempty"`
	// RawMode is its mode on the disk, where git has been told to overlook that.
	RawMode string `json:"raw_mode,omitempty"`
}

// RawEntry is the file as the run left it.
func (f SavedFile) RawEntry() git.Entry {
	return git.Entry{Mode: cmp.Or(f.RawMode, f.New.Mode), Object: f.Raw}
}

func savedFiles(differences []git.Difference) (saved []SavedFile) {
	for _, d := range differences {
		saved = append(saved, SavedFile{Path: files.Path(d.Path), Old: d.Old, New: d.New})
	}
	return saved
}

// objects lists its trees and the raw bytes of its files. Some may be empty.
func (s Saved) objects() []string {
	all := []string{s.From, s.To, s.Whole}
	for _, file := range slices.Concat(s.Files, s.Ignored) {
		all = append(all, file.Raw)
	}
	return all
}

// store finds the objects of the saved change, and of the folder's if there is one. It needs nothing of the user's repository.
func (w *Worktree) store(hasFolder bool) git.Repo {
	store := w.Snapshot.Repo().WithObjects(w.Objects(), w.Snapshot.Objects())
	if hasFolder {
		return store.Borrowing(w.gitFile("objects"))
	}
	return store
}

// readFolder returns the change as the folder has it now, with no raw bytes. It needs no claim.
func (w *Worktree) readFolder(ctx context.Context) (Saved, error) {
	if w.hasMoved {
		if err := w.refresh(ctx, clone.Clone.Link); err != nil {
			return Saved{}, err
		}
		w.hasMoved = false
	}
	omit, err := w.leftOut()
	if err != nil {
		return Saved{}, err
	}
	omit.Submodules = w.isLent() // A sandbox that is at work may have made a repository of its own there.
	found, err := w.Own.SeeingCase().ReadFiles(ctx, omit)
	if err != nil {
		return Saved{}, err
	}
	s := Saved{Whole: found.Tree, Ignored: w.Saved.Ignored, Copies: w.Saved.Copies, Strays: w.Saved.Strays}
	if err := w.findGround(ctx, &s); err != nil {
		return Saved{}, err
	}
	differences, err := w.Own.Differences(ctx, s.From, s.Whole)
	if err != nil {
		return Saved{}, err
	}
	former, err := w.formerSubmodules(found.Nested)
	if err != nil {
		return Saved{}, err
	}
	untouched, err := w.untouchedAmong(ctx, differences)
	if err != nil {
		return Saved{}, err
	}
	differences, undone := w.withoutWhatIsNoWork(differences, omit, append(former, untouched...))
	s.Files = savedFiles(differences)
	if w.Direct == nil { // There the ignored files are among the extras.
		s.Ignored = slices.Concat(s.Ignored, w.newlyIgnored(found, omit))
	}
	if s.To, err = w.Own.Edit(ctx, s.Whole, undone); err != nil || omit.Submodules {
		return s, err
	}
	return s, w.findStranded(ctx, &s, found)
}

// newlyIgnored returns the files of the saved change that are still in the folder, but that a later rule hides from git.
func (w *Worktree) newlyIgnored(found git.Files, omit git.Omit) (hidden []SavedFile) {
	isUnseen := map[string]bool{}
	for _, file := range w.Saved.Files {
		isUnseen[string(file.Path)] = file.New.IsRegular() && !omit.Paths[string(file.Path)]
	}
	for _, path := range slices.Concat(found.Tracked, found.Untracked) {
		delete(isUnseen, path)
	}
	for _, file := range w.Saved.Files {
		if !isUnseen[string(file.Path)] {
			continue
		}
		if info, err := os.Lstat(filepath.Join(w.Own.Dir, string(file.Path))); err == nil && info.Mode().IsRegular() {
			hidden = append(hidden, SavedFile{Path: file.Path})
		}
	}
	return hidden
}

func (w *Worktree) findGround(ctx context.Context, s *Saved) error {
	if w.Direct != nil {
		s.From = w.StartTree
		return nil
	}
	head, err := w.Own.Resolve(ctx, "HEAD")
	if err != nil {
		return err
	}
	merging := files.Size(w.gitFile("MERGE_HEAD"))
	s.Moves = fmt.Sprint(head, " ", files.Size(w.gitFile("logs/HEAD")), " ", merging)
	// The ground that was found when the turn ended still holds, whatever git has collected since.
	if s.Moves == w.Saved.Moves && w.Saved.Unclear == "" {
		s.From = w.Saved.From
		return nil
	}
	s.From, err = ground.Find(ctx, ground.Run{Repo: w.Own, Start: w.Start, StartTree: w.StartTree, Head: head, Foreign: clone.Foreign(w.Own.GitDir), Files: s.Whole})
	if unclear, is := errors.AsType[ground.Unclear](err); is {
		s.From, s.Unclear, err = w.StartTree, string(unclear), nil
	}
	return err
}

// formerSubmodules picks the untracked repositories that the run was given as submodules. Git leaves one behind on a move to a commit that lacks it.
func (w *Worktree) formerSubmodules(nested []string) (former []string, err error) {
	if len(nested) == 0 {
		return nil, nil
	}
	contents, err := w.Snapshot.Contents()
	for _, submodule := range contents.Submodules {
		if slices.Contains(nested, string(submodule.Path)+"/") {
			former = append(former, string(submodule.Path))
		}
	}
	return former, err
}

// withoutWhatIsNoWork takes out the files that are left out, those under some paths, and any link to the user's checkout with all that it has replaced.
// It also returns the entries that undo those.
func (w *Worktree) withoutWhatIsNoWork(differences []git.Difference, omit git.Omit, foreign []string) ([]git.Difference, map[string]git.Entry) {
	for _, d := range differences {
		path := filepath.Join(w.Own.Dir, d.Path)
		if w.Direct == nil && d.New.Mode == git.ModeLink && untracked.LeadsTo(path, w.Checkout().Dir) && !untracked.LeadsTo(path, w.Own.Dir) {
			foreign = append(foreign, d.Path)
		}
	}
	undone := map[string]git.Entry{}
	return slices.DeleteFunc(differences, func(d git.Difference) bool {
		isNoWork := omit.Paths[d.Path] || slices.ContainsFunc(foreign, func(path string) bool { return paths.Inside(path, d.Path) })
		if isNoWork {
			undone[d.Path] = d.Old
		}
		return isNoWork
	}), undone
}

// Save makes Saved the change as it is now, so that it outlasts the folder and whatever happens to the user's repository.
// The caller has the claim.
func (w *Worktree) Save(ctx context.Context) error { return w.saveWith(ctx, func(*Saved) {}) }

// saveWith lets amend add to a change that has been read from the folder.
func (w *Worktree) saveWith(ctx context.Context, amend func(*Saved)) error {
	if err := w.settle(ctx); err != nil {
		return err
	}
	has, err := w.HasFolder()
	if err != nil || !has || w.Folder != inUse || w.isFresh {
		return err
	}
	s, err := w.readFolder(ctx)
	if err != nil {
		return err
	}
	amend(&s)
	if err := w.addRawBytes(ctx, &s); err != nil {
		return err
	}
	w.isFresh = reflect.DeepEqual(s, w.Saved)
	if w.isFresh {
		return nil
	}
	if err := w.pack(ctx, w.Own, s); err != nil {
		return err
	}
	if err := w.packUnfetched(ctx, s); err != nil {
		return err
	}
	if err := w.packGround(ctx, s); err != nil {
		return err
	}
	return w.update(func(w *Worktree) { w.Saved, w.isFresh = s, true })
}
