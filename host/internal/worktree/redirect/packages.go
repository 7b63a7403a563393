package redirect

// The Python packages that a run has installed for itself.

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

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

// Installed are the packages that a run has added, and those that the user's environments have.
type Installed struct{ Added, users []Package }

// descriptions finds those of an environment's packages.
const descriptions = "lib/py*/site-packages/*.dist-info"

// installers come with a new environment.
var installers = []string{"pip", "setuptools", "wheel", "uv"}

// normalName gives one spelling to the names that Python takes for the same.
func normalName(name string) string {
	return strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(name))
}

func packagesIn(environments []string) (found []Package) {
	for _, environment := range environments {
		for _, description := range sdk.FindFiles(environment, descriptions) {
			name, _, _ := strings.Cut(filepath.Base(description), "-")
			found = append(found, Package{Name: normalName(name), description: description})
		}
	}
	return found
}

// Packages looks in the stand-in, in the environments of the folder at prefix, and in any others that it is given.
func (c Copy) Packages(searchPath, prefix string, others []string) (i Installed) {
	environmentsIn := func(root string) []string { return sdk.FindFiles(filepath.Join(root, prefix), "*env*") }
	if i.Added = packagesIn(slices.Concat(sdk.FindFiles(c.Data, "venv-*"), environmentsIn(c.Dir), others)); len(i.Added) == 0 {
		return i
	}
	active, _ := c.activeEnvironment(searchPath) // Without one, it has no prefix or is the system's.
	i.users = packagesIn(append(environmentsIn(c.Checkout), active.prefix))
	known := append(namesOf(i.users), installers...)
	// One behind a link is none of the run's.
	i.Added = slices.DeleteFunc(i.Added, func(p Package) bool {
		return slices.Contains(known, p.Name) || paths.Real(p.description) != p.description
	})
	return i
}

func namesOf(packages []Package) (names []string) {
	for _, p := range packages {
		names = append(names, p.Name)
	}
	return names
}

// Without returns the added packages that are not wanted, nor required by one that is, or by one of the user's.
func (i Installed) Without(wanted Wanted) []Package {
	wanted = maps.Clone(wanted)
	for _, p := range i.users {
		wanted.add(p.Name, false)
	}
	// followed has the packages whose requirements have been added, each with true if that included those of its extras.
	followed := map[Package]bool{}
	for isGrowing := true; isGrowing; {
		isGrowing = false
		for _, p := range slices.Concat(i.Added, i.users) {
			withExtras, isWanted := wanted[p.Name]
			if hadExtras, isFollowed := followed[p]; isWanted && (!isFollowed || withExtras != hadExtras) {
				followed[p], isGrowing = withExtras, true
				p.addRequirements(wanted, withExtras)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(i.Added), func(p Package) bool { _, isWanted := wanted[p.Name]; return isWanted })
}

func (p Package) addRequirements(wanted Wanted, withExtras bool) {
	text, _ := files.Read(filepath.Join(p.description, "METADATA")) // Without it, the package requires nothing.
	for line := range strings.Lines(string(text)) {
		if line, found := strings.CutPrefix(line, "Requires-Dist: "); found {
			if requirement, condition, _ := strings.Cut(line, ";"); withExtras || !strings.Contains(condition, "extra") {
				wanted.AddFrom(requirement)
			}
		}
	}
}

// Paths returns its description and its modules. It goes into a folder with no __init__.py, which several packages may share.
func (p Package) Paths() []string {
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

// Wanted has the names of packages, each with true if it is wanted with extras.
type Wanted map[string]bool

func (w Wanted) add(name string, withExtras bool) { w[name] = w[name] || withExtras }

var (
	word  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`([[:alnum:]](?:[\w.-]*[[:alnum:]])?)( ?\[)?`) })
	prose = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)(^|\s)#.*|^\s*(description|keywords|summary)\s*[=:].*`)
	})
)

// AddFrom takes each word of a text for a name, except in a comment or a description.
func (w Wanted) AddFrom(text string) {
	for line := range strings.Lines(prose().ReplaceAllString(text, "")) {
		for _, match := range word().FindAllStringSubmatch(line, -1) {
			w.add(normalName(match[1]), match[2] != "" || strings.Contains(line, "extras")) // The latter is Poetry's way.
		}
	}
}
