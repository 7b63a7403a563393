package settings

import (
	"slices"
	"strings"
)

// WithoutFlag returns the user's arguments without a flag that takes one value, by any of its names.
// A run option has to win over such a flag, and some CLIs fail when they get it twice.
func WithoutFlag(args []string, names ...string) []string {
	var kept []string
	for i := 0; i < len(args); i++ {
		if args[i] == "--" {
			return append(kept, args[i:]...)
		}
		name, _, hasValue := strings.Cut(args[i], "=")
		if !slices.Contains(names, name) {
			kept = append(kept, args[i])
		} else if !hasValue {
			i++
		}
	}
	return kept
}

// FlagValues returns what the user's arguments give such a flag.
func FlagValues(args []string, names ...string) []string {
	var values []string
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		name, value, hasValue := strings.Cut(args[i], "=")
		switch {
		case !slices.Contains(names, name):
		case hasValue:
			values = append(values, value)
		case i+1 < len(args):
			i++
			values = append(values, args[i])
		}
	}
	return values
}
