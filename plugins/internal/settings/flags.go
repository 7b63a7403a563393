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
