package run

import (
	"cmp"
	"context"
	"errors"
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
	// thread is set when the attempt goes on with a native session.
	thread *thread

	system    string
	setting   sdk.Context
	installed bool
	command   sdk.Command
	redact    func(string) string
}

// newAttempt resolves names and builds the system prompt. The caller must release it.
func newAttempt(ctx context.Context, o order, scratch home.Home) (*attempt, error) {
	catalog, err := o.Launcher.Catalog(o.Project.Root)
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
	a := &attempt{order: o, runtime: runtime, scratch: scratch, dir: session.Dir(scratch, id), redact: o.Launcher.redactor(runtime.Env()), warnings: runtime.Warnings()}
	a.record = session.Record{
		Format: session.Format, ID: id, Agent: o.Agent, Runtime: runtime.Name, Status: session.Running, Started: session.Now(),
		Cwd: o.Dir, Denied: []string{}, Plugin: runtime.Binary.ID, PluginSHA256: runtime.Binary.Sum.Hex, Prompt: a.redact(o.Prompt),
	}
	a.record.Path = session.PathFor(o.Launcher.Home, o.Project.ID, a.record)
	fallbackTimeout := foregroundTimeout
	if o.Background {
		fallbackTimeout = backgroundTimeout
	}
	a.journal = session.Journal{
		Project: o.Project.Root, Thread: id, Supervisor: process.Identify(os.Getpid()), ExitCode: -1, HadArgs: len(o.Args) > 0,
		Timeout: cmp.Or(o.Timeout, runtime.Settings.Timeout.Duration, fallbackTimeout),
	}
	a.journal.Record, _ = filepath.Rel(string(o.Launcher.Home), a.record.Path)
	if o.Parent != "" {
		if err := a.continueParent(); err != nil {
			return nil, err
		}
	}
	if err := a.buildSystemPrompt(); err != nil {
		a.release()
		return nil, err
	}
	return a, nil
}

func (a *attempt) continueParent() error {
	parent, err := session.Read(a.Parent)
	if err != nil {
		return err
	}
	if a.thread, err = a.Launcher.claimThread(parent); err != nil {
		return err
	}
	a.record.Parent, a.record.Relation, a.record.SessionID = parent.Name(), session.FollowUp, a.thread.nativeID
	if a.Launcher.journalOf(parent).HadArgs && len(a.Args) == 0 {
		a.warnings = append(a.warnings, parent.Name()+" ran with --runtime-arg, which is not remembered; pass it again, or set args in runtimes.toml")
	}
	a.journal.Thread, a.journal.State, a.system = a.thread.Name(), a.thread.state, a.thread.system
	return nil
}

func (a *attempt) buildSystemPrompt() (err error) {
	if a.system == "" {
		var warnings []string
		a.system, warnings, err = a.Project.SystemPrompt(a.Launcher.Home, a.Agent, apc.OnRuntime(a.runtime.Binary.ID))
		a.warnings = append(a.warnings, warnings...)
	}
	if a.Interactive {
		a.system = apc.ForPerson(a.system)
	}
	if size := len(a.system) + len(a.Prompt); size > files.MaxText {
		return fault.Usage.Errorf("the prompt and the system prompt come to %d bytes, over the limit of 8 MiB; shorten them, or name a file for the runtime to read", size)
	}
	return err
}

// release ends the plugin and frees the native session.
func (a *attempt) release() {
	if a.runtime != nil {
		a.runtime.Close()
	}
	if a.thread != nil {
		a.thread.lock.Close()
	}
}

// mode is how the CLI is to be started. The plugin must have started.
func (a *attempt) mode() (sdk.Mode, error) {
	switch {
	case a.thread == nil:
		return sdk.ModeNew, nil
	case a.Interactive && a.runtime.Info.Interactive:
		return sdk.ModeInteractive, nil
	case !a.Interactive && a.runtime.Info.FollowUp:
		return sdk.ModeFollowUp, nil
	}
	return "", fault.Usage.Errorf("%s cannot go on with a session in this way; start a new run", a.runtime.Name)
}

// plan fills the run's folder and asks the plugin for the command.
func (a *attempt) plan(ctx context.Context) error {
	if err := a.runtime.Start(ctx); err != nil {
		return err
	}
	if err := a.runtime.CheckCLI(ctx); err != nil {
		return err
	}
	level, err := permissionFor(a.runtime, a.Permission, a.Ceiling)
	if err != nil {
		return err
	}
	mode, err := a.mode()
	if err != nil {
		return err
	}
	a.record.Permission, a.record.PluginVersion = level, plain.Line(a.runtime.Info.Version, 100)
	a.loadSetting()
	request := sdk.Request{
		Mode: mode, SessionID: a.record.SessionID, SystemPromptFile: a.dir.SystemPrompt(), PromptFile: a.dir.Prompt(), Permission: level,
		ExtraArgs: slices.Concat(a.runtime.Settings.Args, a.Args), UUID: a.UUID, Inbox: a.dir.Inbox(),
	}
	err = cmp.Or(
		os.MkdirAll(a.setting.RunDir, files.PrivateDir), os.MkdirAll(a.setting.SessionDir, files.PrivateDir), os.Mkdir(request.Inbox, files.PrivateDir),
		os.WriteFile(request.SystemPromptFile, []byte(a.system), files.PrivateFile), os.WriteFile(request.PromptFile, []byte(a.Prompt), files.PrivateFile),
		a.addRunVariables(),
	)
	if err != nil {
		return unwritable(a.scratch, err)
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
	a.setting.RunDir, a.setting.SessionDir = a.dir.Path("plugin"), string(session.ThreadOf(a.scratch, a.journal.Thread))
	if a.thread != nil {
		a.setting.SessionDir = string(a.thread.Thread)
	}
}

func (a *attempt) addRunVariables() error {
	env := a.setting.Env
	delete(env, process.SpareVariable)
	if env["APX_HOME"] != "" {
		env["APX_HOME"] = string(a.Launcher.Home) // which may have been relative
	}
	if env["PWD"] = a.Dir; a.Interactive {
		return nil
	}
	env[sessionVariable], env[inboxVariable] = a.record.ID, a.dir.Inbox()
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

func (a *attempt) writePluginFiles() error {
	for name, content := range a.command.Files {
		if err := os.WriteFile(filepath.Join(a.setting.RunDir, name), content, files.PrivateFile); err != nil {
			return err
		}
	}
	return nil
}

func unwritable(h home.Home, cause error) error {
	if path, ok := errors.AsType[*os.PathError](cause); ok {
		cause = path.Err
	}
	return fault.Other.Errorf("the run was not started, because %s cannot be written to: %v; free some space or mend its permissions, or set APX_HOME to another folder",
		home.Abbreviate(string(h)), cause)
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
