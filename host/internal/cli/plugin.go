package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/cli/term"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/pin"
	"github.com/apx-runtimes/apx/host/internal/plugin"
)

type pluginCmd struct {
	List    pluginListCmd    `cmd:"" aliases:"ls" help:"List the plugins that apx would use."`
	Install pluginInstallCmd `cmd:"" help:"Put a plugin in the store, and use it where it is not pinned."`
	Remove  pluginRemoveCmd  `cmd:"" aliases:"rm" help:"Delete a plugin from the store."`
	Pin     pluginPinCmd     `cmd:"" help:"Allow only one binary of a plugin, by checksum."`
	Unpin   pluginUnpinCmd   `cmd:"" help:"Take a plugin out of a lock."`
	Sync    pluginSyncCmd    `cmd:"" help:"Install exactly what the locks name."`
	Mirror  pluginMirrorCmd  `cmd:"" help:"Fill a folder that sync can use with no network."`
	Verify  pluginVerifyCmd  `cmd:"" help:"Compare this machine with the locks, and change nothing."`
	New     pluginNewCmd     `cmd:"" help:"Write a Go module with a working plugin, its test and its release configuration."`
	Test    pluginTestCmd    `cmd:"" help:"Check that a plugin, in any language, keeps the contract."`
}

func (pluginCmd) Help() string { return example("apx plugin list", "apx plugin pin codex") }

// withCatalog gives use the runtimes under the project's locks, and a context that Ctrl-C cancels.
func (f projectFlag) withCatalog(a *app, use func(context.Context, *plugin.Catalog) error) error {
	project, err := f.project(a)
	if err != nil {
		return err
	}
	catalog, err := a.service.Catalog(project.Root)
	if err != nil {
		return err
	}
	ctx, stop := interruptible()
	defer stop()
	return cmp.Or(use(ctx, catalog), ctx.Err())
}

// pluginArg is for the commands that act on one plugin.
type pluginArg struct {
	Plugin string `arg:"" name:"id[@version]" help:"The plugin, or one version of it."`
	projectFlag
}

func (arg pluginArg) parse() (id, version string, err error) {
	id, version, _ = strings.Cut(arg.Plugin, "@")
	id = strings.ToLower(id)
	if !home.IsName(id) {
		return "", "", fault.Usage.Errorf("%q is not a plugin's id; `apx plugin list` shows them", id)
	}
	return id, strings.TrimPrefix(version, "v"), nil
}

type pluginListCmd struct {
	projectFlag
	jsonFlag
}

func (pluginListCmd) Help() string { return example("apx plugin list") }

func (cmd *pluginListCmd) Run(a *app) error {
	return cmd.withCatalog(a, func(ctx context.Context, catalog *plugin.Catalog) error {
		plugins := catalog.List(ctx)
		err := printList(a.console, cmd.JSON, plugins, "No plugin was found; put the apx-runtime-* programs beside apx.",
			[]string{"PLUGIN", "VERSION", "PIN", "ORIGIN", "PATH"}, func(p plugin.Listed) []string {
				return []string{p.ID, p.Version, p.Pin, p.Origin, shortPath(p.Path)}
			})
		for _, p := range plugins {
			for _, path := range p.Shadowed {
				if !cmd.JSON {
					a.printf("shadowed: %s", shortPath(path))
				}
			}
			if len(p.Presets) > 0 && !cmd.JSON {
				a.printf("%s also offers: %s", p.ID, strings.Join(p.Presets, ", "))
			}
			if p.Error != "" {
				defer a.warn(p.Error)
			}
		}
		return err
	})
}

// shortPath cuts the checksum in a path of the store.
func shortPath(path string) string {
	if before, after, found := strings.Cut(path, "/"+pin.Here+"-"); found && strings.IndexByte(after, '/') == 64 {
		path = before + "/…" + after[:8] + "…" + after[64:]
	}
	return home.Abbreviate(path)
}

func printChanges(a *app, changes []plugin.Change, asJSON bool) error {
	if asJSON {
		return a.printJSON(append([]plugin.Change{}, changes...))
	}
	for _, c := range changes {
		a.printf("%s %s %s (%s, sha256 %s)", c.Action, c.ID, c.Version, c.Platform, c.SHA256)
	}
	return nil
}

type pluginInstallCmd struct {
	Source string  `arg:"" help:"A plugin, a .tar.gz or .zip archive, a folder or mirror, or an https URL."`
	SHA256 pin.Sum `name:"sha256" placeholder:"HEX" help:"The checksum of the source, or of the binary in it. A download needs this or a lock."`
	projectFlag
	jsonFlag
}

func (pluginInstallCmd) Help() string {
	return "Unless a lock has its checksum, the plugin is run once, to read its id and version." + example("apx plugin install ./apx-runtime-mine")
}

func (cmd *pluginInstallCmd) Run(a *app) error {
	return cmd.withCatalog(a, func(ctx context.Context, catalog *plugin.Catalog) error {
		changes, err := catalog.Install(ctx, cmd.Source, cmd.SHA256)
		for _, c := range changes {
			if reason := catalog.WhyUnused(c); reason != "" {
				defer a.warn(reason)
			}
		}
		if len(changes) > 0 {
			err = cmp.Or(err, printChanges(a, changes, cmd.JSON))
		}
		return err
	})
}

type pluginRemoveCmd struct {
	pluginArg
	jsonFlag
}

func (pluginRemoveCmd) Help() string { return example("apx plugin remove mine@1.0.0") }

func (cmd *pluginRemoveCmd) Run(a *app) error {
	id, version, err := cmd.parse()
	if err != nil {
		return err
	}
	return cmd.withCatalog(a, func(_ context.Context, catalog *plugin.Catalog) error {
		removed, err := catalog.Remove(context.Background(), id, version)
		if err != nil {
			return err
		}
		defer warnIfUnusable(a, catalog, id)
		return printChanges(a, removed, cmd.JSON)
	})
}

func warnIfUnusable(a *app, catalog *plugin.Catalog, id string) {
	if err := catalog.CheckPin(id); err != nil {
		a.warn(err.Error())
	}
}

type pluginSyncCmd struct {
	Yes          bool   `short:"y" help:"Fetch from the locks' sources without asking."`
	Mirror       string `type:"path" placeholder:"DIR" help:"Use this folder, which 'apx plugin mirror' filled, and no network."`
	AllPlatforms bool   `help:"Fetch the binaries for other platforms too, for a mirror."`
	projectFlag
	jsonFlag
}

func (pluginSyncCmd) Help() string {
	return "It runs nothing that it fetches. A fetched plugin is used only where a lock pins it." + example("apx plugin sync --yes")
}

func (cmd *pluginSyncCmd) Run(a *app) error {
	return cmd.withCatalog(a, func(ctx context.Context, catalog *plugin.Catalog) error {
		needs, disagreement := catalog.Needs(cmd.AllPlatforms)
		mirror := cmp.Or(cmd.Mirror, catalog.Mirror())
		fetches := slices.DeleteFunc(slices.Clone(needs), func(n plugin.Need) bool { return n.Path != "" || n.Source == "" })
		if mirror == "" && len(fetches) > 0 {
			if err := cmd.confirm(ctx, a, fetches); err != nil {
				return err
			}
		}
		return meetNeeds(a, needs, disagreement, cmd.JSON, func(need plugin.Need) (plugin.Change, error) { return catalog.Sync(ctx, need, mirror) })
	})
}

func (cmd *pluginSyncCmd) confirm(ctx context.Context, a *app, fetches []plugin.Need) error {
	a.say("These programs will be fetched, and will run as you wherever their lock applies:")
	for _, need := range fetches {
		a.say("  %s %s (%s) from %q", need.ID, need.Version, need.Platform, plugin.Shown(need.Source))
	}
	if cmd.Yes {
		return nil
	}
	if !term.Is(a.stdin) {
		return fault.Usage.Errorf("nothing was fetched, because there is no terminal to ask on; pass --yes if you trust these sources")
	}
	if !a.ask(ctx, "Fetch them?") {
		return fault.Usage.Errorf("nothing was fetched")
	}
	return nil
}

// meetNeeds goes on after a failure, so that one command reports them all.
func meetNeeds(a *app, needs []plugin.Need, disagreement error, asJSON bool, meet func(plugin.Need) (plugin.Change, error)) error {
	if len(needs) == 0 && disagreement == nil {
		a.say("No lock names a binary; pin one with `apx plugin pin`.")
	}
	var changes []plugin.Change
	failures := []error{disagreement}
	for _, need := range needs {
		if change, err := meet(need); err != nil {
			failures = append(failures, err)
		} else {
			changes = append(changes, change)
		}
	}
	return errors.Join(append(failures, printChanges(a, changes, asJSON))...)
}

type pluginMirrorCmd struct {
	Dir string `arg:"" type:"path" help:"The folder to fill."`
	projectFlag
	jsonFlag
}

func (pluginMirrorCmd) Help() string {
	return "It gets every platform that the locks name." + example("apx plugin sync --all-platforms", "apx plugin mirror /srv/apx-mirror")
}

func (cmd *pluginMirrorCmd) Run(a *app) error {
	return cmd.withCatalog(a, func(ctx context.Context, catalog *plugin.Catalog) error {
		needs, err := catalog.Needs(true)
		return meetNeeds(a, needs, err, cmd.JSON, func(need plugin.Need) (plugin.Change, error) { return catalog.FillMirror(ctx, need, cmd.Dir) })
	})
}
