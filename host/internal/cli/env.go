package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/install"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/internal/probe"
)

type envCmd struct {
	Detect detectCmd `cmd:"" aliases:"list" help:"List the runtimes, engines and tools on this machine."`
}

func (envCmd) Help() string { return example("apx env detect") }

type detectCmd struct {
	Refresh bool `help:"Ask every CLI for its version again."`
	projectFlag
	jsonFlag
}

func (detectCmd) Help() string { return example("apx env detect") }

func (cmd *detectCmd) Run(a *app) error {
	return cmd.withCatalog(a, func(ctx context.Context, catalog *plugin.Catalog) error { return cmd.detect(ctx, a, catalog) })
}

func (cmd *detectCmd) detect(ctx context.Context, a *app, catalog *plugin.Catalog) error {
	probes, err := catalog.Detect(ctx, cmd.Refresh)
	if err != nil {
		return err
	}
	defer warnOfOtherAPX(a)
	if !slices.ContainsFunc(probes, func(p plugin.Probe) bool { return p.Category == "runtime" }) {
		a.warn("no runtime plugin was found; put the apx-runtime-* programs beside apx")
	}
	if cmd.JSON {
		return a.printJSON(probes)
	}
	for i, p := range probes {
		if i == 0 || p.Category != probes[i-1].Category {
			a.printf("%s%s:", strings.Repeat("\n", min(i, 1)), strings.ToUpper(p.Category))
		}
		switch {
		case p.Obstacle != "":
			a.printf("! %-14s %-14s %s (%s)", p.ID, p.Binary, p.Version, p.Obstacle)
		case p.Installed:
			a.printf("✓ %-14s %-14s %s", p.ID, p.Binary, p.Version)
		case p.Hint != "":
			a.printf("· %-14s %-14s (%s; %s)", p.ID, p.Binary, p.Reason, p.Hint)
		default:
			a.printf("· %-14s %-14s (%s)", p.ID, p.Binary, strings.Join(strings.Fields(p.Reason), " "))
		}
	}
	return nil
}

func warnOfOtherAPX(a *app) {
	self, _ := install.Current()
	seen := []string{self.Path}
	for _, folder := range probe.Folders(os.Getenv("PATH")) {
		path := filepath.Join(folder, "apx")
		if target, _ := filepath.EvalSymlinks(path); probe.Executable(path) && !slices.Contains(seen, target) {
			seen = append(seen, target)
			a.warn("there is another apx on PATH, " + path + ", and this one is " + self.Path + "; remove one, so that scripts get the one that you mean")
		}
	}
}
