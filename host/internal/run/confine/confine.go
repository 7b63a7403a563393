// Package confine works out an attempt's sandboxes: one for its CLI, and a narrower one for its setup and its check.
package confine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/adapter"
	"github.com/apx-runtimes/apx/host/internal/sandbox"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/sdk"
)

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
	// Transcript is the file of the native session that it goes on with, if that is known.
	Transcript string
}

// Confinement is an attempt's sandboxes.
type Confinement struct {
	// Warnings are for the user.
	Warnings []string
	// Credential is where the CLI's is, and Secrets has the keys that its plugin knows of.
	Credential session.Credential
	Secrets    map[string]string
	// Copy takes all that is written in the project. The caller sets it, and has its claim. Without one, the project can only be read.
	Copy *worktree.Worktree

	dir session.RunDir
	// root is the user's repository, or else their folder.
	root    string
	catalog *plugin.Catalog
	// ownNames are those that the attempt's own plugin guards.
	ownNames []string
	cli      sandbox.Box
	// sessions are the CLI's folders for those, and nativeID and transcript say which is its own.
	sessions             []sessionFolder
	nativeID, transcript string
	// command has nothing of the CLI's, so a check gets neither its login nor its hosts.
	command          sandbox.Box
	commandVariables []string
	// last is the sandbox that was started last.
	last *sandbox.Prepared
}

// Try returns why this machine can make no sandbox for a run in a folder, if it cannot. It remembers a success in h, unless that is empty.
func Try(ctx context.Context, h home.Home, dir, project string) error {
	return sandbox.Box{Dir: dir, Project: []string{project}, Home: os.Getenv("HOME"), Secret: string(h)}.Try(ctx)
}

// New starts no sandbox, and changes nothing on disk.
func New(ctx context.Context, a Attempt) (*Confinement, error) {
	settings := a.Plugin.Sandbox()
	c, err := ForCommands(a, settings, a.Plugin.Catalog())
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
	c.addCLI(a, needs)
	setting := &a.Plugin.Setting
	configured := slices.Collect(maps.Keys(a.Plugin.Settings.Env))
	setting.Env = c.variables(setting.Env, slices.Concat(needs.Variables, configured))
	if c.cli.Keys.AreRelayed() {
		maps.Copy(setting.Env, needs.SetEnv)
		c.cli.Files = needs.Files
	}
	for name, value := range setting.Env {
		setting.Env[name] = c.cli.Keys.Mask(value)
	}
	if err := c.cli.Check(); err != nil {
		return nil, err
	}
	unmet, err := c.cli.Unmet(func(path string) bool { return c.isGuarded(ctx, path) })
	if err != nil {
		return nil, err
	}
	c.Warnings = append(c.Warnings, unmet...)
	return c, nil
}

// ForCommands is New for a setup and a check alone, which need no plugin.
func ForCommands(a Attempt, settings home.SandboxSettings, catalog *plugin.Catalog) (*Confinement, error) {
	root := paths.Real(cmp.Or(a.Journal.Checkout, a.Record.Cwd))
	if repository := git.RootOf(root); repository != "" && !holds(repository, os.Getenv("HOME")) {
		root = repository
	}
	box, err := boxFor(a, settings, root)
	return &Confinement{
		Secrets: map[string]string{}, dir: a.Dir, root: root, catalog: catalog, command: box, commandVariables: slices.Concat(settings.AllowEnv, a.Asked.Variables),
	}, err
}

// Again is New for an attempt that has ended, with the lists that it had.
func Again(ctx context.Context, h home.Home, r session.Record, journal session.Journal, plugin *adapter.Adapter) (*Confinement, error) {
	dir := session.Dir(h, r.ID)
	options, err := adapter.OptionsOf(dir)
	if err != nil {
		return nil, err
	}
	return New(ctx, Attempt{Home: h, Dir: dir, Record: r, Journal: journal, Asked: options.Sandbox, Plugin: plugin, Needs: sdk.NeedsRequest{SessionID: r.SessionID}, Transcript: r.TranscriptPath})
}

// boxFor has what the user allows. Each project has build caches of its own, so that none can spoil another's.
func boxFor(a Attempt, settings home.SandboxSettings, root string) (sandbox.Box, error) {
	box := sandbox.Box{
		Dir:        a.Record.Cwd,
		ReadOnly:   a.Record.Permission == sdk.ReadOnly,
		Project:    []string{a.Journal.Project, root},
		Cache:      a.Home.Path("cache", "sandbox", fmt.Sprintf("%.12x", sha256.Sum256([]byte(root)))),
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
	if project := a.Journal.Project; holds(project, box.Dir) && !holds(project, box.Home) {
		box.Read = append(box.Read, project)
	}
	return box, nil
}

func (c *Confinement) addCLI(a Attempt, needs sdk.Needs) {
	setting := a.Plugin.Setting
	c.ownNames, c.nativeID, c.transcript = needs.Guard, a.Needs.SessionID, a.Transcript
	c.cli = c.command
	c.addKeys(a, needs)
	c.addLogins(needs)
	box := c.cli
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
	box.State = []string{setting.RunDir, setting.SessionDir, string(a.Dir.Inbox())}
	box.Private = map[string]string{}
	for _, folder := range slices.Compact(slices.Sorted(slices.Values(needs.WriteDirs))) {
		own := newSessionFolder(folder, setting.SessionDir, needs.Read)
		if box.Private[folder] = own.Private; filepath.IsAbs(folder) && !slices.Contains(needs.Read, folder) {
			c.sessions = append(c.sessions, own)
		}
	}
	box.Hosts = slices.Clone(box.Hosts)
	for _, named := range needs.Hosts {
		host, err := sandbox.ParseHost(named)
		if err != nil {
			c.Warnings = append(c.Warnings, fmt.Sprintf("the sandbox leaves out a server in the settings of %s: %v", a.Plugin.Name, err))
			continue
		}
		if !box.Keys.Covers(host) {
			box.Hosts = append(box.Hosts, host)
		}
	}
	c.cli = box
}

// Summarize describes the CLI's sandbox.
func (c *Confinement) Summarize(ctx context.Context, env map[string]string) (sandbox.Summary, error) {
	box := c.cli
	if err := c.addRepository(ctx, &box); err != nil {
		return sandbox.Summary{}, err
	}
	summary, err := box.Summarize(env)
	summary.Guarded, _ = c.guardedNames(ctx) // A run tells of a plugin that cannot be asked.
	summary.Guarded = append(summary.Guarded, ".git")
	return summary, err
}

// CommandVariables returns this process's variables as far as a setup or a check gets them.
func (c *Confinement) CommandVariables() map[string]string {
	return c.variables(c.command.Outside, nil)
}

// variables returns those that enter: the user's, and any that a pattern names.
func (c *Confinement) variables(env map[string]string, patterns []string) map[string]string {
	inside := c.command.Variables(env, slices.Concat(c.commandVariables, patterns))
	if len(c.command.Hosts) == 0 && inside["UV_OFFLINE"] == "" { // uv builds a copy anew, and would not make do with its cache.
		inside["UV_OFFLINE"] = "1"
	}
	return inside
}
