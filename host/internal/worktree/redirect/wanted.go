package redirect

// The names of Python packages in a text, which may be any file that lists some.

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Wanted has the names of packages, each with the extras that it is wanted with.
type Wanted map[string][]string

func (w Wanted) add(name string, extras ...string) {
	known := w[name]
	for _, extra := range extras {
		if !slices.Contains(known, extra) {
			known = append(known, extra)
		}
	}
	w[name] = known
}

func (w Wanted) has(name string) bool {
	_, found := w[name]
	return found
}

func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

var (
	word  = pattern(`([[:alnum:]](?:[\w.-]*[[:alnum:]])?)(?: ?\[([\w., -]*)\])?`)
	prose = pattern(`(?m)(^|\s)#.*|^\s*(description|keywords|summary)\s*[=:].*`)
	// extrasKey is how Poetry and uv list those of the first package in a line.
	extrasKey = pattern(`extras? *= *\[`)
	// source is a wheel, an archive or a repository, which is named after its package.
	source = pattern(`^(.+?)(?:-\d.*\.(?:whl|tar\.gz|zip)|\.git)$`)
)

var separators = strings.NewReplacer("_", "-", ".", "-")

// normalName gives one spelling to the names that Python takes for the same.
func normalName(name string) string { return separators.Replace(strings.ToLower(name)) }

// AddFrom takes each word of a text for a name, except in a comment or a description.
func (w Wanted) AddFrom(text string) {
	for line := range strings.Lines(prose().ReplaceAllString(text, "")) {
		hasExtras, first := extrasKey().MatchString(line), ""
		for _, match := range word().FindAllStringSubmatch(line, -1) {
			name := normalName(source().ReplaceAllString(match[1], "$1"))
			w.add(name, strings.Fields(normalName(strings.ReplaceAll(match[2], ",", " ")))...)
			if first == "" && name != "name" {
				first = name
			} else if hasExtras && first != "" {
				w.add(first, name)
			}
		}
	}
}
