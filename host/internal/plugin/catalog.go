package plugin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/pin"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/internal/pluginclient"
)

const defaultDeadline = 15 * time.Second

// Catalog is the runtimes that one user has.
type Catalog struct {
	// Until is what each of its runtimes starts with; see Runtime.
	Until time.Time

	home     home.Home
	settings home.Settings
	locks    pin.Set
	options  pluginclient.Options
}

// Load reads the user's settings and the locks that bind in the given projects, whose roots may be empty. It starts no plugin.
func Load(h home.Home, logger hclog.Logger, projectRoots ...string) (*Catalog, error) {
	settings, err := h.Settings()
	if err != nil {
		return nil, err
	}
	locks, err := pin.Load(h, projectRoots...)
	if err != nil {
		return nil, err
	}
	deadline := home.Duration{Duration: defaultDeadline}
	if typed := os.Getenv("APX_PLUGIN_TIMEOUT"); typed != "" {
		if err := deadline.UnmarshalText([]byte(typed)); err != nil {
			return nil, fault.Usage.Errorf("APX_PLUGIN_TIMEOUT: %w", err)
		}
	}
	return &Catalog{home: h, settings: settings, locks: locks, options: pluginclient.Options{Logger: logger, Deadline: deadline.Duration, Env: []string{process.Spare}}}, nil
}

// Resolve returns the runtime that a plugin's id, one of its aliases or presets, or a variant names.
// Its plugin starts with the first call.
func (c *Catalog) Resolve(ctx context.Context, name string) (*Runtime, error) {
	name = strings.ToLower(strings.TrimSpace(name))
	variant := c.settings.Runtimes[name].Plugin
	found, err := c.lookUp(ctx, cmp.Or(variant, name))
	if err != nil && variant != "" {
		return nil, fault.Missing.Errorf("%s: [runtime.%s] names a plugin that is missing: %w", c.home.SettingsPath(), name, err)
	}
	if err != nil {
		return nil, err
	}
	if variant == "" {
		name = found.base()
	}
	return c.runtimeOf(name, found)
}

// offer is a plugin's own runtime, or one of its presets.
type offer struct{ plugin, preset string }

func (o offer) base() string { return cmp.Or(o.preset, o.plugin) }

func (c *Catalog) runtimeOf(name string, o offer) (*Runtime, error) {
	settings := c.settingsOf(name, o.base())
	// Of the plugin's own table, which is about another CLI, a preset takes only this.
	settings.DevPlugin = cmp.Or(settings.DevPlugin, c.settings.Runtimes[o.plugin].DevPlugin)
	binary, err := c.choose(o.plugin, settings.DevPlugin)
	if err != nil {
		return nil, err
	}
	r := c.runtime(name, binary)
	r.Settings = settings
	r.preset = o.preset
	return r, nil
}

func (c *Catalog) runtime(name string, binary Binary) *Runtime {
	return &Runtime{Name: name, Binary: binary, Settings: c.settingsOf(name, binary.ID), Until: c.Until, catalog: c, checked: true}
}

func (c *Catalog) settingsOf(name, base string) home.RuntimeSettings {
	return overlay(c.settings.Runtimes[base], c.settings.Runtimes[name])
}

// lookUp asks every plugin, which only a name that is no plugin's id has to pay for.
func (c *Catalog) lookUp(ctx context.Context, name string) (offer, error) {
	if !c.isChosen(name) {
		if pinned, found := c.pinnedOffer(ctx, name); found {
			return pinned, nil
		}
	}
	if c.knows(name) {
		return offer{plugin: name}, nil
	}
	var silent []string
	plugins := c.List(ctx)
	if id := offering(plugins, name); id != "" {
		return offer{plugin: id, preset: name}, nil
	}
	for _, listed := range plugins {
		if slices.Contains(listed.Aliases, name) {
			return offer{plugin: listed.ID}, nil
		}
		if listed.Error != "" {
			silent = append(silent, listed.ID)
		}
	}
	next := "to add one, run `apx plugin install`"
	if len(silent) > 0 {
		next = "it may be an alias or a runtime of " + fault.Choices(silent) + ", which cannot be asked; `apx plugin list` says why"
	}
	return offer{}, fault.Missing.Errorf("no runtime %q (runtimes: %s); %s", name, fault.Choices(c.namesWith(plugins)), next)
}

// offering returns the id of the first plugin that has a preset, or "".
func offering(plugins []Listed, preset string) string {
	for _, listed := range plugins {
		if slices.Contains(listed.Presets, preset) {
			return listed.ID
		}
	}
	return ""
}

func (c *Catalog) isPinned(id string) bool { return len(c.locks.Naming(id)) > 0 }

// AllNames is RuntimeNames with the presets, for which it starts every plugin.
func (c *Catalog) AllNames(ctx context.Context) []string { return c.namesWith(c.List(ctx)) }

func (c *Catalog) namesWith(plugins []Listed) []string {
	names := c.RuntimeNames()
	for _, listed := range plugins {
		names = append(names, listed.Presets...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// CheckPin tells why a plugin that is pinned cannot be run, if it cannot.
func (c *Catalog) CheckPin(id string) error {
	if !c.isPinned(id) {
		return nil
	}
	_, err := c.choose(id, "")
	return err
}

// WhyUnused explains why a binary that was just installed is not the one that would run, if it is not.
func (c *Catalog) WhyUnused(installed Change) string {
	binary, err := c.choose(installed.ID, c.settings.Runtimes[installed.ID].DevPlugin)
	switch {
	case err == nil && sameFile(binary.Path, installed.Path):
		return ""
	case c.isPinned(installed.ID):
		return fmt.Sprintf("%s is pinned to another binary; to use this one, run `apx plugin pin %[1]s@%s`", installed.ID, installed.Version)
	case err != nil:
		return err.Error()
	}
	return fmt.Sprintf("%s comes first (%s), so that is the one that runs", binary.Path, binary.Origin)
}

// overlay gives a variant what it does not set from its plugin's own table.
func overlay(base, variant home.RuntimeSettings) home.RuntimeSettings {
	env := map[string]home.Variable{}
	maps.Copy(env, base.Env)
	maps.Copy(env, variant.Env)
	variant.Env = env
	variant.DevPlugin = cmp.Or(variant.DevPlugin, base.DevPlugin)
	variant.Binary = cmp.Or(variant.Binary, base.Binary)
	variant.Permission = cmp.Or(variant.Permission, base.Permission)
	variant.Model = cmp.Or(variant.Model, base.Model)
	variant.Timeout = cmp.Or(variant.Timeout, base.Timeout)
	variant.SandboxSettings = variant.Over(base.SandboxSettings)
	if variant.Args == nil {
		variant.Args = base.Args
	}
	return variant
}

// sideBySide applies f to every item at once, and keeps their order.
func sideBySide[In, Out any](items []In, f func(In) Out) []Out {
	results := make([]Out, len(items))
	var group sync.WaitGroup
	for i, item := range items {
		group.Go(func() { results[i] = f(item) })
	}
	group.Wait()
	return results
}
