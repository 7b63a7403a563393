package taskfile

import (
	"slices"
	"strings"
)

// blankFrontMatter empties the lines of a header, so that the others keep their numbers. It refuses a key of tasks there, which
// would seem to hold and have no effect.
func blankFrontMatter(text string, keys Keys, tasks *collector) string {
	start := len(text) - len(strings.TrimLeft(text, "\n"))
	fence, rest, _ := strings.Cut(text[start:], "\n")
	separator := map[string]string{"---": ":", "+++": "="}[strings.TrimSpace(fence)]
	if separator == "" {
		return text
	}
	number, begun := start+1, false
	var settings []int
	for rest != "" {
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		line = strings.TrimRight(line, " \t")
		number++
		key, _, isKey := strings.Cut(line, separator)
		switch {
		case line == strings.TrimSpace(fence) || line == "...":
			for _, setting := range settings {
				tasks.refuse(setting, "front matter sets nothing for the tasks; pass this as a flag, or write the tasks in YAML")
			}
			return strings.Repeat("\n", number) + rest
		case line == "" || line[0] == '#':
			continue
		case !begun && (!isKey || strings.ContainsAny(line[:1], "-*+0123456789")):
			return text // The first line was a rule.
		case isKey && line[0] != ' ' && keys[normalKey(key)] != nil && !slices.Contains([]string{"name", "project", "label", "labels"}, normalKey(key)):
			settings = append(settings, number)
		}
		begun = true
	}
	if begun {
		tasks.refuse(start+1, "this front matter is never closed; add a line of %s after its last key", strings.TrimSpace(fence))
	}
	return text
}
