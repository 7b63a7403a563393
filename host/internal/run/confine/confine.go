// Package confine works out an attempt's sandboxes: one for its CLI, and a narrower one for its setup and its check.
package confine

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/adapter"
	"github.com/apx-runtimes/apx/host/internal/sandbox"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/sdk"
)

// projectFolder has the pins, and the agents with their levels.
const projectFolder = ".apc"

// gitPatience keeps a broken repository in the working folder from holding up a run for ever.
const gitPatience = 10 * time.Second

// Attempt is what a confinement is worked out from.
type Attempt struct {
	Home    home.Home
	Dir     session.RunDir
	Record  session.Record
	Journal session.Journal
	Asked   run.Sandbox
	// Plugin must have the user's whole environment. New leaves it with the one that enters the sandbox.
	Plugin *adapter.Adapter
	Needs  sdk.NeedsRequest
}

// Confinement is an attempt's sandboxes.
type Confinement struct {
	// Warnings are for the user.
	Warnings []string

	dir session.RunDir
	cli sandbox.Box
	// command has nothing of the CLI's, so a check gets neither its login nor its hosts.
	command          sandbox.Box
	commandVariables []string
}

// Try returns why this machine can make no sandbox for a run in a folder, if it cannot.
func Try(ctx context.Context, dir, project string) error {
	return sandbox.Box{Dir: dir, Project: []string{project}, Home: os.Getenv("HOME")}.Try(ctx)
}

// New starts no sandbox, and changes nothing on disk.
func New(ctx context.Context, a Attempt) (*Confinement, error) {
	settings := a.Plugin.Sandbox()
	c, err := ForCommands(ctx, a, settings)
	if err != nil {
		return nil, err
	}
	box := c.command
	var needs sdk.Needs
	if a.Plugin.Info.Needs {
		needs, err = a.Plugin.SandboxNeeds(ctx, a.Needs)
		if err != nil {
			return nil, err
		}
	} else if len(box.Hosts)+len(box.AllowWrite)+len(c.commandVariables) == 0 {
		c.Warnings = append(c.Warnings, fmt.Sprintf("the plugin of %s does not say what its CLI needs in the sandbox; "+
			"list that as allow_host, allow_read, allow_write and allow_env under [runtime.%[1]s] in %s", a.Plugin.Name, home.Abbreviate(a.Home.SettingsPath())))
	}
	c.command.GuardNames = append(c.command.GuardNames, needs.Guard...)
	c.addCLI(a, needs)
	setting := &a.Plugin.Setting
	configured := slices.Collect(maps.Keys(a.Plugin.Settings.Env))
	setting.Env = c.cli.Variables(setting.Env, slices.Concat(c.commandVariables, needs.Variables, configured))
	if err := c.cli.Check(); err != nil {
		return nil, err
	}
	unmet, err := c.cli.Unmet()
	if err != nil {
		return nil, err
	}
	c.Warnings = append(c.Warnings, unmet...)
	return c, nil
}

// ForCommands is New for a setup and a check alone, which need no plugin.
func ForCommands(ctx context.Context, a Attempt, settings home.SandboxSettings) (*Confinement, error) {
	box, err := boxFor(ctx, a, settings)
	box.GuardNames = []string{projectFolder}
	return &Confinement{dir: a.Dir, command: box, commandVariables: slices.Concat(settings.AllowEnv, a.Asked.Variables)}, err
}

// Again is New for an attempt that has ended, with the lists that it had.
func Again(ctx context.Context, h home.Home, r session.Record, journal session.Journal, plugin *adapter.Adapter) (*Confinement, error) {
	dir := session.Dir(h, r.ID)
	options, err := adapter.OptionsOf(dir)
	if err != nil {
		return nil, err
	}
	return New(ctx, Attempt{Home: h, Dir: dir, Record: r, Journal: journal, Asked: options.Sandbox, Plugin: plugin})
}

// boxFor has what the user allows, and the repository.
func boxFor(ctx context.Context, a Attempt, settings home.SandboxSettings) (sandbox.Box, error) {
	box := sandbox.Box{
		Dir:        a.Record.Cwd,
		ReadOnly:   a.Record.Permission == sdk.ReadOnly,
		Project:    []string{a.Journal.Project, a.Journal.Checkout},
		Home:       os.Getenv("HOME"),
		Secret:     string(a.Home),
		SearchPath: os.Getenv("PATH"),
		AllowRead:  slices.Concat(settings.AllowRead, a.Asked.Read),
		AllowWrite: slices.Concat(settings.AllowWrite, a.Asked.Write),
		Outside:    plugin.Environment(),
	}
	for _, typed := range slices.Concat(settings.AllowHost, a.Asked.Hosts) {
		host, err := sandbox.ParseHost(typed)
		if err != nil {
			return sandbox.Box{}, fault.Usage.Errorf("--allow-host: %w", err)
		}
		box.Hosts = append(box.Hosts, host)
	}
	layout, err := git.LayoutOf(ctx, box.Dir)
	if err != nil {
		return sandbox.Box{}, err
	}
	box.Project = append(box.Project, layout.Root)
	box.Guard = layout.Commands
	box.RepositoryParts = func(folder string) []string { return repositoryParts(ctx, folder) }
	for _, root := range []string{layout.Root, a.Journal.Project} {
		if holds(root, box.Dir) && !holds(root, box.Home) {
			box.Read = append(box.Read, root)
		}
	}
	if !holds(layout.Root, box.Home) { // else its history has the home's files
		box.Read = append(box.Read, layout.History...)
	}
	// A worktree's repository takes its settings, and the files of Git LFS, from the checkout's.
	if user, found := git.At(git.RootOf(a.Journal.Checkout)); found && !holds(user.Dir, box.Home) {
		common, _ := user.CommonDir() // If it is gone, git does without.
		box.Read = append(box.Read, user.GitDir, common)
	}
	return box, nil
}

// repositoryParts returns nothing for a repository that git cannot read, since git takes no program from it either.
func repositoryParts(ctx context.Context, folder string) []string {
	// The context is the plan's, which may have ended by the time that a sandbox starts.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), gitPatience)
	defer cancel()
	layout, err := git.LayoutOf(ctx, folder)
	if err != nil {
		return nil
	}
	return slices.Concat(layout.History, layout.Commands)
}

// holds tells whether a folder is, or is above, another.
func holds(folder, inner string) bool {
	folder, folderErr := filepath.EvalSymlinks(folder)
	inner, innerErr := filepath.EvalSymlinks(inner)
	return folderErr == nil && innerErr == nil && paths.Inside(folder, inner)
}

func (c *Confinement) addCLI(a Attempt, needs sdk.Needs) {
	setting := a.Plugin.Setting
	box := c.command
	box.Outside = setting.Env
	box.SearchPath = setting.Env["PATH"]
	box.Programs = []string{setting.Binary}
	box.Read = slices.Concat(box.Read, needs.Read, []string{a.Dir.SystemPrompt(), a.Dir.Prompt(), a.Dir.Bin()})
	for _, dir := range a.Journal.ReadDirs {
		// Each was a real path when the native session began, and may since have been replaced by a link.
		if target, err := filepath.EvalSymlinks(dir); err == nil && target == dir && !holds(box.Dir, dir) {
			box.Read = append(box.Read, dir)
		}
	}
	box.Copy = needs.Copy
	box.Scratch = needs.Scratch
	box.Seeds = needs.Seeds
	box.Renewed = needs.WriteFiles
	box.State = slices.Concat(needs.WriteDirs, []string{setting.RunDir, setting.SessionDir, string(a.Dir.Inbox())})
	box.Hosts = slices.Clone(box.Hosts)
	for _, named := range needs.Hosts {
		host, err := sandbox.ParseHost(named)
		if err != nil {
			c.Warnings = append(c.Warnings, fmt.Sprintf("the sandbox leaves out a server in the settings of %s: %v", a.Plugin.Name, err))
			continue
		}
		box.Hosts = append(box.Hosts, host)
	}
	c.cli = box
}

// Summarize describes the CLI's sandbox.
func (c *Confinement) Summarize(env map[string]string) (sandbox.Summary, error) {
	return c.cli.Summarize(env)
}

// CommandVariables returns this process's variables as far as a setup or a check gets them.
func (c *Confinement) CommandVariables() map[string]string {
	return c.command.Variables(c.command.Outside, c.commandVariables)
}
