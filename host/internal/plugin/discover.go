// Package plugin finds runtime plugins, holds them to their pins, and keeps them answering.
package plugin

import (
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/install"
	"github.com/apx-runtimes/apx/host/internal/pin"
	"github.com/apx-runtimes/apx/internal/probe"
)

const filePrefix = "apx-runtime-"

// FileName is what a plugin's binary is called.
func FileName(id string) string { return filePrefix + id }

const (
	originInstalled = "installed"
	originBundled   = "bundled"
	originDev       = "dev_plugin"
)

// Binary is one copy of a plugin.
type Binary struct {
	ID   string
	Path string
	// Origin is where it was found: APX_PLUGIN_PATH, installed, bundled, PATH or dev_plugin.
	Origin string
	// Sum is set if it was chosen by a pin.
	Sum pin.Sum
}

type place struct{ dir, origin string }

func (c *Catalog) places() []place {
	var places []place
	for _, dir := range filepath.SplitList(os.Getenv("APX_PLUGIN_PATH")) {
		dir = home.Expand(dir)
		if filepath.IsAbs(dir) {
			places = append(places, place{dir, "APX_PLUGIN_PATH"})
		}
	}
	places = append(places, place{c.home.Path("plugins"), originInstalled})
	if self, err := install.Current(); err == nil {
		places = append(places, place{filepath.Dir(self.Path), originBundled})
	}
	for _, dir := range probe.Folders(os.Getenv("PATH")) {
		places = append(places, place{dir, "PATH"})
	}
	return places
}

// copies yields the copies of a plugin in the order of discovery. Links are resolved, so that a run keeps its version through an upgrade.
func (c *Catalog) copies(id string) iter.Seq[Binary] {
	return func(yield func(Binary) bool) {
		for _, place := range c.places() {
			if path := filepath.Join(place.dir, filePrefix+id); probe.Executable(path) {
				if path, err := filepath.EvalSymlinks(path); err == nil && !yield(Binary{ID: id, Path: path, Origin: place.origin}) {
					return
				}
			}
		}
	}
}

// knows tells whether id names a plugin that is installed, pinned or being developed.
func (c *Catalog) knows(id string) bool {
	if !home.IsName(id) {
		return false
	}
	_, isInstalled := c.firstCopy(id)
	return isInstalled || c.isChosen(id)
}

func sameFile(a, b string) bool {
	x, errX := os.Stat(a)
	y, errY := os.Stat(b)
	return errX == nil && errY == nil && os.SameFile(x, y)
}

// PluginIDs lists the plugins that are installed, pinned or being developed, in order, without starting any.
func (c *Catalog) PluginIDs() []string {
	ids := append(c.locks.IDs(), c.overridden()...)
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
