package plugin

// A pin covers the aliases and presets of its plugin, so an unpinned plugin cannot take one of those names.

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/pin"
)

// otherNames are those that a plugin answers to beside its id.
type otherNames struct{ Presets, Aliases []string }

func (r *Runtime) otherNames() otherNames {
	names := otherNames{Aliases: r.Info.Aliases}
	for _, preset := range r.Info.Presets {
		names.Presets = append(names.Presets, preset.ID)
	}
	return names
}

func (n otherNames) has(name string) bool {
	return slices.Contains(n.Presets, name) || slices.Contains(n.Aliases, name)
}

// isChosen tells whether the user has settled on a plugin of this id, by a pin or as its author.
func (c *Catalog) isChosen(id string) bool {
	return c.isPinned(id) || slices.Contains(c.overridden(), id)
}

// pinnedOffer returns the pinned plugin that has a name as a preset or an alias, if one has.
func (c *Catalog) pinnedOffer(ctx context.Context, name string) (offer, bool) {
	ids := c.locks.IDs()
	for i, names := range sideBySide(ids, func(id string) otherNames { return c.namesOfPinned(ctx, id) }) {
		if slices.Contains(names.Presets, name) {
			return offer{plugin: ids[i], preset: name}, true
		}
		if names.has(name) {
			return offer{plugin: ids[i]}, true
		}
	}
	return offer{}, false
}

// namesOfPinned remembers them by the binary's checksum, so that a run of another plugin need not start or read this one.
// Once they are known, they stay its own even if it is altered or deleted.
func (c *Catalog) namesOfPinned(ctx context.Context, id string) (names otherNames) {
	pathFor := func(sum pin.Sum) string { return c.home.Path("cache", "names-"+sum.Hex+".json") }
	for _, release := range c.locks.Approved(id) {
		if files.ReadJSON(pathFor(release.SHA256[pin.Here]), &names) == nil {
			return names
		}
	}
	binary, err := c.choose(id, "")
	if err != nil {
		return otherNames{}
	}
	r := c.runtime(id, binary)
	defer r.Close()
	if r.Start(ctx) != nil {
		return otherNames{}
	}
	if path := pathFor(binary.Sum); os.MkdirAll(filepath.Dir(path), files.PrivateDir) == nil {
		_ = files.SwapJSON(path, r.otherNames()) // Without it the next call only takes longer.
	}
	return r.otherNames()
}
