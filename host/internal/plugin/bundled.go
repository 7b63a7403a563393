package plugin

import (
	"context"
	"debug/buildinfo"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
)

// isSpare tells whether a binary has come with this apx, and is not in use under any of the names. It is as safe to start as apx is.
func (c *Catalog) isSpare(ctx context.Context, binary Binary, used []string) bool {
	if binary.Origin != originBundled || slices.Contains(used, binary.ID) || !isOfThisBuild(binary.Path) {
		return false
	}
	if _, err := c.choose(binary.ID, ""); err != nil || len(used) == 0 { // A lock may keep it from ever running.
		return true
	}
	r := c.runtime(binary.ID, binary)
	defer r.Close()
	return r.Start(ctx) == nil && !slices.ContainsFunc(used, r.otherNames().has)
}

// isOfThisBuild tells apx's own plugins from others that have been put in its folder, as `go install` does.
func isOfThisBuild(path string) bool {
	own, known := debug.ReadBuildInfo()
	other, err := buildinfo.ReadFile(path)
	return known && err == nil && other.Main.Path == own.Main.Path && other.Main.Version == own.Main.Version
}

// namesInUse returns the runtimes that the user's settings name, and those in more lists with commas.
func (c *Catalog) namesInUse(lists []string) []string {
	lists = slices.AppendSeq(append(slices.Clip(lists), c.settings.DefaultRuntime), maps.Keys(c.settings.Runtimes))
	for _, settings := range c.settings.Runtimes {
		lists = append(lists, settings.Plugin)
	}
	return strings.Fields(strings.ToLower(strings.ReplaceAll(strings.Join(lists, " "), ",", " ")))
}
