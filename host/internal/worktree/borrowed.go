package worktree

// The checkout's ignored files that a sandbox is shown in the folder.

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/sandbox"
	"github.com/apx-runtimes/apx/host/internal/worktree/clone"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/internal/wire"
)

func (w *Worktree) ignoredFile() string { return w.Data("ignored.json") }

// storedIgnored is empty unless a sandbox has been made for the folder.
func (w *Worktree) storedIgnored() (ignored untracked.Ignored) {
	_ = files.ReadJSON(w.ignoredFile(), &ignored) // There need be none.
	return ignored
}

// layerOver returns the folder that has what a sandbox has written over one of the user's, which is given by its real path.
func (w *Worktree) layerOver(source string) string {
	return sandbox.WrittenOver(paths.Real(w.Data("layers")), source)
}

// ignoredInCheckout looks the first time, and remembers all but the small files.
func (w *Worktree) ignoredInCheckout(ctx context.Context) (ignored untracked.Ignored, err error) {
	if err := files.ReadJSON(w.ignoredFile(), &ignored); !errors.Is(err, fs.ErrNotExist) || w.Snapshot.IsDepot() {
		return ignored, nil
	}
	repositories, err := w.nestedInCheckout()
	if err != nil {
		return ignored, err
	}
	contents, err := w.Snapshot.Contents()
	if err != nil {
		return ignored, err
	}
	_ = eachSubmodule(w.clone(), contents, func(c clone.Clone, _ snapshot.Contents) error { // Nothing here fails.
		repositories = append(repositories, c.User)
		return nil
	})
	root := w.Checkout().Dir
	for _, user := range append([]git.Repo{w.Checkout()}, repositories...) {
		prefix, _ := paths.Relative(root, user.Dir)
		names, err := untracked.ListIgnored(ctx, user, prefix)
		if err != nil && user.Dir == root {
			return ignored, err
		}
		for _, name := range names {
			ignored.Add(root, name, paths.Real(string(w.home)))
		}
	}
	return ignored, files.SwapJSON(w.ignoredFile(), ignored)
}

// borrowed has the installed dependencies that the folder lacks. A direct copy also gets what was too large to copy.
func (w *Worktree) borrowed(ctx context.Context, terms Terms) (borrowed []sandbox.Borrowed, err error) {
	ignored, err := w.ignoredInCheckout(ctx)
	add := func(name files.Path, b sandbox.Borrowed) {
		b.Name, b.Source = string(name), paths.Real(filepath.Join(w.Checkout().Dir, string(name)))
		isMoved := b.Source != filepath.Join(w.Checkout().Dir, b.Name) && !untracked.IsEnvironment(b.Source)
		if own, _ := files.Names(filepath.Join(w.Own.Dir, b.Name)); len(own) == 0 && !isMoved {
			borrowed = append(borrowed, b)
		}
	}
	for _, name := range ignored.Installed {
		isOnPath := slices.ContainsFunc(filepath.SplitList(terms.SearchPath), func(folder string) bool {
			return paths.Inside(filepath.Join(w.Checkout().Dir, string(name)), folder)
		})
		if !terms.HasSetup || isOnPath {
			add(name, sandbox.Borrowed{HasLayer: true})
		}
	}
	for _, name := range ignored.Built {
		add(name, sandbox.Borrowed{HasLayer: true, IsOptional: true})
	}
	for _, name := range ignored.Large {
		if w.Direct != nil {
			add(name, sandbox.Borrowed{})
		}
	}
	return borrowed, err
}

// isOnlyUsers tells that a direct copy borrows a path of the checkout's, or leaves it out.
func (w *Worktree) isOnlyUsers(name string) bool {
	ignored := w.storedIgnored()
	return ignored.Holds(name)
}

// Place returns where a direct copy has its own version of one of the user's paths, or else that path.
func (w *Worktree) Place(path string) string {
	if name, inside := paths.Relative(w.Checkout().Dir, paths.Real(path)); inside && w.Direct != nil && !w.isOnlyUsers(name) {
		return filepath.Join(w.Own.Dir, name)
	}
	return path
}

// writtenLayers returns the installed folders that a sandbox has written over.
func (w *Worktree) writtenLayers(ignored untracked.Ignored) (written []string) {
	for _, name := range wire.Convert[string](ignored.Installed) {
		for range untracked.InstalledFiles(w.layerOver(paths.Real(filepath.Join(w.Checkout().Dir, name)))) {
			written = append(written, name)
			break
		}
	}
	return written
}
