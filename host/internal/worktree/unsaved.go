package worktree

// The Node packages that a run has installed and that no package.json declares.

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/sandbox"
	"github.com/apx-runtimes/apx/host/internal/worktree/redirect"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/internal/wire"
)

// findUnsaved looks in the folder's own node_modules, and in what a sandbox has written over the user's.
func (w *Worktree) findUnsaved(h *hiding) {
	var ignored untracked.Ignored
	_ = files.ReadJSON(w.ignoredFile(), &ignored) // Only a sandbox stores it.
	folders := slices.Concat(h.installed, h.installedByRun, wire.Convert[string](ignored.Installed), []string{path.Join(w.Snapshot.Prefix, "node_modules")})
	slices.Sort(folders)
	for _, folder := range slices.Compact(folders) {
		own, users := filepath.Join(w.Own.Dir, folder), paths.Real(filepath.Join(w.Checkout().Dir, folder))
		isGiven := func(name string) bool {
			return h.given[path.Join(folder, name)] || files.IsThere(filepath.Join(users, name))
		}
		for _, modules := range []string{own, sandbox.WrittenOver(paths.Real(w.Data("layers")), users)} {
			unsaved := redirect.Unsaved(modules, filepath.Join(filepath.Dir(own), "package.json"), isGiven)
			var hidden []string
			for _, name := range unsaved {
				// What lies behind a link may be the user's.
				if place := filepath.Join(modules, name); paths.Real(place) == place && files.IsThere(place) {
					hidden = append(hidden, place)
				}
			}
			h.hidePackages(plain.Line(strings.Join(unsaved, ", "), 200)+", which the run has installed and no package.json declares", w.namesIn(hidden)...)
		}
	}
}
