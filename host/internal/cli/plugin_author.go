package cli

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/scaffold"
	"github.com/apx-runtimes/apx/internal/conformance"
	"github.com/apx-runtimes/apx/internal/probe"
	"github.com/apx-runtimes/apx/internal/scratch"
)

type pluginNewCmd struct {
	ID      string `arg:"" help:"The name that will follow --runtime."`
	SDKPath string `name:"sdk-path" type:"path" placeholder:"DIR" help:"A checkout of apx. It is needed while the SDK's module is unpublished."`
	Dir     string `placeholder:"DIR" help:"The folder to create; by default apx-runtime-ID."`
}

func (pluginNewCmd) Help() string { return example("apx plugin new mine --sdk-path ~/src/apx") }

func (cmd *pluginNewCmd) Run(a *app) error {
	dir := cmp.Or(cmd.Dir, "apx-runtime-"+cmd.ID)
	if err := scaffold.Write(dir, cmd.ID, cmd.SDKPath); err != nil {
		return err
	}
	a.printf("Created %s. It works as it is, around cat; adapt main.go to your CLI.\n", dir)
	a.printf("  cd %s\n  go test\n  go build\n  apx plugin install apx-runtime-%s\n  apx run --runtime %[2]s \"Hello there\"", plain.Quote(dir), cmd.ID)
	return nil
}

type pluginTestCmd struct {
	Path string `arg:"" help:"The plugin's executable."`
	jsonFlag
}

func (pluginTestCmd) Help() string {
	return "It runs the plugin, but never its CLI, and exits 1 if a check fails." + example("apx plugin test ./apx-runtime-mine")
}

func (cmd *pluginTestCmd) Run(a *app) error {
	path, err := filepath.Abs(cmd.Path)
	if err != nil || !probe.Executable(path) {
		return fault.Usage.Errorf("%s is not an executable; build the plugin, and give its path", cmd.Path)
	}
	folder, err := scratch.Make("")
	if err != nil {
		return err
	}
	defer folder.Remove()
	ctx, stop := interruptible()
	defer stop()
	results := conformance.Check(ctx, path, folder.Path, a.service.Log)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if cmd.JSON {
		err = a.printJSON(results)
	} else {
		for _, result := range results {
			if result.Problem == "" {
				a.printf("✓ %s", result.Check)
			} else {
				a.printf("✗ %s\n    %s", result.Check, result.Problem)
			}
		}
	}
	if slices.ContainsFunc(results, func(r conformance.Result) bool { return r.Problem != "" }) {
		return exitStatus(fault.ExitFailed)
	}
	return err
}
