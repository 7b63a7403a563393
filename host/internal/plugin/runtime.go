package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/pin"
	"github.com/apx-runtimes/apx/host/internal/price"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/internal/probe"
	"github.com/apx-runtimes/apx/sdk"
)

// Runtime is a plugin with the user's settings for it. It serves one caller at a time.
type Runtime struct {
	// Name is the plugin's id, or the name of a preset or a variant.
	Name     string
	Binary   Binary
	Settings home.RuntimeSettings
	// Info is known once the plugin has started.
	Info pluginclient.Info
	// OnFailure, if set, is told each time that the plugin crashes or misses a deadline.
	OnFailure func(error)
	// Until, if set, is when the time of its run is up. A plugin that hangs is not waited for much longer.
	Until time.Time

	catalog *Catalog
	preset  string
	client  *pluginclient.Client
	// checked tells that a pinned binary's checksum was read a moment ago, in choosing it.
	checked bool
}

// BrokenError means that a plugin failed a call twice.
type BrokenError struct {
	Binary Binary
	Cause  error
}

func (e *BrokenError) Error() string {
	return fmt.Sprintf("the plugin %s is not working: %v", e.Binary.Path, e.Cause)
}

func (e *BrokenError) Unwrap() error { return e.Cause }

// BaseName is the plugin's id or the preset's name, also for a variant.
func (r *Runtime) BaseName() string { return cmp.Or(r.preset, r.Binary.ID) }

// Warnings are what a user must be told on every run.
func (r *Runtime) Warnings() (warnings []string) {
	c := r.catalog
	if r.Binary.Origin == originDev {
		return []string{fmt.Sprintf("the dev_plugin %s is in use, whatever the pins say; take it out of %s when you are done", r.Binary.Path, c.home.SettingsPath())}
	}
	for _, id := range c.locks.IDs() { // the id may be this plugin's, misspelt
		if r.Binary.Sum == (pin.Sum{}) && len(slices.Collect(c.copies(id))) == 0 && len(c.store().entries(id)) == 0 {
			warnings = append(warnings, fmt.Sprintf("%s runs unpinned, and %s pins %q, which is not installed; check its spelling, or run `apx plugin sync`", r.Binary.ID, c.locks.Naming(id)[0].Path, id))
		}
	}
	return warnings
}

// Start starts the plugin, so that Info is known.
func (r *Runtime) Start(ctx context.Context) error {
	return r.Call(ctx, func(*pluginclient.Client) error { return nil })
}

// Call passes a running plugin to call. If the plugin fails, a fresh one gets a second try, unless it has used up the run's time.
func (r *Runtime) Call(ctx context.Context, call func(*pluginclient.Client) error) error {
	var err error
	for range 2 {
		began := time.Now()
		if err = r.ensureStarted(ctx); err == nil {
			r.client.Until = r.Until
			err = call(r.client)
		}
		if refusal, refused := errors.AsType[pluginclient.Refusal](err); refused {
			return fault.Usage.Errorf("%s: %w", r.Name, refusal)
		}
		if err == nil || fault.KindOf(err) != fault.Other {
			return err
		}
		r.Close()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		r.catalog.options.Logger.Warn("plugin failed", "path", r.Binary.Path, "error", err)
		if r.OnFailure != nil {
			r.OnFailure(err)
		}
		if !r.Until.IsZero() && !time.Now().Before(r.Until) && time.Since(began) >= pluginclient.LeastPatience {
			break
		}
	}
	return &BrokenError{Binary: r.Binary, Cause: err}
}

func (r *Runtime) ensureStarted(ctx context.Context) error {
	if r.client != nil {
		return nil
	}
	if err := r.followUpgrade(); err != nil {
		return err
	}
	if r.Binary.Sum != (pin.Sum{}) && !r.checked {
		if err := altered(r.Binary.Path, r.Binary.Sum); err != nil {
			return err
		}
	}
	r.checked = false
	options := r.catalog.options
	options.Preset, options.Until = r.preset, r.Until
	client, err := pluginclient.Start(ctx, r.Binary.Path, options)
	if err != nil {
		return err
	}
	r.client = client
	r.Info = client.Info
	if client.PluginID != r.Binary.ID {
		return fmt.Errorf("it calls itself %q, so its file must be named %s%s", client.PluginID, filePrefix, client.PluginID)
	}
	for _, alias := range r.Info.Aliases {
		if r.catalog.CheckPin(alias) != nil {
			r.Close()
			return fault.Usage.Errorf("%s pins %q, which is only an alias; rename its tables to [[plugin.%s]]", r.catalog.locks.Naming(alias)[0].Path, alias, r.Info.ID)
		}
		if table, ok := r.catalog.settings.Runtimes[alias]; ok && table.Plugin == "" && !r.catalog.knows(alias) {
			r.Close()
			return fault.Usage.Errorf("%s: %q is only an alias; rename its table to [runtime.%s]", r.catalog.home.SettingsPath(), alias, r.Info.ID)
		}
	}
	return nil
}

// presets returns those of a started plugin that can be named: a variant of the same name comes first, and so does a plugin
// unless only this one is pinned.
func (r *Runtime) presets() []string {
	var names []string
	for _, preset := range r.Info.Presets {
		isTaken := r.catalog.isChosen(preset.ID) || r.catalog.knows(preset.ID) && !r.catalog.isPinned(r.Binary.ID)
		if home.IsName(preset.ID) && !isTaken && r.catalog.settings.Runtimes[preset.ID].Plugin == "" {
			names = append(names, preset.ID)
		}
	}
	return names
}

// followUpgrade chooses the binary again, under the same locks, if an upgrade has deleted the one that was chosen.
func (r *Runtime) followUpgrade() error {
	if _, err := os.Stat(r.Binary.Path); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	binary, err := r.catalog.choose(r.Binary.ID, r.Settings.DevPlugin)
	if err != nil {
		return err
	}
	r.Binary = binary
	return nil
}

// Close ends the plugin's process. A later call starts another.
func (r *Runtime) Close() {
	if r.client != nil {
		r.client.Close()
		r.client = nil
	}
}

// Environment returns this process's variables.
func Environment() map[string]string {
	env := map[string]string{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}

// Env returns the environment under the user's settings for this runtime.
func (r *Runtime) Env() map[string]string {
	env := Environment()
	for name, variable := range r.Settings.Env {
		env[name] = variable.Value
	}
	return env
}

// Sandbox returns the user's settings for this runtime's sandbox, the general ones included.
func (r *Runtime) Sandbox() home.SandboxSettings {
	return r.Settings.Over(r.catalog.settings.SandboxSettings)
}

// Prices returns the user's, for every runtime.
func (r *Runtime) Prices() price.Table { return r.catalog.settings.Prices }

// Context returns the CLI and its environment under the user's settings, and whether the CLI is there.
// The plugin must have started.
func (r *Runtime) Context() (c sdk.Context, found bool) {
	c = sdk.Context{Binary: cmp.Or(r.Settings.Binary, r.Info.Binary), Env: r.Env()}
	path, err := probe.Find(c.Binary, c.Env["PATH"])
	c.Binary = cmp.Or(path, c.Binary)
	return c, err == nil
}

// Ask is Call for a call that has an answer.
func Ask[Answer any](ctx context.Context, r *Runtime, call func(*pluginclient.Client) (Answer, error)) (answer Answer, err error) {
	err = r.Call(ctx, func(c *pluginclient.Client) (err error) {
		answer, err = call(c)
		return err
	})
	return answer, err
}

// Detect asks the plugin whether its CLI is installed.
func (r *Runtime) Detect(ctx context.Context) (sdk.Detection, error) {
	return Ask(ctx, r, func(c *pluginclient.Client) (sdk.Detection, error) {
		setting, _ := r.Context()
		return c.Detect(ctx, setting)
	})
}
