// Package plugin finds runtime plugins, holds them to their pins, and keeps them answering.
package plugin

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/internal/probe"
)

const filePrefix = "apx-runtime-"

// Binary is one copy of a plugin.
type Binary struct {
	ID   string `json:"id"`
	Path string `json:"path"`
	// Origin is where discovery found it: APX_PLUGIN_PATH, installed, bundled or PATH.
	Origin string `json:"origin"`
}

type place struct{ dir, origin string }

func (c *Catalog) places() []place {
	var places []place
	for _, dir := range filepath.SplitList(os.Getenv("APX_PLUGIN_PATH")) {
		if dir = home.Expand(dir); filepath.IsAbs(dir) {
			places = append(places, place{dir, "APX_PLUGIN_PATH"})
		}
	}
	places = append(places, place{c.home.Path("plugins"), "installed"})
	if self, err := Self(); err == nil {
		places = append(places, place{filepath.Dir(self), "bundled"})
	}
	for _, dir := range probe.Folders(os.Getenv("PATH")) {
		places = append(places, place{dir, "PATH"})
	}
	return places
}

// Self is the real path of the running apx.
func Self() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// copies returns every distinct copy of a plugin, in the order of discovery.
func (c *Catalog) copies(id string) []Binary {
	var found []Binary
	for _, place := range c.places() {
		path := filepath.Join(place.dir, filePrefix+id)
		if !probe.Executable(path) {
			continue
		}
		path, err := filepath.EvalSymlinks(path)
		if err == nil && !slices.ContainsFunc(found, func(b Binary) bool { return b.Path == path }) {
			found = append(found, Binary{ID: id, Path: path, Origin: place.origin})
		}
	}
	return found
}

// PluginIDs lists the plugins on this machine in order, without starting any.
func (c *Catalog) PluginIDs() []string {
	var ids []string
	for _, place := range c.places() {
		entries, _ := os.ReadDir(place.dir)
		for _, entry := range entries {
			if id, ok := strings.CutPrefix(entry.Name(), filePrefix); ok && home.IsName(id) && probe.Executable(filepath.Join(place.dir, entry.Name())) {
				ids = append(ids, id)
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// RuntimeNames is PluginIDs with the user's variants.
func (c *Catalog) RuntimeNames() []string {
	names := c.PluginIDs()
	for name, settings := range c.settings.Runtimes {
		if settings.Plugin != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
