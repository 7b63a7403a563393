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
	ID       string   `json:"id"`
	Version  string   `json:"version"`
	SHA256   string   `json:"sha256"`
	Path     string   `json:"path"`
	Problems []string `json:"problems"`
}

// Verify compares this machine with the locks. It writes nothing, and runs only what they approve.
func (c *Catalog) Verify(ctx context.Context) []Finding {
	ids := c.locks.IDs()
	for _, e := range c.store().entries("*") {
		ids = append(ids, e.ID)
	}
	if _, strict := c.locks.Strict(); strict && len(c.locks.IDs()) == 0 { // nothing can run at all
		ids = c.PluginIDs()
	} else if strict {
		ids = append(ids, c.overridden()...)
	}
	slices.Sort(ids)
	return slices.DeleteFunc(sideBySide(slices.Compact(ids), func(id string) Finding { return c.verify(ctx, id) }), func(f Finding) bool {
		return f.SHA256 == "" && len(f.Problems) == 0
	})
}

func (c *Catalog) verify(ctx context.Context, id string) Finding {
	f := Finding{ID: id, Problems: []string{}}
	note := func(err error) {
		if err != nil && !slices.Contains(f.Problems, err.Error()) {
			f.Problems = append(f.Problems, err.Error())
		}
	}
	for _, e := range c.store().entries(id) {
		note(e.check())
	}
	_, strict := c.locks.Strict()
	pinned := len(c.locks.Naming(id)) > 0
	if (pinned || strict) && slices.Contains(c.overridden(), id) {
		note(fault.Usage.Errorf("%s has a dev_plugin for it, which is not pinned", c.home.SettingsPath()))
	}
	if !pinned && (!strict || len(c.locks.IDs()) > 0) {
		return f
	}
	binary, err := c.choose(id, "")
	if note(err); err != nil {
		return f
	}
	f.Version, f.SHA256, f.Path = c.locks.Approving(id, pin.Here, binary.Sum)[0].Version, binary.Sum.Hex, binary.Path
	for _, name := range c.RuntimeNames() {
		if name == id || c.settings.Runtimes[name].Plugin == id {
			r := c.runtime(name, binary)
			if note(r.Start(ctx)); r.Info.ID != "" && strings.TrimPrefix(r.Info.Version, "v") != f.Version {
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
