package redirect

// What is in node_modules: the links of workspaces, and packages that nothing declares.

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/sdk"
)

// PackageOfCheckout returns the name of a package that Node would load from the checkout's own sources for a program in one of some folders, or "".
// That happens when the copy only links to the checkout's node_modules, or lies inside the checkout. No variable can change it.
func (c Copy) PackageOfCheckout(folders []string) string {
	seen := map[string]bool{}
	for _, dir := range folders {
		hidden := map[string]bool{}
		for ; dir != filepath.Dir(dir) && !seen[dir]; dir = filepath.Dir(dir) {
			seen[dir] = true
			modules := filepath.Join(dir, "node_modules")
			for _, path := range slices.Concat(sdk.FindFiles(modules, "[^.@]*"), sdk.FindFiles(modules, "@*/*")) {
				name := strings.TrimPrefix(path, modules+"/")
				if !hidden[name] && c.leadsToSources(path) {
					return name
				}
				hidden[name] = true
			}
		}
	}
	return ""
}

func (c Copy) leadsToSources(path string) bool {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != os.ModeSymlink {
		return false
	}
	target := paths.Real(path)
	inCopy, isMoved := c.move(target)
	return isMoved && !strings.Contains(target, "/node_modules/") && files.IsThere(inCopy)
}

// needs is what a package.json, or npm's note of a package, says of other packages.
type needs struct {
	Dependencies, DevDependencies, OptionalDependencies, PeerDependencies map[string]any
	IsLink                                                                bool `json:"link"`
}

func (n needs) names() (names []string) {
	for _, kind := range []map[string]any{n.Dependencies, n.DevDependencies, n.OptionalDependencies, n.PeerDependencies} {
		names = slices.AppendSeq(names, maps.Keys(kind))
	}
	return names
}

// Unsaved returns the packages that npm has put in a node_modules, and that neither a package.json nor a given package leads to.
// Only npm is asked, since `npm install --no-save` has no like in pnpm or Yarn.
func Unsaved(modules, manifest string, isGiven func(name string) bool) (unsaved []string) {
	var notes struct{ Packages map[string]needs }
	var project needs
	if files.ReadJSON(filepath.Join(modules, ".package-lock.json"), &notes) != nil {
		return nil
	}
	_ = files.ReadJSON(manifest, &project) // Without it, nothing is declared.
	wanted, required := project.names(), map[string][]string{}
	for path, p := range notes.Packages {
		// What a package holds inside it goes with it.
		name, isInstalled := strings.CutPrefix(path, "node_modules/")
		name, _, _ = strings.Cut(name, "/node_modules/")
		required[name] = append(required[name], p.names()...)
		if !isInstalled || p.IsLink || isGiven(name) {
			wanted = append(wanted, name)
		}
	}
	for i := 0; i < len(wanted); i++ {
		name := wanted[i]
		wanted = append(wanted, required[name]...)
		delete(required, name)
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(required)), func(name string) bool { return !filepath.IsLocal(name) })
}
