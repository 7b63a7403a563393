package redirect

// Node's workspaces, whose packages are links in node_modules.

import (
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
