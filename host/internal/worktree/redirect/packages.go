package redirect

// The Python packages that a run has installed for itself.

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/sdk"
)

// Package is an installed one.
type Package struct {
	// Name is as NormalName gives it. Paths are its description and its modules.
	Name  string
	Paths []string
	// ExtraOf names the user's own packages that may have brought it, for an extra.
	ExtraOf []string
}

// descriptions finds those of an environment's packages.
const descriptions = "lib/py*/site-packages/*.dist-info"

// installers come with a new environment.
var installers = []string{"pip", "setuptools", "wheel", "uv"}

// NormalName gives one spelling to the names that Python takes for the same.
func NormalName(name string) string {
	return strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(name))
}

func nameOf(description string) string {
	name, _, _ := strings.Cut(filepath.Base(description), "-")
	return NormalName(name)
}

// AddedPackages returns those that the user's environments lack, and that no other package has brought.
// It looks in the stand-in, in the environments of the folder at prefix, and in any others that it is given.
func (c Copy) AddedPackages(searchPath, prefix string, others []string) (added []Package) {
	environmentsIn := func(root string) []string { return sdk.FindFiles(filepath.Join(root, prefix), "*env*") }
	var installed []string
	for _, environment := range slices.Concat(sdk.FindFiles(c.Data, "venv-*"), environmentsIn(c.Dir), others) {
		installed = append(installed, sdk.FindFiles(environment, descriptions)...)
	}
	if len(installed) == 0 {
		return nil
	}
	known, extraOf := slices.Clone(installers), map[string][]string{}
	var users []string
	active, _ := c.activeEnvironment(searchPath) // Without one, it has no prefix or is the system's.
	for _, environment := range append(environmentsIn(c.Checkout), active.prefix) {
		for _, description := range sdk.FindFiles(environment, descriptions) {
			known, users = append(known, nameOf(description)), append(users, description)
		}
	}
	// One behind a link is none of the run's.
	installed = slices.DeleteFunc(installed, func(description string) bool {
		return slices.Contains(known, nameOf(description)) || paths.Real(description) != description
	})
	if len(installed) == 0 {
		return nil
	}
	for _, description := range users {
		for _, name := range requirementsOf(description) {
			extraOf[name] = append(extraOf[name], nameOf(description))
		}
	}
	for _, description := range installed {
		known = append(known, requirementsOf(description)...)
	}
	for _, description := range installed {
		if name := nameOf(description); !slices.Contains(known, name) {
			added = append(added, Package{Name: name, Paths: append(modulesOf(description), description), ExtraOf: extraOf[name]})
		}
	}
	return added
}

// requirementsOf leaves out the package itself, which one of its extras may name.
func requirementsOf(description string) (names []string) {
	text, _ := files.Read(filepath.Join(description, "METADATA")) // Without it, the package requires nothing.
	for line := range strings.Lines(string(text)) {
		requirement, found := strings.CutPrefix(line, "Requires-Dist: ")
		if end := strings.IndexAny(requirement, " ;[(<>=!~@\r\n"); found && end > 0 && NormalName(requirement[:end]) != nameOf(description) {
			names = append(names, NormalName(requirement[:end]))
		}
	}
	return names
}

// modulesOf leaves out a folder with no __init__.py, which several packages may share.
func modulesOf(description string) (modules []string) {
	text, _ := files.Read(filepath.Join(description, "RECORD")) // Without it, none is known.
	for line := range strings.Lines(string(text)) {
		file, _, _ := strings.Cut(line, ",")
		top, rest, _ := strings.Cut(file, "/")
		if top != "" && !strings.HasPrefix(top, ".") && (rest == "" || rest == "__init__.py") {
			modules = append(modules, filepath.Join(filepath.Dir(description), top))
		}
	}
	return modules
}
