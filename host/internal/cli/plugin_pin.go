package cli

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/pin"
	"github.com/apx-runtimes/apx/host/internal/plugin"
)

// lockArg is for the commands that change one plugin in one lock.
type lockArg struct {
	pluginArg
	Global bool `short:"g" help:"Use your own lock in the apx home, not the project's."`
}

func (arg lockArg) lock(a *app) (pin.Scope, string, error) {
	if arg.Global {
		return pin.User, pin.PathOf(pin.User, a.home, ""), nil
	}
	project, err := arg.project(a)
	if err == nil && project.Root == "" {
		err = fault.Usage.Errorf("this is not inside a project; run `apx init`, or pass --global for your own lock")
	}
	return pin.Project, pin.PathOf(pin.Project, a.home, project.Root), err
}

type pluginPinCmd struct {
	lockArg
	CLI  *pin.Range `name:"cli" placeholder:"RANGE" help:"The versions of the CLI to allow, such as '>= 2.1, < 3'; empty allows all."`
	From string     `placeholder:"MANIFEST" help:"A release's checksums.txt, as a file or an https URL, to pin every platform from."`
	Key  keyFile    `placeholder:"FILE" help:"The minisign public key that must have signed the manifest. The lock keeps it for later pins."`
	Add  bool       `help:"Keep the versions that the lock approves already."`
}

// keyFile is the value of --key.
type keyFile string

// UnmarshalText refuses what an unset shell variable gives, since the release would then be pinned unchecked.
func (f *keyFile) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return errors.New("it is empty; name the file that has the author's public key")
	}
	*f = keyFile(home.Expand(string(text)))
	return nil
}

func (pluginPinCmd) Help() string {
	return "With no version it pins the binary in use. To roll back, pin the older version, with --from if the lock has a key." +
		example("apx plugin pin codex --from dist/checksums.txt --key minisign.pub --cli '>= 0.177'", "apx plugin pin codex@1.1.0")
}

func (cmd *pluginPinCmd) Run(a *app) error {
	id, version, err := cmd.parse()
	if err != nil {
		return err
	}
	scope, path, err := cmd.lock(a)
	if err != nil {
		return err
	}
	if cmd.Key != "" && cmd.From == "" {
		return fault.Usage.Errorf("--key checks the signature of a release's checksums.txt; name that with --from")
	}
	if cmd.CLI != nil && version == "" && cmd.From == "" {
		if err := cmd.limitCLI(context.Background(), a, scope, path, id); !errors.Is(err, errNotPinned) {
			return err
		}
	}
	var release pin.Release
	var warnings []string
	err = cmd.withCatalog(a, func(ctx context.Context, catalog *plugin.Catalog) (err error) {
		if cmd.From != "" {
			release, warnings, err = catalog.ManifestRelease(ctx, scope, id, version, plugin.Manifest{Source: cmd.From, KeyFile: string(cmd.Key)})
		} else {
			release, err = catalog.LocalRelease(ctx, scope, id, version)
		}
		return err
	})
	if err != nil {
		return err
	}
	err = pin.Edit(context.Background(), a.home, scope, path, id, func(old []pin.Release) ([]pin.Release, error) {
		releases := plugin.Repin(old, release, cmd.CLI, cmd.Add)
		release = releases[len(releases)-1]
		return releases, nil
	})
	if err != nil {
		return err
	}
	a.printf("pinned %s %s for %s in %s", id, release.Version, fault.Choices(slices.Sorted(maps.Keys(release.SHA256))), home.Abbreviate(path))
	if release.IsSigned() {
		a.printf("signed by the key %s", release.Key.ID())
	}
	a.warn(warnings...)
	if cmd.From == "" && !release.IsSigned() && len(release.SHA256) == 1 && len(release.Source) == 0 {
		a.printf("sha256 %s", release.SHA256[pin.Here])
		a.warn("this pins one local binary, and a local build matches only itself; to share the lock, pin a release with --from")
	}
	return cmd.withCatalog(a, func(_ context.Context, catalog *plugin.Catalog) error {
		if cmd.From != "" && release.Source[pin.Here] != "" && catalog.CheckPin(id) != nil {
			a.say("Next: apx plugin sync")
		} else {
			warnIfUnusable(a, catalog, id)
		}
		return nil
	})
}

var errNotPinned = errors.New("not pinned")

// limitCLI changes only the range of a pin that is there, so that this can never approve another binary.
func (cmd *pluginPinCmd) limitCLI(ctx context.Context, a *app, scope pin.Scope, path, id string) error {
	err := pin.Edit(ctx, a.home, scope, path, id, func(releases []pin.Release) ([]pin.Release, error) {
		if len(releases) == 0 {
			return nil, errNotPinned
		}
		for i := range releases {
			releases[i].CLI = *cmd.CLI
		}
		return releases, nil
	})
	if err == nil {
		a.printf("the CLI of %s is limited to %q in %s", id, cmd.CLI.Text, home.Abbreviate(path))
	}
	return err
}

type pluginUnpinCmd struct{ lockArg }

func (pluginUnpinCmd) Help() string { return example("apx plugin unpin codex") }

func (cmd *pluginUnpinCmd) Run(a *app) error {
	id, version, err := cmd.parse()
	if err != nil {
		return err
	}
	scope, path, err := cmd.lock(a)
	if err != nil {
		return err
	}
	err = pin.Edit(context.Background(), a.home, scope, path, id, func(old []pin.Release) ([]pin.Release, error) {
		kept := slices.DeleteFunc(old, func(r pin.Release) bool { return version == "" || r.Version == version })
		if len(kept) == len(old) {
			return nil, fault.NotFound.Errorf("%s does not pin %s; --global chooses between your lock and the project's", path, cmd.Plugin)
		}
		return kept, nil
	})
	if err == nil {
		a.printf("unpinned %s in %s", cmd.Plugin, home.Abbreviate(path))
	}
	return err
}

type pluginVerifyCmd struct {
	Strict bool `help:"Also fail if nothing is pinned, or if any plugin on this machine is not."`
	projectFlag
	jsonFlag
}

func (pluginVerifyCmd) Help() string {
	return "It reports every difference, and exits 1 if there is any." + example("apx plugin verify --strict")
}

func (cmd *pluginVerifyCmd) Run(a *app, project apc.Project) error {
	agents, _ := project.Agents(a.home) // One that cannot be read cannot be run.
	var agentRuntimes []string
	for _, agent := range agents {
		agentRuntimes = append(agentRuntimes, agent.Runtime)
	}
	return cmd.withCatalog(a, func(ctx context.Context, catalog *plugin.Catalog) error {
		findings := catalog.Verify(ctx, cmd.Strict, agentRuntimes)
		if cmd.JSON {
			if err := a.printJSON(append([]plugin.Finding{}, findings...)); err != nil {
				return err
			}
		} else {
			printFindings(a, findings)
		}
		if cmd.Strict && !catalog.PinsAny() {
			return errors.New("no lock pins any plugin; run `apx plugin pin ID`, and commit .apc/plugins.lock")
		}
		if slices.ContainsFunc(findings, func(f plugin.Finding) bool { return len(f.Problems) > 0 }) {
			return exitStatus(fault.ExitFailed)
		}
		return nil
	})
}

func printFindings(a *app, findings []plugin.Finding) {
	if len(findings) == 0 {
		a.say("No plugin is pinned, so there is nothing to compare.")
	}
	for _, f := range findings {
		if len(f.Problems) == 0 {
			signed := ""
			if f.Key != "" {
				signed = ", signed by the key " + f.Key
			}
			a.printf("✓ %s %s (sha256 %s)%s", f.ID, f.Version, f.SHA256, signed)
		}
		for _, problem := range f.Problems {
			a.printf("✗ %s: %s", f.ID, problem)
		}
	}
}
