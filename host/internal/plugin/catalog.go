package plugin

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/internal/pluginclient"
)

const defaultDeadline = 15 * time.Second

// Catalog is the runtimes that one user has.
type Catalog struct {
	home     home.Home
	settings home.Settings
	options  pluginclient.Options
}

// Load reads the user's settings. It starts no plugin.
func Load(h home.Home, logger hclog.Logger) (*Catalog, error) {
	settings, err := h.Settings()
	if err != nil {
		return nil, err
	}
	deadline := home.Duration{Duration: defaultDeadline}
	if typed := os.Getenv("APX_PLUGIN_TIMEOUT"); typed != "" {
		if err := deadline.UnmarshalText([]byte(typed)); err != nil {
			return nil, fault.Usage.Errorf("APX_PLUGIN_TIMEOUT: %v", err)
		}
	}
	return &Catalog{home: h, settings: settings, options: pluginclient.Options{Logger: logger, Deadline: deadline.Duration, Env: []string{process.Spare}}}, nil
}

// Resolve returns the runtime that a plugin's id, one of its aliases or a variant names.
// Its plugin starts with the first call.
func (c *Catalog) Resolve(ctx context.Context, name string) (*Runtime, error) {
	name = strings.ToLower(strings.TrimSpace(name))
	variant := c.settings.Runtimes[name]
	id := cmp.Or(variant.Plugin, name)
	var copies []Binary
	if home.IsName(id) {
		if copies = c.copies(id); len(copies) == 0 {
			copies = c.byAlias(ctx, id)
		}
	}
	if len(copies) == 0 {
		if variant.Plugin != "" {
			return nil, fault.Missing.Errorf("%s: [runtime.%s] names the plugin %q, which is not installed (plugins: %s)",
				c.home.SettingsPath(), name, id, fault.Choices(c.PluginIDs()))
		}
		return nil, fault.Missing.Errorf("no runtime %q (runtimes: %s); to add one, put its plugin, %sID, beside apx", name, fault.Choices(c.RuntimeNames()), filePrefix)
	}
	r := c.runtime(copies[0])
	if variant.Plugin != "" {
		r.Name, r.Settings = name, overlay(r.Settings, variant)
	}
	return r, nil
}

func (c *Catalog) runtime(binary Binary) *Runtime {
	return &Runtime{Name: binary.ID, Binary: binary, Settings: c.settings.Runtimes[binary.ID], catalog: c}
}

// byAlias asks every plugin, which only a name that is no plugin's id has to pay for.
func (c *Catalog) byAlias(ctx context.Context, alias string) []Binary {
	for _, listed := range c.List(ctx) {
		if slices.Contains(listed.Aliases, alias) {
			return c.copies(listed.ID)
		}
	}
	return nil
}

// overlay gives a variant what it does not set from its plugin's own table.
func overlay(base, variant home.RuntimeSettings) home.RuntimeSettings {
	env := map[string]home.Variable{}
	maps.Copy(env, base.Env)
	maps.Copy(env, variant.Env)
	variant.Env = env
	variant.Binary = cmp.Or(variant.Binary, base.Binary)
	variant.Permission = cmp.Or(variant.Permission, base.Permission)
	variant.Timeout = cmp.Or(variant.Timeout, base.Timeout)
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
