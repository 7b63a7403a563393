package redirect

// The Python packages that a run has installed for itself.

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/sdk"
)

// Package is an installed one.
type Package struct {
	// Name is as normalName gives it.
	Name string
	// description is its folder of metadata.
	description string
}

// Release is its name and version, with a dash between them.
func (p Package) Release() string {
	return strings.ToLower(strings.TrimSuffix(filepath.Base(p.description), ".dist-info"))
}

// Installed sorts the packages that a copy has besides the user's.
type Installed struct {
	// New ones have a name that neither the user nor the setup has installed.
	New []Package
	// Replacing ones stand in for another version of the user's or the setup's.
	Replacing []Package
	// Stale ones were built from files of the project that have been edited since.
	Stale []Package
	// Accepted ones are the setup's, or have the name of one of the user's.
	Accepted []Package
	users    []Package
	// releases has the user's and the setup's, by name.
	releases map[string][]string
}

// descriptions finds those of an environment's packages.
const descriptions = "lib/py*/site-packages/*.dist-info"

// installers come with a new environment.
var installers = []string{"pip", "setuptools", "wheel", "uv"}

func packagesIn(environments ...string) (found []Package) {
	for _, environment := range environments {
		for _, description := range sdk.FindFiles(environment, descriptions) {
			name, _, _ := strings.Cut(filepath.Base(description), "-")
			found = append(found, Package{Name: normalName(name), description: description})
		}
	}
	return found
}

// Places says where to look for packages, besides in the stand-in.
type Places struct {
	SearchPath string
	// Prefix is the folder of the copy whose environments count. IsGiven tells one of those that the run has not made.
	Prefix  string
	IsGiven func(environment string) bool
	// Layers have what a sandbox has written over the user's environments.
	Layers []string
	// Changed has the paths of the copy's change.
	Changed []string
}

// ActiveEnvironment returns the folder of the first Python on a PATH, if that is an environment's.
func (c Copy) ActiveEnvironment(searchPath string) (prefix string, found bool) {
	active, found := c.activeEnvironment(searchPath)
	return active.prefix, found
}

// Packages takes the releases that the setup has installed.
func (c Copy) Packages(places Places, setups []string) (i Installed) {
	environmentsIn := func(root string) []string { return sdk.FindFiles(filepath.Join(root, places.Prefix), "*env*") }
	var found []Package
	isRunsOwn := map[Package]bool{}
	for _, environment := range slices.Concat(sdk.FindFiles(c.Data, "venv-*"), environmentsIn(c.Dir), places.Layers) {
		packages := packagesIn(environment)
		isOwn := len(packages) > 0 && paths.Inside(c.Dir, environment) && !places.IsGiven(environment)
		for _, p := range packages {
			// One behind a link is none of the run's, and a layer marks a deleted one with a file.
			if paths.Real(p.description) == p.description && files.IsThere(filepath.Join(p.description, "METADATA")) {
				found, isRunsOwn[p] = append(found, p), isOwn
			}
		}
	}
	if len(found) == 0 {
		return i
	}
	active, _ := c.ActiveEnvironment(places.SearchPath) // Without one, it is empty or the system's.
	i.users = packagesIn(append(environmentsIn(c.Checkout), active)...)
	i.releases = map[string][]string{}
	for _, p := range i.users {
		i.releases[p.Name] = append(i.releases[p.Name], p.Release())
	}
	for _, release := range setups {
		name, _, _ := strings.Cut(release, "-")
		i.releases[normalName(name)] = append(i.releases[normalName(name)], release)
	}
	for _, p := range found {
		switch known := i.releases[p.Name]; {
		case c.isStale(p, i.users, places.Changed):
			i.Stale = append(i.Stale, p)
		case slices.Contains(known, p.Release()) || len(known) > 0 && isRunsOwn[p] || slices.Contains(installers, p.Name):
			i.Accepted = append(i.Accepted, p)
		case len(known) > 0:
			i.Replacing = append(i.Replacing, p)
		default:
			i.New = append(i.New, p)
		}
	}
	return i
}

// isStale takes any build of a package that the user has as an editable install for one of the same folder.
func (c Copy) isStale(p Package, users []Package, changed []string) bool {
	own := p.origin()
	if own.URL == "" || own.isEditable() {
		return false
	}
	if i := slices.IndexFunc(users, func(user Package) bool { return user.Name == p.Name }); i >= 0 && own.Folder == nil {
		own = users[i].origin()
	}
	built, err := os.Stat(filepath.Join(p.description, "METADATA"))
	folder := own.folder()
	if err != nil || folder == "" {
		return false
	}
	if inCopy, isMoved := c.move(folder); isMoved { // A sandbox has the copy at the checkout's path.
		folder = inCopy
	}
	return slices.ContainsFunc(changed, func(path string) bool {
		if !paths.Inside(folder, path) {
			return false
		}
		info, err := os.Lstat(path)
		return err != nil || !info.ModTime().Before(built.ModTime())
	})
}

// PathsOf returns the files and folders of a package. They include the marks by which a layer hides the user's version of it.
func (i Installed) PathsOf(p Package) []string {
	all := p.paths()
	for _, user := range i.users {
		if user.Name != p.Name {
			continue
		}
		for _, path := range user.paths() {
			if mark := filepath.Dir(p.description) + strings.TrimPrefix(path, filepath.Dir(user.description)); files.IsThere(mark) && !slices.Contains(all, mark) {
				all = append(all, mark)
			}
		}
	}
	// What lies behind a link may be the user's.
	return slices.DeleteFunc(all, func(path string) bool { return paths.Real(filepath.Dir(path)) != filepath.Dir(path) })
}

// paths returns its description and its modules. It goes into a folder with no __init__.py, which several packages may share.
func (p Package) paths() []string {
	text, _ := files.Read(filepath.Join(p.description, "RECORD")) // Without it, no module is known.
	var modules []string
	for line := range strings.Lines(string(text)) {
		file, _, _ := strings.Cut(line, ",")
		if module := strings.TrimSuffix(file, "/__init__.py"); filepath.IsLocal(module) && !strings.Contains(file, "__pycache__/") {
			modules = append(modules, filepath.Join(filepath.Dir(p.description), module))
		}
	}
	// With a slash at its end, a folder sorts just before all that it holds.
	modules = append(modules, p.description)
	slices.SortFunc(modules, func(a, b string) int { return strings.Compare(a+"/", b+"/") })
	var outermost []string
	for _, module := range modules {
		if len(outermost) == 0 || !paths.Inside(outermost[len(outermost)-1], module) {
			outermost = append(outermost, module)
		}
	}
	return outermost
}
