package worktree

// A run's edits to packages that were installed before it, which nobody who applies its change would have.

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/sandbox"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
	"github.com/apx-runtimes/apx/internal/paths"
)

// findAltered looks at those that a setup has installed, that were copied in, and that a sandbox has borrowed.
func (w *Worktree) findAltered(ctx context.Context, h *hiding) error {
	reason := func(folder string) string {
		return "what the run has changed in " + folder + ", which is no part of the change"
	}
	copies := map[string][]string{}
	for _, folder := range h.installed {
		written := w.writtenSinceGiven(folder)
		if len(written) == 0 {
			continue
		}
		copied, _, err := w.List(ctx, w.home, w.Checkout().Dir)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(copied, func(file untracked.File) bool { return strings.HasPrefix(file.Name, folder+"/") }) {
			copies[folder] = written
		} else if h.canInstall {
			h.hidePackages(reason(folder), folder)
		}
	}
	layers := w.alteredLayers()
	if len(copies)+len(layers) == 0 {
		return nil
	}
	if lines, err := h.declared(); err != nil || lines != "" { // The run may have installed what it now declares.
		return err
	}
	for folder, written := range copies {
		written = slices.DeleteFunc(written, func(name string) bool { return !w.differsFromUsers(name) })
		h.hidePackages(reason(folder), written...)
		h.asUsers = append(h.asUsers, written...)
	}
	for _, source := range layers {
		h.hidePackages(reason(filepath.Base(source)), w.nameOf(sandbox.WrittenOver(paths.Real(w.Data("layers")), source)))
	}
	return nil
}

// writtenSinceGiven returns the files in a folder of packages that are newer than the setup and the copying.
func (w *Worktree) writtenSinceGiven(folder string) (names []string) {
	given, err := os.Stat(w.leftOutList())
	if err != nil {
		return nil
	}
	for path := range untracked.InstalledFiles(filepath.Join(w.Own.Dir, folder)) {
		if info, err := os.Lstat(path); err == nil && info.ModTime().After(given.ModTime()) {
			names = append(names, w.nameOf(path))
		}
	}
	return names
}

// differsFromUsers is false for a file that the user lacks, and for one that names their checkout, as an editable install's does.
func (w *Worktree) differsFromUsers(name string) bool {
	users, err := files.Read(filepath.Join(w.Checkout().Dir, name))
	own, _ := files.Read(filepath.Join(w.Own.Dir, name)) // One that cannot be read differs.
	return err == nil && !bytes.Equal(users, own) && !bytes.Contains(users, []byte(w.Checkout().Dir))
}

// alteredLayers returns the paths of the user's installed folders, and of their active environment, in which a sandbox has changed or deleted a file.
func (w *Worktree) alteredLayers() []string {
	if !files.IsThere(w.Data("layers")) {
		return nil
	}
	var ignored untracked.Ignored
	_ = files.ReadJSON(w.ignoredFile(), &ignored) // It was stored before any was borrowed.
	var sources []string
	for _, name := range ignored.Installed {
		sources = append(sources, paths.Real(filepath.Join(w.Checkout().Dir, string(name))))
	}
	if active, found := w.Redirection().ActiveEnvironment(os.Getenv("PATH")); found && !slices.Contains(sources, paths.Real(active)) {
		sources = append(sources, paths.Real(active))
	}
	return slices.DeleteFunc(sources, func(source string) bool { return !w.hasWritten(source, files.IsThere) })
}
