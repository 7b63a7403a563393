package cli

import (
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plugin"
)

type pluginCmd struct {
	List pluginListCmd `cmd:"" aliases:"ls" help:"List the plugins that apx would use."`
}

type pluginListCmd struct{ jsonFlag }

func (pluginListCmd) Help() string { return example("apx plugin list") }

func (cmd *pluginListCmd) Run(a *app) error {
	catalog, err := a.launcher.Catalog()
	if err != nil {
		return err
	}
	ctx, stop := interruptible()
	defer stop()
	plugins := catalog.List(ctx)
	for _, p := range plugins {
		if p.Error != "" {
			a.warn(p.Error)
		}
	}
	return printList(a.console, cmd.JSON, plugins, "No plugin was found; put the apx-runtime-* programs beside apx.",
		[]string{"PLUGIN", "VERSION", "PERMISSIONS", "DEFAULT", "ORIGIN", "PATH"}, func(p plugin.Listed) []string {
			return []string{p.ID, p.Version, fault.Choices(p.Permissions), string(p.DefaultPermission), p.Origin, home.Abbreviate(p.Path)}
		})
}
