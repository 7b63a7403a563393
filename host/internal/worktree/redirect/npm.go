package redirect

// The packages that npm has installed and not saved. `npm install --no-save` has no like in pnpm or Yarn.

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/internal/paths"
)

// nodeManifest is a package.json, or the entry of a package in a lock file.
type nodeManifest struct {
	Dependencies, DevDependencies, OptionalDependencies, PeerDependencies map[string]any
	Workspaces                                                            any
	Version                                                               string
	// Resolved is where a link leads, from the project's folder.
	Resolved string
	IsLink   bool `json:"link"`
}

func readNodeManifest(folder string) (m nodeManifest) {
	text, _ := files.ReadTextFile(filepath.Join(folder, "package.json"))
	_ = json.Unmarshal([]byte(text), &m) // Without it, nothing is declared.
	return m
}

func (m nodeManifest) needs() (names []string) {
	for _, kind := range []map[string]any{m.Dependencies, m.DevDependencies, m.OptionalDependencies, m.PeerDependencies} {
		names = slices.AppendSeq(names, maps.Keys(kind))
	}
	return names
}

// notesFile is the lock file in which npm notes what a node_modules has.
const notesFile = ".package-lock.json"

// readNodeLock returns the packages by their paths from the project's folder.
func readNodeLock(path ...string) map[string]nodeManifest {
	var lock struct{ Packages map[string]nodeManifest }
	_ = files.ReadJSON(filepath.Join(path...), &lock) // There need be none.
	return lock.Packages
}

// NodeModules is a node_modules, or what a sandbox has written over one.
type NodeModules struct {
	// Dir is that folder, Project has the package.json that it serves, and Users is the user's node_modules.
	Dir, Project, Users string
	// IsGiven tells a package that was there before the run.
	IsGiven func(name string) bool
}

// Unsaved returns the packages that neither a package.json nor a given package leads to,
// and those in a version that is neither the lock file's nor the user's.
func (n NodeModules) Unsaved() (unsaved []string) {
	installed := readNodeLock(n.Dir, notesFile)
	if len(installed) == 0 {
		return nil
	}
	project, locked, users := readNodeManifest(n.Project), readNodeLock(n.Project, "package-lock.json"), readNodeLock(n.Users, notesFile)
	wanted, required := project.needs(), map[string][]string{}
	for path, p := range installed {
		// What a package holds inside it goes with it.
		owner, _, isInner := strings.Cut(path, "/node_modules/")
		name, isInstalled := strings.CutPrefix(owner, "node_modules/")
		if !isInstalled && !isInner { // It is a folder that a link leads to. npm notes unsaved packages among its needs too.
			p = readNodeManifest(filepath.Join(n.Project, path))
		}
		required[name] = append(required[name], p.needs()...)
		if p.IsLink {
			required[name] = append(required[name], p.Resolved)
		}
		isWorkspace := p.IsLink && project.Workspaces != nil && filepath.IsLocal(p.Resolved)
		if isWorkspace || isInstalled && n.IsGiven(name) {
			wanted = append(wanted, name)
		}
		if isInstalled && !isInner && locked[path].Version != "" && !slices.Contains([]string{"", locked[path].Version, users[path].Version}, p.Version) {
			unsaved = append(unsaved, name)
		}
	}
	for i := 0; i < len(wanted); i++ {
		name := wanted[i]
		wanted = append(wanted, required[name]...)
		delete(required, name)
	}
	unsaved = slices.AppendSeq(unsaved, maps.Keys(required))
	slices.Sort(unsaved)
	return slices.DeleteFunc(slices.Compact(unsaved), func(name string) bool {
		// What lies behind a link may be the user's.
		folder := filepath.Dir(filepath.Join(n.Dir, name))
		return !filepath.IsLocal(name) || paths.Real(folder) != folder || !files.IsThere(filepath.Join(n.Dir, name))
	})
}
