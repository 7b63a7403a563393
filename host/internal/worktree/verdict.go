package worktree

// What a check needs of a worktree: the work that it judges, other versions of some files, and whether its verdict still holds.

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
)

// Work lists the files of the saved change, with those that the session had changed on another machine.
func (w *Worktree) Work(ctx context.Context) ([]git.Difference, error) {
	work := map[string]git.Difference{}
	if w.Earlier != "" {
		earlier, err := w.store(false).Differences(ctx, w.Earlier, w.Snapshot.Tree)
		if err != nil {
			return nil, err
		}
		for _, d := range earlier {
			work[d.Path] = d
		}
	}
	for _, file := range w.Saved.Files {
		d, found := work[string(file.Path)]
		if !found {
			d = git.Difference{Path: string(file.Path), Old: file.Old}
		}
		d.New = file.New
		work[d.Path] = d
	}
	return slices.DeleteFunc(slices.Collect(maps.Values(work)), func(d git.Difference) bool { return d.Old == d.New }), nil
}

// Substitute gives the folder other entries at some paths, until Rollback. The caller has made a Checkpoint.
func (w *Worktree) Substitute(ctx context.Context, entries map[string]git.Entry) error {
	modified := map[string]time.Time{}
	for name := range entries {
		if info, err := os.Lstat(filepath.Join(w.Own.Dir, name)); err == nil && entries[name].IsRegular() {
			modified[filepath.Join(w.Own.Dir, name)] = info.ModTime()
		}
	}
	if _, err := w.rewrite(ctx, func(now string) (string, error) { return w.Own.Edit(ctx, now, entries) }); err != nil {
		return err
	}
	// Python takes a file of the same size and second for the one that it has compiled. No time is set back, or make would not build the file.
	for path, before := range modified {
		if info, err := os.Lstat(path); err == nil && info.ModTime().Unix() == before.Unix() {
			if err := os.Chtimes(path, time.Time{}, before.Add(time.Second)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Holds tells whether the change is still this tree. It needs no claim. While nothing stirs in the folder, it costs one git status.
func (w *Worktree) Holds(ctx context.Context, tree string) (bool, error) {
	if has, err := w.HasFolder(); err != nil || !has || w.Folder != inUse {
		return w.Saved.To == tree, err
	}
	// Without a survey, as after the checkout has moved, the folder is read each time.
	survey, surveyErr := w.Own.With("core.ignoreCase=false").Survey(ctx) // A rename of case alone counts too.
	question := tree + " " + survey.Fingerprint() + " "
	remembered, _ := files.Read(w.Data("holds")) // There is none the first time.
	if answer, isKnown := strings.CutPrefix(string(remembered), question); isKnown && surveyErr == nil {
		return answer == "true", nil
	}
	change, err := w.Change(ctx)
	if err != nil {
		return false, err
	}
	holds := change.To == tree || w.differsOnlyByFilters(ctx, change, tree)
	if surveyErr == nil {
		_ = files.Swap(w.Data("holds"), []byte(question+strconv.FormatBool(holds))) // It only saves time.
	}
	return holds, nil
}

// differsOnlyByFilters is for a tree from another machine, whose files have since passed a filter here, such as Git LFS.
func (w *Worktree) differsOnlyByFilters(ctx context.Context, change Change, tree string) bool {
	differences, err := change.Store.Differences(ctx, tree, change.To)
	var sent []string
	for _, d := range differences {
		if !d.Old.IsRegular() || d.Old.Mode != d.New.Mode {
			return false
		}
		sent = append(sent, d.Old.Object)
	}
	if err != nil {
		return false
	}
	onDisk, err := w.Own.StoreAsIs(ctx, git.Paths(differences))
	return err == nil && slices.Equal(onDisk, sent)
}

// RewrittenWork lists the files of the change that have other bytes than at the checkpoint, be that by a check's doing or a person's.
func (w *Worktree) RewrittenWork(ctx context.Context) (rewritten []string) {
	var names, before []string
	for _, file := range w.Saved.Files {
		if info, err := os.Lstat(filepath.Join(w.Own.Dir, string(file.Path))); err == nil && info.Mode().IsRegular() && file.Raw != "" {
			names, before = append(names, string(file.Path)), append(before, file.Raw)
		}
	}
	now, _ := w.Own.StoreAsIs(ctx, names) // It is only for a warning.
	for i, object := range now {
		if object != before[i] {
			rewritten = append(rewritten, names[i])
		}
	}
	return rewritten
}
