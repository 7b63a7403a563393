package worktree

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/worktree/ground"
	"github.com/apx-runtimes/apx/internal/wire"
)

// Change is all that a worktree's runs have done, committed or not, with the objects to show it.
type Change struct {
	Saved
	// Notes name work that the diff cannot carry. With any, a change that has no files is not "nothing".
	Notes []string
	// Store has its objects.
	Store git.Repo

	pathspec []string
}

// Change returns it as it is now. It needs no claim, and no folder.
func (w *Worktree) Change(ctx context.Context) (Change, error) {
	current, err := w.reopen(ctx)
	if err != nil {
		return Change{}, err
	}
	has, err := current.HasFolder()
	if err != nil || !has || current.Folder != inUse {
		return current.SavedChange(), err
	}
	found, readErr := current.readFolder(ctx)
	// A check may have begun meanwhile, or the folder may have been given up.
	if current, err = w.reopen(ctx); err != nil {
		return Change{}, err
	}
	if current.Folder != inUse {
		return current.SavedChange(), nil
	}
	return current.changeOf(found, true), readErr
}

// reopen reads the worktree's file again, and upgrades it if need be.
func (w *Worktree) reopen(ctx context.Context) (*Worktree, error) {
	current, err := Open(w.home, w.Name)
	if err != nil || current.Replaces == nil {
		return current, err
	}
	if err := current.Claim(); err != nil {
		return nil, err
	}
	defer current.Release()
	return current, current.Upgrade(ctx)
}

// SavedChange returns the change as Save has left it.
func (w *Worktree) SavedChange() Change { return w.changeOf(w.Saved, false) }

func (w *Worktree) changeOf(s Saved, isOfFolder bool) Change {
	return Change{Saved: s, Notes: slices.Concat(w.remarksOn(s), s.Stranded), Store: w.store(isOfFolder)}
}

func list[Text ~string](paths []Text) string {
	return plain.Line(strings.Join(wire.Convert[string](paths), ", "), 500)
}

// remarksOn has what the user should know as soon as a turn has ended.
func (w *Worktree) remarksOn(s Saved) (remarks []string) {
	if s.Unclear != "" {
		remarks = append(remarks, fmt.Sprintf("the run's own work cannot be told from other commits, because %s. So the diff has all that differs from its start, "+
			"and apx will not apply it; take what you need from %s", s.Unclear, w.Own.Dir))
	}
	if len(s.Ignored) > 0 {
		var ignored []files.Path
		for _, file := range s.Ignored {
			ignored = append(ignored, file.Path)
		}
		remarks = append(remarks, fmt.Sprintf("git ignores these files that the run wrote, so they are left out of its change: %s; "+
			"to bring one in, run `git add -f` on it in the folder that `apx session path %s` prints", list(ignored), w.Name))
	}
	if len(s.Copies) > 0 {
		remarks = append(remarks, fmt.Sprintf("the run edited these files, which were copied in or written by the setup, and so are left out of its change: %s; "+
			"take what you need from %s", list(s.Copies), w.Own.Dir))
	}
	if len(s.Strays) > 0 {
		remarks = append(remarks, fmt.Sprintf("the run's tools named your own checkout, %s, and these files there changed while it was at work: %s; "+
			"that is no part of its change, so look at them with `git status`", w.Checkout().Dir, list(s.Strays)))
	}
	return remarks
}

// State identifies the change, so that a later call can tell whether it is still the same.
func (c Change) State() string { return c.To }

// CheckApplicable takes the State that the user has looked at, or "" if they take the change as it is.
func (c Change) CheckApplicable(reviewed string) error {
	if reviewed != "" && reviewed != c.State() {
		return fault.Conflict.Errorf("the worktree has changed since you read its diff; read it again")
	}
	if c.Unclear != "" {
		return fault.Unfit.Errorf("the run's own work cannot be told from other commits, because %w", ground.Unclear(c.Unclear))
	}
	return nil
}

// Patch writes the change as a diff. With binary, git can apply it whatever the files hold; without, it is for reading.
func (c Change) Patch(ctx context.Context, to io.Writer, binary bool) error {
	args := append([]string{"diff-tree", "-r", "--patch", "--find-renames", c.From, c.To, "--"}, c.pathspec...)
	if binary {
		args = slices.Insert(args, 1, "--binary")
	}
	_, err := c.Store.Pipe(ctx, nil, to, args...)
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
	c.Store = c.Store.With("core.bigFileThreshold=4m")
	return c
}

// MovedSubmodules returns those that the saved change has at another commit than the user had.
func (w *Worktree) MovedSubmodules(ctx context.Context) ([]string, error) {
	var paths []string
	moved := map[string]git.Entry{}
	for _, file := range w.Saved.Files {
		if file.New.Mode == git.ModeSubmodule {
			paths, moved[string(file.Path)] = append(paths, string(file.Path)), file.New
		}
	}
	users, err := w.store(false).Entries(ctx, w.Snapshot.Tree, paths)
	return slices.DeleteFunc(paths, func(path string) bool { return users[path] == moved[path] }), err
}

// SavedLines is Lines of the saved change. It asks git once for each change.
func (w *Worktree) SavedLines(ctx context.Context) ([]git.Lines, error) {
	var known struct {
		From, To string
		Lines    []git.Lines
	}
	if files.ReadJSON(w.Data("lines.json"), &known) == nil && known.From == w.Saved.From && known.To == w.Saved.To {
		return known.Lines, nil
	}
	var err error
	known.From, known.To = w.Saved.From, w.Saved.To
	if known.Lines, err = w.SavedChange().SkippingHuge().Lines(ctx); err == nil {
		_ = files.SwapJSON(w.Data("lines.json"), known) // It only saves time.
	}
	return known.Lines, err
}

// Lines lists the changed files, with how many lines each has gained and lost.
func (c Change) Lines(ctx context.Context) ([]git.Lines, error) {
	_, lines, err := c.Store.Compare(ctx, c.From, c.To, c.pathspec...)
	return lines, err
}
