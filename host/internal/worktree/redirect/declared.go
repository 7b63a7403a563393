package redirect

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// Which of the Python packages that a run has installed are as the project declares.

// Undeclared returns the new packages that are not wanted, nor required by one that counts.
func (i Installed) Undeclared(wanted Wanted) []Package {
	wanted = maps.Clone(wanted)
	for _, p := range slices.Concat(i.Accepted, i.Replacing, i.Stale) {
		wanted.add(p.Name)
	}
	// followed has the packages whose requirements have been added, each with the number of extras that this included.
	followed := map[Package]int{}
	own := slices.Concat(i.New, i.Accepted, i.Replacing, i.Stale)
	for isGrowing := true; isGrowing; {
		isGrowing = false
		for n, p := range slices.Concat(own, i.users) {
			// The user has all that their packages need, unless those are now wanted with an extra.
			extras, isWhole := wanted[p.Name], n < len(own)
			if had, isFollowed := followed[p]; wanted.has(p.Name) && (isWhole && !isFollowed || len(extras) > had) {
				followed[p], isGrowing = len(extras), true
				p.addRequirements(wanted, extras, isWhole)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(i.New), func(p Package) bool { return wanted.has(p.Name) })
}

// pin is an exact version, as a requirement or a lock file gives it.
var pin = pattern(`([\w.-]+)(?:\[[^\]\n]*\])?(?: *===? *|"\nversion = ")([\w.+!]+)`)

// AgainstPins returns the replacing packages for which a text pins the version that they replace, and not theirs.
func (i Installed) AgainstPins(text string) []Package {
	if len(i.Replacing) == 0 {
		return nil
	}
	pins := map[string]bool{}
	for _, match := range pin().FindAllStringSubmatch(text, -1) {
		pins[normalName(match[1]+"-"+match[2])] = true
	}
	isPinned := func(release string) bool { return pins[normalName(release)] }
	return slices.DeleteFunc(slices.Clone(i.Replacing), func(p Package) bool {
		return isPinned(p.Release()) || !slices.ContainsFunc(i.releases[p.Name], isPinned)
	})
}

var extraMarker = pattern(`extra *== *['"]([^'"]*)`)

func (p Package) addRequirements(wanted Wanted, extras []string, isWhole bool) {
	text, _ := files.Read(filepath.Join(p.description, "METADATA")) // Without it, the package requires nothing.
	for line := range strings.Lines(string(text)) {
		if line, found := strings.CutPrefix(line, "Requires-Dist: "); found {
			requirement, condition, _ := strings.Cut(line, ";")
			markers := extraMarker().FindAllStringSubmatch(condition, -1)
			if isWhole && len(markers) == 0 || slices.ContainsFunc(markers, func(m []string) bool { return slices.Contains(extras, normalName(m[1])) }) {
				wanted.AddFrom(requirement)
			}
		}
	}
}
