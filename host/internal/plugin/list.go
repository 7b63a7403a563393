package plugin

import (
	"context"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/pin"
	"github.com/apx-runtimes/apx/sdk"
)

// Listed is a plugin as `apx plugin list` shows it.
type Listed struct {
	ID      string `json:"id"`
	Version string `json:"version"`
	Path    string `json:"path"`
	Origin  string `json:"origin"`
	// Pin is pinned, unpinned, dev (a dev_plugin is in use) or refused (by a lock).
	Pin    string `json:"pin"`
	SHA256 string `json:"sha256"`
	// Shadowed has the paths of the copies that are not used, in the store too.
	Shadowed []string `json:"shadowed"`
	Aliases  []string `json:"aliases"`
	// Presets are the other runtimes that it offers.
	Presets           []string         `json:"presets"`
	CLI               string           `json:"binary"`
	Permissions       []sdk.Permission `json:"permissions"`
	DefaultPermission sdk.Permission   `json:"default_permission"`
	// Error says why it cannot be used, if it cannot.
	Error string `json:"error"`
}

// List describes every plugin. A broken one has an Error and hides no other.
func (c *Catalog) List(ctx context.Context) []Listed {
	return sideBySide(c.PluginIDs(), func(id string) Listed {
		listed := Listed{ID: id, Pin: pinRefused, Shadowed: []string{}, Aliases: []string{}, Presets: []string{}, Permissions: []sdk.Permission{}}
		binary, err := c.choose(id, c.settings.Runtimes[id].DevPlugin)
		if err == nil {
			r := c.runtime(id, binary)
			defer r.Close()
			err = r.Start(ctx)
			listed.describe(r)
		}
		if err != nil {
			listed.Error = err.Error()
		}
		c.addShadowed(&listed)
		return listed
	})
}

// pinRefused is the state of a plugin for which no binary could be chosen.
const pinRefused = "refused"

func (b Binary) pinState() string {
	switch {
	case b.Origin == originDev:
		return "dev"
	case b.Sum.Hex != "":
		return "pinned"
	}
	return "unpinned"
}

func (l *Listed) describe(r *Runtime) {
	l.Path, l.Origin, l.SHA256, l.Pin = r.Binary.Path, r.Binary.Origin, r.Binary.Sum.Hex, r.Binary.pinState()
	l.Version, l.CLI, l.DefaultPermission = r.Info.Version, r.Info.Binary, r.Info.DefaultPermission
	l.Aliases, l.Permissions = append(l.Aliases, r.Info.Aliases...), append(l.Permissions, r.Info.Permissions...)
	l.Presets = append(l.Presets, r.presets()...)
}

func (c *Catalog) addShadowed(l *Listed) {
	add := func(path string) {
		if !sameFile(path, l.Path) && !slices.ContainsFunc(l.Shadowed, func(other string) bool { return sameFile(path, other) }) {
			l.Shadowed = append(l.Shadowed, path)
		}
	}
	for binary := range c.copies(l.ID) {
		add(binary.Path)
	}
	for _, e := range c.store().entries(l.ID) {
		if e.Platform == pin.Here {
			add(e.Path)
		}
	}
}
