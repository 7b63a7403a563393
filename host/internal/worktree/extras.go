package worktree

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/worktree/clone"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
	"github.com/apx-runtimes/apx/host/internal/worktree/swap"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
	"github.com/apx-runtimes/apx/internal/paths"
)

// Extras are the edits of a direct copy that its change cannot have: those to ignored files, and those in submodules.
type Extras struct {
	// Edits have their sources in the copy, where they must stay.
	Edits []swap.Edit
	// Marked and Unmergeable are files in submodules that conflict with the user's. The former have a source with conflict markers.
	Marked      []swap.Edit
	Unmergeable []string
	// Overtaken are ignored files that the user has changed too, and that stay theirs. Notes are for the user.
	Overtaken, Notes []string
	// Committed has an entry for each edit that takes the place of uncommitted work, with the text that a commit has, if any.
	Committed map[string]string
	// IsBuilt marks those of them that are ignored files in a folder such as dist, which the user hardly misses.
	IsBuilt map[string]bool
}

// Paths returns those that are waiting to be applied.
func (e Extras) Paths() []string {
	return slices.Concat(swap.Paths(e.Edits), e.Conflicts(), e.Overtaken)
}

// Conflicts returns those that the user has to resolve.
func (e Extras) Conflicts() []string { return append(swap.Paths(e.Marked), e.Unmergeable...) }

// Extras returns those that the checkout does not have yet. Any other worktree has none. The caller has the claim.
func (w *Worktree) Extras(ctx context.Context) (extras Extras, err error) {
	if has, err := w.HasFolder(); w.Direct == nil || !has || w.isLent() {
		return extras, err
	}
	extras.Committed, extras.IsBuilt = map[string]string{}, map[string]bool{}
	contents, err := w.Snapshot.Contents()
	if err != nil {
		return extras, err
	}
	ignored, err := untracked.ListIgnored(ctx, w.Own, "")
	if err != nil {
		return extras, err
	}
	var removed []string
	err = eachSubmodule(w.clone(), contents, func(c clone.Clone, inner snapshot.Contents) error {
		prefix, _ := paths.Relative(w.Own.Dir, c.Own.Dir)
		if !c.IsAttached() || isInAny(prefix, removed) {
			return nil
		}
		if startOf(contents, prefix).Head != "" && w.hasDropped(ctx, prefix) {
			removed = append(removed, prefix)
			return nil
		}
		more, err := untracked.ListIgnored(ctx, c.Own, prefix)
		ignored = append(ignored, more...)
		return errors.Join(err, w.addSubmoduleEdits(ctx, &extras, c, inner, prefix))
	})
	if err == nil {
		err = w.addIgnoredEdits(ctx, &extras, ignored)
	}
	extras.Edits = slices.DeleteFunc(extras.Edits, func(edit swap.Edit) bool { return isInAny(edit.Path, removed) })
	for _, name := range removed {
		extras.Notes = append(extras.Notes, fmt.Sprintf("the run has removed or moved the submodule %s; yours stays, so use `git rm` or `git mv` on it", name))
	}
	return extras, err
}

func isInAny(name string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return paths.Inside(folder, name) })
}

// hasDropped tells that the user's index has a submodule, and the run's no longer.
func (w *Worktree) hasDropped(ctx context.Context, submodule string) bool {
	staged, err := w.Own.WithIndex(w.gitFile(runsIndex)).Output(ctx, "ls-files", "--", ":(literal)"+submodule)
	return err == nil && staged == "" && w.usersIndexHas(ctx, submodule)
}

// NoteExtras records that they have been applied, so that none comes again after the user has changed or deleted it.
func (w *Worktree) NoteExtras(extras Extras) error {
	if len(extras.Paths()) == 0 {
		return nil
	}
	known := slices.Clone(w.Direct.Known)
	extras.Unmergeable = nil              // Those are still to come.
	for _, name := range extras.Paths() { // A later entry replaces an earlier one.
		known = append(known, KnownFile{Path: files.Path(name), Stamp: untracked.StampOf(untracked.FileAt(w.Own.Dir, name))})
	}
	return w.update(func(w *Worktree) { w.Direct = &Direct{Known: known} })
}

// editOf returns the edit that gives the user the copy's version of a file, unless they have that.
func (w *Worktree) editOf(name string) (edit swap.Edit, differs bool) {
	own, users := untracked.FileAt(w.Own.Dir, name), untracked.FileAt(w.Checkout().Dir, name)
	return swap.Edit{Path: name, Source: own, Replaces: true}, !untracked.AreSame(own, users)
}

func (w *Worktree) addSubmoduleEdits(ctx context.Context, extras *Extras, c clone.Clone, start snapshot.Contents, prefix string) error {
	own, err := c.Own.ReadFiles(ctx, git.Omit{})
	if err != nil || own.Tree == start.Tree {
		return err
	}
	objects, err := c.User.OwnObjects()
	if err != nil {
		return err
	}
	user := c.User.WithObjects(filepath.Join(c.Own.GitDir, "objects"), objects)
	users, err := user.ReadFiles(ctx, git.Omit{})
	if err != nil {
		return err
	}
	runs, err := c.Own.Differences(ctx, start.Tree, own.Tree)
	now, nowErr := user.Entries(ctx, users.Tree, git.Paths(runs))
	committed, committedErr := user.Entries(ctx, "HEAD", git.Paths(runs))
	if err := errors.Join(err, nowErr, committedErr); err != nil {
		return err
	}
	known := w.Direct.stamps()
	for _, d := range runs {
		edit, differs := w.editOf(filepath.Join(prefix, d.Path))
		if now[d.Path] != committed[d.Path] {
			extras.Committed[edit.Path] = user.TextOf(ctx, committed[d.Path])
		}
		switch _, isApplied := known[edit.Path]; {
		case !differs || isApplied || !d.Old.IsFile() && !d.New.IsFile():
		case now[d.Path] == d.Old:
			extras.Edits = append(extras.Edits, edit)
		case d.Old.IsRegular() && d.New.IsRegular() && now[d.Path].IsRegular() && edit.Source != "":
			err = errors.Join(err, w.addMerged(ctx, extras, c.Own, d.Old, edit))
		default:
			extras.Unmergeable = append(extras.Unmergeable, edit.Path)
		}
	}
	return err
}

// addMerged is for a file that both have edited since it was as base.
func (w *Worktree) addMerged(ctx context.Context, extras *Extras, repo git.Repo, base git.Entry, edit swap.Edit) error {
	merged := w.Data("merged", fmt.Sprintf("%.8x", sha256.Sum256([]byte(edit.Path))))
	var text bytes.Buffer
	if _, err := repo.Pipe(ctx, nil, &text, "cat-file", "blob", base.Object); err != nil {
		return err
	}
	if err := errors.Join(files.Write(merged+".base", text.Bytes(), files.PrivateFile), files.Discard(merged)); err != nil {
		return err
	}
	if err := untracked.Duplicate(filepath.Join(w.Checkout().Dir, edit.Path), merged); err != nil {
		return err
	}
	err := repo.Run(ctx, "merge-file", "-L", "your files", "-L", "before", "-L", "apx run "+w.Name, merged, merged+".base", edit.Source)
	edit.Source = merged
	const mostConflicts, cannotMerge = 127, 255 // Its status counts the conflicts.
	switch failed, isGits := errors.AsType[*git.Error](err); {
	case err == nil:
		extras.Edits = append(extras.Edits, edit)
	case git.ExitedWith(err, cannotMerge):
		extras.Unmergeable = append(extras.Unmergeable, edit.Path)
	case isGits && failed.Exit.Code > 0 && failed.Exit.Code <= mostConflicts:
		extras.Marked = append(extras.Marked, edit)
	default:
		return err
	}
	return nil
}

func (d *Direct) stamps() map[string]untracked.Stamp {
	stamps := map[string]untracked.Stamp{}
	for _, file := range d.Known {
		stamps[string(file.Path)] = file.Stamp
	}
	return stamps
}

// addIgnoredEdits takes what git ignores in the copy now.
func (w *Worktree) addIgnoredEdits(ctx context.Context, extras *Extras, ignored []string) error {
	inCheckout, err := w.ignoredInCheckout(ctx)
	stamps, installed := map[string]untracked.Stamp{}, w.writtenLayers(inCheckout)
	for _, name := range ignored {
		_ = filepath.WalkDir(filepath.Join(w.Own.Dir, name), func(path string, entry fs.DirEntry, err error) error { // A sandbox's folders can be read.
			name := path[len(w.Own.Dir)+1:]
			switch {
			case err != nil:
			case entry.Type().IsRegular() || entry.Type() == fs.ModeSymlink:
				stamps[name] = untracked.Stamp{}
			case untracked.IsCache(path):
				return fs.SkipDir
			case entry.IsDir() && (untracked.IsInstalled(path) || slices.Contains(inCheckout.Skipped, files.Path(name))):
				if inner, _ := files.Names(path); len(inner) > 0 {
					installed = append(installed, name)
				}
				return fs.SkipDir
			}
			return nil
		})
	}
	maps.Copy(stamps, w.Direct.stamps())
	for _, name := range slices.Sorted(maps.Keys(stamps)) {
		if untracked.StampOf(untracked.FileAt(w.Own.Dir, name)) == stamps[name] {
			continue
		}
		switch edit, differs := w.editOf(name); {
		case differs && untracked.StampOf(untracked.FileAt(w.Checkout().Dir, name)) == stamps[name]:
			extras.Edits = append(extras.Edits, edit)
			if stamps[name] != (untracked.Stamp{}) {
				extras.Committed[name], extras.IsBuilt[name] = "", untracked.IsInBuildFolder(name)
			}
		case differs:
			extras.Overtaken = append(extras.Overtaken, name)
		}
	}
	if len(installed) > 0 {
		extras.Notes = append(extras.Notes, fmt.Sprintf("what the run has changed in %s stays out of your files; install or build there again", list(installed)))
	}
	return err
}
