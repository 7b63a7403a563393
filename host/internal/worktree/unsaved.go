package worktree

// The Node packages that a run has installed and that no package.json declares.

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/worktree/redirect"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/internal/wire"
)

// findUnsaved looks in the folder's own node_modules, and in what a sandbox has written over the user's.
func (w *Worktree) findUnsaved(h *hiding) {
	borrowed := wire.Convert[string](w.storedIgnored().Installed)
	folders := slices.Concat(h.installed, h.installedByRun, borrowed, []string{path.Join(w.Snapshot.Prefix, "node_modules")})
	slices.Sort(folders)
	for _, folder := range slices.Compact(folders) {
		own, users := filepath.Join(w.Own.Dir, folder), paths.Real(filepath.Join(w.Checkout().Dir, folder))
		isCopied := func(name string) bool { return h.given[path.Join(folder, name)] }
		isBorrowed := func(name string) bool { return files.IsThere(filepath.Join(users, name)) }
		w.hideUnsaved(h, redirect.NodeModules{Dir: own, Project: filepath.Dir(own), Users: users, IsGiven: isCopied})
		w.hideUnsaved(h, redirect.NodeModules{Dir: w.layerOver(users), Project: filepath.Dir(own), Users: users, IsGiven: isBorrowed})
	}
}

func (w *Worktree) hideUnsaved(h *hiding, modules redirect.NodeModules) {
	unsaved := modules.Unsaved()
	var hidden []string
	for _, name := range unsaved {
		hidden = append(hidden, filepath.Join(modules.Dir, name))
	}
	h.hidePackages(plain.Line(strings.Join(unsaved, ", "), 200)+", which the run has installed and not saved in package.json and its lock file", w.namesIn(hidden)...)
}
