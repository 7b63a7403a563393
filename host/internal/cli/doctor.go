package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/doctor"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/run"
)

type doctorCmd struct {
	Runtime []string `short:"r" placeholder:"ID[,ID…]" help:"Check only these runtimes, which must be installed."`
	projectFlag
	jsonFlag
}

func (doctorCmd) Help() string {
	return "It runs each installed CLI in a throwaway home against a scripted model, so it needs no account and costs nothing. " +
		"It exits 1 if any check fails." + example("apx doctor", "apx doctor --runtime codex --json")
}

func (cmd *doctorCmd) Run(a *app) error {
	return cmd.withCatalog(a, func(ctx context.Context, catalog *plugin.Catalog) error { return cmd.examine(ctx, a, catalog) })
}

func (cmd *doctorCmd) examine(ctx context.Context, a *app, catalog *plugin.Catalog) error {
	named := run.SplitRuntimes(strings.Join(cmd.Runtime, ","))
	for _, name := range named { // a mistake in the last must not wait for the first
		if _, err := catalog.Resolve(ctx, name); err != nil {
			return err
		}
	}
	names := named
	if len(named) == 0 {
		names = catalog.AllNames(ctx)
	}
	var findings []doctor.Finding
	for _, name := range names {
		doctor.Examine(ctx, catalog, name, len(named) > 0, func(f doctor.Finding) {
			if f.Check == doctor.Installed && f.Status == doctor.Passed {
				a.say("• checking %s %s", f.Runtime, f.Version)
			}
			findings = append(findings, f)
		})
	}
	header := []string{"RUNTIME", "VERSION", "CHECK", "STATUS", "DETAIL"}
	err := printList(a.console, cmd.JSON, findings, "No runtime plugin was found.", header, func(f doctor.Finding) []string {
		return []string{f.Runtime, f.Version, f.Check, string(f.Status), f.Detail}
	})
	if err != nil {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return sumUp(a, findings)
}

func sumUp(a *app, findings []doctor.Finding) error {
	count := map[doctor.Status]int{}
	for _, f := range findings {
		count[f.Status]++
	}
	a.say("# %d passed | %d failed | %d could not be checked", count[doctor.Passed], count[doctor.Failed], count[doctor.Skipped])
	blamesVersion := func(f doctor.Finding) bool {
		return f.Status == doctor.Failed && f.Check != doctor.Installed && f.Check != doctor.Machine
	}
	if slices.ContainsFunc(findings, blamesVersion) {
		a.say("apx: next: go back to a version of that CLI that passes, or upgrade its plugin")
	}
	if count[doctor.Failed] > 0 {
		return exitStatus(fault.ExitFailed)
	}
	if count[doctor.Passed] == 0 {
		a.say("apx: no runtime is installed, so nothing was checked")
		return exitStatus(fault.ExitFailed)
	}
	return nil
}
