package run

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/google/uuid"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/internal/probe"
	"github.com/apx-runtimes/apx/sdk"
)

// attempt is one run on one runtime, from its plan to its final record.
type attempt struct {
	order
	runtime *plugin.Runtime
	// scratch holds the run's folders: the apx home, or a temporary one in a dry run.
	scratch  home.Home
	dir      session.RunDir
	record   session.Record
	journal  session.Journal
	warnings []string

	system    string
	setting   sdk.Context
	installed bool
	command   sdk.Command
	redact    func(string) string
}

// newAttempt resolves names and builds the system prompt. It writes nothing.
func newAttempt(ctx context.Context, o order, scratch home.Home) (*attempt, error) {
	catalog, err := o.Launcher.Catalog()
	if err != nil {
		return nil, err
	}
	runtime, err := catalog.Resolve(ctx, o.Runtime)
	if err != nil {
		return nil, err
	}
	if o.UUID == "" {
		o.UUID = uuid.NewString()
	}
	id := session.IDOf(o.UUID)
	a := &attempt{order: o, runtime: runtime, scratch: scratch, dir: session.Dir(scratch, id), redact: plain.Redactor(runtime.Env())}
	if a.system, a.warnings, err = o.Project.SystemPrompt(o.Launcher.Home, o.Agent, apc.OnRuntime(runtime.Binary.ID)); err != nil {
		return nil, err
	}
	if size := len(a.system) + len(o.Prompt); size > files.MaxText {
		return nil, fault.Usage.Errorf("the prompt and the system prompt come to %d bytes, over the limit of 8 MiB; shorten them, or name a file for the runtime to read", size)
	}
	a.record = session.Record{
		Format: session.Format, ID: id, Agent: o.Agent, Runtime: runtime.Name, Status: session.Running, Started: session.Now(),
		Cwd: o.Dir, Denied: []string{}, Plugin: runtime.Binary.ID, Prompt: a.redact(o.Prompt),
	}
	a.record.Path = session.PathFor(o.Launcher.Home, o.Project.ID, a.record)
	fallbackTimeout := foregroundTimeout
	if o.Background {
		fallbackTimeout = backgroundTimeout
	}
	a.journal = session.Journal{
		Project: o.Project.Root, Thread: id, Supervisor: process.Identify(os.Getpid()), ExitCode: -1,
		Timeout: cmp.Or(o.Timeout, runtime.Settings.Timeout.Duration, fallbackTimeout),
	}
	a.journal.Record, err = filepath.Rel(string(o.Launcher.Home), a.record.Path)
	return a, err
}

// plan fills the run's folder and asks the plugin for the command.
func (a *attempt) plan(ctx context.Context) error {
	if err := a.runtime.Start(ctx); err != nil {
		return err
	}
	level, err := permissionFor(a.runtime, a.Permission, a.Ceiling)
	if err != nil {
		return err
	}
	a.record.Permission, a.record.PluginVersion = level, plain.Line(a.runtime.Info.Version, 100)
	a.loadSetting()
	request := sdk.Request{
		Mode: sdk.ModeNew, SystemPromptFile: a.dir.SystemPrompt(), PromptFile: a.dir.Prompt(), Permission: level,
		ExtraArgs: slices.Concat(a.runtime.Settings.Args, a.Args), UUID: a.UUID, Inbox: a.dir.Inbox(),
	}
	err = cmp.Or(
		os.MkdirAll(a.setting.RunDir, files.PrivateDir), os.MkdirAll(a.setting.SessionDir, files.PrivateDir), os.Mkdir(request.Inbox, files.PrivateDir),
		os.WriteFile(request.SystemPromptFile, []byte(a.system), files.PrivateFile), os.WriteFile(request.PromptFile, []byte(a.Prompt), files.PrivateFile),
		a.addRunVariables(),
	)
	if err != nil {
		return a.unwritable(err)
	}
	err = a.runtime.Call(ctx, func(c *pluginclient.Client) (err error) {
		a.command, err = c.BuildArgs(ctx, a.setting, request)
		return err
	})
	if len(a.command.State) > 0 {
		a.journal.State, a.setting.State = a.command.State, a.command.State
	}
	return err
}

// loadSetting works out the context of the plugin's calls. The plugin must have started.
func (a *attempt) loadSetting() {
	a.setting, a.installed = a.runtime.Context()
	a.setting.Dir, a.setting.Timeout, a.setting.State = a.record.Cwd, a.journal.Timeout, a.journal.State
	a.setting.RunDir, a.setting.SessionDir = a.dir.Path("plugin"), a.scratch.Path("threads", a.journal.Thread)
}

func (a *attempt) addRunVariables() error {
	env := a.setting.Env
	delete(env, process.SpareVariable)
	if env["APX_HOME"] != "" {
		env["APX_HOME"] = string(a.Launcher.Home) // which may have been relative
	}
	env["PWD"], env[sessionVariable], env[inboxVariable] = a.Dir, a.record.ID, a.dir.Inbox()
	env[depthVariable], env[permissionVariable] = strconv.Itoa(a.Depth), string(a.record.Permission)

	self, err := plugin.Self()
	if err != nil {
		return err
	}
	first, _ := probe.Find("apx", env["PATH"])
	if first, _ = filepath.EvalSymlinks(first); first == self {
		return nil
	}
	// A folder of its own, because apx's may hold programs that would shadow the user's.
	bin := a.dir.Path("bin")
	env["PATH"] = bin + string(filepath.ListSeparator) + cmp.Or(env["PATH"], "/usr/bin:/bin")
	return cmp.Or(os.Mkdir(bin, files.PrivateDir), os.Symlink(self, filepath.Join(bin, "apx")))
}

// environment is what the CLI starts with.
func (a *attempt) environment() map[string]string {
	env := maps.Clone(a.setting.Env)
	for _, name := range a.command.UnsetEnv {
		delete(env, name)
	}
	maps.Copy(env, a.command.SetEnv)
	for _, name := range runVariables {
		env[name] = a.setting.Env[name]
	}
	return env
}

func (a *attempt) unwritable(cause error) error {
	if path, ok := errors.AsType[*os.PathError](cause); ok {
		cause = path.Err
	}
	return fault.Other.Errorf("the run was not started, because %s cannot be written to: %v; free some space or mend its permissions, or set APX_HOME to another folder",
		home.Abbreviate(string(a.scratch)), cause)
}

// notInstalled is the failure of a run whose CLI is missing.
func (a *attempt) notInstalled(ctx context.Context) *sdk.Failure {
	failure := &sdk.Failure{Kind: sdk.KindNotInstalled, Message: a.setting.Binary + " is not installed, or not on PATH"}
	if a.runtime.Settings.Binary != "" {
		failure.Message = a.setting.Binary + " is not an executable that apx can find"
		failure.Hint = "correct its binary in " + home.Abbreviate(a.Launcher.Home.SettingsPath())
	} else if found, _ := a.runtime.Detect(ctx); found.InstallHint != "" {
		failure.Hint = "install it: " + found.InstallHint
	}
	return failure
}
