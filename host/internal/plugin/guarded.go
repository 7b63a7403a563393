package plugin

// The names in a repository that any installed plugin's CLI takes settings or code from.

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/internal/scratch"
	"github.com/apx-runtimes/apx/sdk"
)

// Catalog returns the one that the runtime is from.
func (r *Runtime) Catalog() *Catalog { return r.catalog }

// GuardedNames starts every plugin, but only the first time that just these are installed. With an error, it has the names of the others.
func (c *Catalog) GuardedNames(ctx context.Context) (names []string, err error) {
	ids := c.PluginIDs()
	cache := c.home.Path("cache", "guarded", c.fingerprint(ids)+".json")
	if files.ReadJSON(cache, &names) == nil {
		return names, nil
	}
	empty, err := scratch.Make("")
	if err != nil {
		return nil, err
	}
	defer empty.Remove()
	type answer struct {
		names []string
		err   error
	}
	for _, a := range sideBySide(ids, func(id string) (a answer) {
		a.names, a.err = c.guardedBy(ctx, offer{plugin: id}, empty.Path)
		return a
	}) {
		names, err = append(names, a.names...), errors.Join(err, a.err)
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if err == nil && os.MkdirAll(filepath.Dir(cache), files.PrivateDir) == nil {
		_ = files.SwapJSON(cache, names) // It only saves time.
	}
	return names, err
}

// fingerprint changes with any binary or lock that may decide which plugins run.
func (c *Catalog) fingerprint(ids []string) string {
	sum := sha256.New()
	add := func(path string) {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(sum, path, info.Size(), info.ModTime().UnixNano())
		}
	}
	for _, id := range ids {
		add(c.settings.Runtimes[id].DevPlugin)
		for binary := range c.copies(id) {
			add(binary.Path)
		}
		for _, entry := range c.store().entries(id) {
			add(entry.Path)
		}
		for _, lock := range c.locks.Naming(id) {
			add(lock.Path)
		}
	}
	return fmt.Sprintf("%.16x", sum.Sum(nil))
}

// guardedBy asks with an empty folder for a home, so that the plugin sees no secret, and its answer depends on nothing.
// One that the pins refuse is not started.
func (c *Catalog) guardedBy(ctx context.Context, o offer, empty string) (names []string, err error) {
	r, err := c.runtimeOf(o.base(), o)
	if err != nil {
		return nil, nil
	}
	defer r.Close()
	err = r.Call(ctx, func(client *pluginclient.Client) error {
		if !client.Info.Needs {
			return nil
		}
		setting := sdk.Context{Binary: client.Info.Binary, Env: map[string]string{"HOME": empty}, Dir: empty, RunDir: empty, SessionDir: empty, Sandboxed: true}
		needs, err := client.SandboxNeeds(ctx, setting, sdk.NeedsRequest{})
		names = needs.Guard
		return err
	})
	if err != nil || o.preset != "" {
		return names, err
	}
	for _, preset := range r.Info.Presets {
		more, presetErr := c.guardedBy(ctx, offer{plugin: o.plugin, preset: preset.ID}, empty)
		names, err = append(names, more...), errors.Join(err, presetErr)
	}
	return names, err
}
