package plugin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/internal/probe"
	"github.com/apx-runtimes/apx/sdk"
)

// Probe is what is known of one program on this machine.
type Probe struct {
	ID     string `json:"id"`
	Binary string `json:"binary"`
	// Plugin is the id of a runtime's plugin, which differs from ID for a preset or a variant.
	Plugin string `json:"plugin,omitempty"`
	// Category is "runtime", "engine" or "tool".
	Category    string `json:"category"`
	Installed   bool   `json:"installed"`
	Path        string `json:"path,omitempty"`
	Version     string `json:"version,omitempty"`
	Reason      string `json:"reason,omitempty"`
	InstallHint string `json:"install_hint,omitempty"`
	// Hint takes the place of InstallHint where the settings name a binary that is not there, which no install would mend.
	Hint string `json:"hint,omitempty"`
	// Obstacle is what keeps an installed CLI from working at some level on this machine, with the cure.
	Obstacle string `json:"obstacle,omitempty"`
	// Pin is as in Listed, for the binary that this runtime uses. A variant's may differ from its plugin's.
	Pin           string `json:"pin,omitempty"`
	PluginVersion string `json:"plugin_version,omitempty"`
}

// Detect probes every runtime, then the local engine and the tools that runtimes lean on, all at once.
// Unless refresh is set, a CLI that has not changed is not asked for its version again.
// It fails if ctx ends, since a probe that was cut short says nothing of what is installed.
func (c *Catalog) Detect(ctx context.Context, refresh bool) ([]Probe, error) {
	var probes []Probe
	for _, name := range c.RuntimeNames() {
		probes = append(probes, Probe{ID: name, Plugin: cmp.Or(c.settings.Runtimes[name].Plugin, name), Pin: pinRefused, Category: "runtime"})
	}
	probes = append(probes, Probe{ID: "ollama", Category: "engine"}, Probe{ID: "git", Category: "tool"}, Probe{ID: "rg", Category: "tool"})
	probing, cancel := context.WithTimeout(ctx, c.options.Deadline)
	defer cancel()
	probes = slices.Concat(sideBySide(probes, func(p Probe) []Probe {
		if p.Category == "runtime" {
			return c.probeWithPresets(probing, p, refresh)
		}
		err := probeProgram(probing, &p)
		return []Probe{c.explained(p, err)}
	})...)
	return c.withoutShadowed(probes), ctx.Err()
}

// withoutShadowed keeps, of a preset that several plugins offer, the one that would run.
func (c *Catalog) withoutShadowed(probes []Probe) []Probe {
	var kept []Probe
	for _, p := range probes {
		i := slices.IndexFunc(kept, func(other Probe) bool { return other.ID == p.ID && other.Category == p.Category })
		if i < 0 {
			kept = append(kept, p)
		} else if c.isPinned(p.Plugin) && !c.isPinned(kept[i].Plugin) {
			kept[i] = p
		}
	}
	return kept
}

func (c *Catalog) explained(p Probe, err error) Probe {
	if errors.Is(err, context.DeadlineExceeded) {
		p.Reason = "no answer in " + c.options.Deadline.String()
	} else if err != nil {
		p.Reason = err.Error()
	}
	return p
}

// probeWithPresets lists a plugin's presets after it.
func (c *Catalog) probeWithPresets(ctx context.Context, p Probe, refresh bool) []Probe {
	r, err := c.Resolve(ctx, p.ID)
	if err != nil {
		return []Probe{c.explained(p, err)}
	}
	err = r.probe(ctx, &p, refresh)
	probes := []Probe{c.explained(p, err)}
	if r.Name != r.Binary.ID { // a variant
		return probes
	}
	return append(probes, sideBySide(r.presets(), func(name string) Probe {
		p := Probe{ID: name, Plugin: r.Binary.ID, Pin: pinRefused, Category: "runtime"}
		preset, err := c.runtimeOf(name, offer{plugin: r.Binary.ID, preset: name})
		if err == nil {
			err = preset.probe(ctx, &p, refresh)
		}
		return c.explained(p, err)
	})...)
}

// probe leaves the plugin closed.
func (r *Runtime) probe(ctx context.Context, p *Probe, refresh bool) error {
	defer r.Close()
	p.Plugin = r.Binary.ID // the settings may name it by an alias
	p.Pin = r.Binary.pinState()
	if err := r.Start(ctx); err != nil {
		return err
	}
	p.PluginVersion = r.Info.Version
	found, err := r.detectCached(ctx, refresh)
	if err == nil {
		err = r.checkCLI(ctx, func(context.Context) (sdk.Detection, error) { return found, nil })
		found.Found = found.Found && err == nil
	}
	p.Binary = cmp.Or(r.Settings.Binary, r.Info.Binary)
	p.Installed, p.Path, p.Version, p.Reason, p.InstallHint = found.Found, found.Path, found.Version, found.Reason, found.InstallHint
	if !found.Found && found.Path == "" && r.Settings.Binary != "" {
		p.InstallHint, p.Hint = "", r.BinaryHint()
	}
	if p.Installed { // This is never cached, because the machine changes while the CLI does not.
		p.Obstacle, err = r.Obstacle(ctx)
	}
	return err
}

// BinaryHint is the cure for a binary in the settings that cannot be found.
func (r *Runtime) BinaryHint() string {
	return "correct its binary in " + home.Abbreviate(r.catalog.home.SettingsPath())
}

func probeProgram(ctx context.Context, p *Probe) (err error) {
	env := Environment()
	p.Binary = p.ID
	if p.Path, err = probe.Find(p.Binary, env["PATH"]); err == nil {
		p.Version, err = probe.Version(ctx, p.Path, env, true)
	}
	p.Installed = err == nil
	return err
}
