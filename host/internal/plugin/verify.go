package plugin

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/pin"
	"github.com/apx-runtimes/apx/sdk"
)

// Finding is how one plugin compares with the locks.
type Finding struct {
	ID      string `json:"id"`
	Version string `json:"version"`
	SHA256  string `json:"sha256"`
	// Key is the id of the key that has signed the release, if any.
	Key      string   `json:"key"`
	Path     string   `json:"path"`
	Problems []string `json:"problems"`
}

// Verify compares this machine with the locks. It writes nothing, and runs only what they approve, or apx's own.
// With strict, a plugin that is not pinned is a problem too, unless it has come with apx and neither the settings nor agentRuntimes name it.
func (c *Catalog) Verify(ctx context.Context, strict bool, agentRuntimes []string) []Finding {
	used := c.namesInUse(agentRuntimes)
	ids := c.locks.IDs()
	for _, e := range c.store().entries("*") {
		ids = append(ids, e.ID)
	}
	if strict || c.allowsNothing() {
		ids = append(ids, c.PluginIDs()...)
	}
	ids = append(ids, c.overridden()...)
	slices.Sort(ids)
	return slices.DeleteFunc(sideBySide(slices.Compact(ids), func(id string) Finding { return c.verify(ctx, id, strict, used) }), func(f Finding) bool {
		return f.SHA256 == "" && len(f.Problems) == 0
	})
}

// PinsAny tells whether any lock pins any plugin.
func (c *Catalog) PinsAny() bool { return len(c.locks.IDs()) > 0 }

func (c *Catalog) allowsNothing() bool {
	_, required := c.locks.Strict()
	return required && !c.PinsAny()
}

func (c *Catalog) verify(ctx context.Context, id string, strict bool, used []string) Finding {
	f := Finding{ID: id, Problems: []string{}}
	note := func(err error) {
		if err != nil && !slices.Contains(f.Problems, err.Error()) {
			f.Problems = append(f.Problems, err.Error())
		}
	}
	for _, e := range c.store().entries(id) {
		note(e.check())
	}
	_, required := c.locks.Strict()
	pinned := c.isPinned(id)
	if (pinned || required || strict) && slices.Contains(c.overridden(), id) {
		note(fault.Usage.Errorf("%s has a dev_plugin for it, which is not pinned", c.home.SettingsPath()))
	}
	if !pinned && !c.allowsNothing() {
		if binary, found := c.firstCopy(id); found && strict && !c.isSpare(ctx, binary, used) {
			f.Path = binary.Path
			note(fault.Usage.Errorf("no lock pins %s; run `apx plugin pin %s`, or remove it", binary.Path, id))
		}
		return f
	}
	binary, err := c.choose(id, "")
	if err != nil {
		note(err)
		return f
	}
	release := c.locks.Approving(id, pin.Here, binary.Sum)[0]
	f.Version = release.Version
	f.Key = release.Key.ID()
	f.SHA256 = binary.Sum.Hex
	f.Path = binary.Path
	for _, name := range c.RuntimeNames() {
		if name == id || c.settings.Runtimes[name].Plugin == id {
			r := c.runtime(name, binary)
			note(r.Start(ctx))
			if r.Info.ID != "" && strings.TrimPrefix(r.Info.Version, "v") != f.Version {
				note(fault.Usage.Errorf("the lock calls it %s, but it calls itself %s; pin it again", f.Version, r.Info.Version))
			}
			note(r.checkCLI(ctx, r.Detect))
			r.Close()
		}
	}
	return f
}

// overridden lists the plugins that have a dev_plugin.
func (c *Catalog) overridden() (ids []string) {
	for name, settings := range c.settings.Runtimes {
		if settings.DevPlugin != "" {
			ids = append(ids, cmp.Or(settings.Plugin, name))
		}
	}
	return ids
}

// CheckCLI refuses a CLI whose version is outside a range in the locks. The answer is remembered by the CLI's identity.
func (r *Runtime) CheckCLI(ctx context.Context) error {
	return r.checkCLI(ctx, func(ctx context.Context) (sdk.Detection, error) { return r.detectCached(ctx, false) })
}

func (r *Runtime) checkCLI(ctx context.Context, detect func(context.Context) (sdk.Detection, error)) error {
	releases := r.catalog.locks.Approving(r.Binary.ID, pin.Here, r.Binary.Sum)
	if !slices.ContainsFunc(releases, func(release pin.Release) bool { return release.CLI.Text != "" }) {
		return nil
	}
	if _, err := os.Stat(r.catalog.home.TrialMark()); err == nil {
		return nil
	}
	if err := r.Start(ctx); err != nil {
		return err
	}
	setting, installed := r.Context()
	if !installed {
		return nil
	}
	found, err := detect(ctx)
	if err != nil {
		return err
	}
	for i, release := range releases {
		if !release.CLI.Contains(found.Version) {
			return fault.Usage.Errorf("%s has version %s, and %s allows only %q; install one in that range, or change it with `apx plugin pin %s --cli RANGE`",
				setting.Binary, cmp.Or(found.Version, "unknown ("+found.Reason+")"), r.catalog.locks.Naming(r.Binary.ID)[i].Path, release.CLI.Text, r.Binary.ID)
		}
	}
	return nil
}
