package worktree

// What a run has done to folders of packages that were there before it, which nobody who applies its change would have.

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/worktree/redirect"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/sdk"
)

func editsIn(folder string) string {
	return "what the run has changed in " + folder + ", which is no part of the change"
}

// findAltered is for a folder that a setup has installed, or that was copied in.
func (w *Worktree) findAltered(ctx context.Context, h *hiding, folder string) error {
	isNode := path.Base(folder) == "node_modules"
	added, written := w.addedTo(h, folder, isNode), w.writtenSinceGiven(folder)
	if len(added)+len(written) == 0 {
		return nil
	}
	copied, _, err := w.List(ctx, w.home, w.Checkout().Dir)
	isCopied := slices.ContainsFunc(copied, func(file untracked.File) bool { return strings.HasPrefix(file.Name, folder+"/") })
	if isCopied || !isNode { // Otherwise a package may have another version, which its name does not show.
		written = redirect.HandEdits(filepath.Join(w.Own.Dir, folder), path.Base(folder), written)
	}
	edited := slices.DeleteFunc(w.namesIn(written), func(name string) bool { return !h.given[name] })
	if isCopied {
		edited = slices.DeleteFunc(edited, func(name string) bool { return !w.differsFromUsers(name) })
		h.hidePackages(editsIn(folder), edited...)
		h.asUsers = append(h.asUsers, edited...)
	} else if h.canInstall && len(edited) > 0 {
		h.hidePackages(editsIn(folder), folder)
		return err
	}
	if isNode || !isCopied { // What the project declares tells which packages count in a copy of the user's environment.
		h.hidePackages("the packages that the run has added to "+folder+", unless the setup installs them", added...)
	}
	return err
}

// addedTo returns the packages in a folder that were not given, if there is a setup to install the declared ones.
func (w *Worktree) addedTo(h *hiding, folder string, isNode bool) (added []string) {
	if !h.canInstall {
		return nil
	}
	patterns := []string{"lib/*/site-packages/[^._]*"}
	if isNode {
		patterns = []string{"[^.@]*", "@*/*"}
	}
	for _, pattern := range patterns {
		added = append(added, w.namesIn(sdk.FindFiles(filepath.Join(w.Own.Dir, folder), pattern))...)
	}
	return slices.DeleteFunc(added, func(name string) bool { return h.given[name] })
}

// writtenSinceGiven returns the paths in a folder of packages that are newer than the setup and the copying.
func (w *Worktree) writtenSinceGiven(folder string) (written []string) {
	given, err := os.Stat(w.leftOutList())
	if err != nil {
		return nil
	}
	for path := range untracked.InstalledFiles(filepath.Join(w.Own.Dir, folder)) {
		if info, err := os.Lstat(path); err == nil && info.ModTime().After(given.ModTime()) {
			written = append(written, path)
		}
	}
	return written
}

// differsFromUsers is false for a file that the user lacks.
func (w *Worktree) differsFromUsers(name string) bool {
	users := filepath.Join(w.Checkout().Dir, name)
	return files.IsThere(users) && !untracked.AreSame(users, filepath.Join(w.Own.Dir, name))
}

// findAlteredLayers is for the user's installed folders and their active environment, which a sandbox borrows.
func (w *Worktree) findAlteredLayers(h *hiding) {
	if !files.IsThere(w.Data("layers")) {
		return
	}
	var sources []string
	for _, name := range w.storedIgnored().Installed {
		sources = append(sources, paths.Real(filepath.Join(w.Checkout().Dir, string(name))))
	}
	if active, found := w.Redirection().ActiveEnvironment(os.Getenv("PATH")); found && !slices.Contains(sources, paths.Real(active)) {
		sources = append(sources, paths.Real(active))
	}
	for _, source := range sources {
		upper := w.layerOver(source)
		// A layer marks what was deleted with a device, and that stays deleted.
		edited := slices.DeleteFunc(redirect.HandEdits(upper, filepath.Base(source), slices.Collect(untracked.InstalledFiles(upper))), func(path string) bool {
			return untracked.FileAt(upper, path[len(upper)+1:]) == "" || !files.IsThere(source+path[len(upper):])
		})
		h.hidePackages(editsIn(filepath.Base(source)), w.namesIn(edited)...)
	}
}
