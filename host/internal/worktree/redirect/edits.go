package redirect

// Telling an edit to an installed package from the work of a package manager.

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/internal/paths"
)

// nodePackage finds the folder of the innermost package in a path.
var nodePackage = pattern(`^.*/node_modules/(?:@[^/]+/)?[^/]+/`)

// HandEdits picks, among the files that were written in a node_modules or a Python environment, those whose package was not installed anew.
// They are all in folder, which has the name kind in the project.
func HandEdits(folder, kind string, written []string) []string {
	isNew := map[string]bool{}
	if kind == "node_modules" {
		packageOf := func(path string) string { return nodePackage().FindString("/node_modules" + path[len(folder):]) }
		for _, path := range written {
			if filepath.Base(path) == "package.json" {
				isNew[packageOf(path)] = true
			}
		}
		return slices.DeleteFunc(written, func(path string) bool {
			// pnpm keeps its own notes, and installs a package by making a link in its place.
			name, isLink := packageOf(path), strings.HasSuffix(packageOf(path+"/"), path[len(folder):]+"/")
			return isNew[name] || isLink || name == "/node_modules/.pnpm/"
		})
	}
	for _, path := range written {
		if filepath.Base(path) == "RECORD" {
			for _, module := range (Package{description: filepath.Dir(path)}).paths() {
				isNew[module] = true
			}
		}
	}
	return slices.DeleteFunc(written, func(path string) bool {
		isModule := strings.Contains(path[len(folder):], "/site-packages/") && filepath.Ext(path) == ".py"
		for ; isModule && paths.Inside(folder, path); path = filepath.Dir(path) {
			isModule = !isNew[path]
		}
		return !isModule
	})
}
