package run

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/install"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/internal/probe"
	"github.com/apx-runtimes/apx/sdk"
)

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
	level, err := permissionFor(a.runtime, cmp.Or(a.Permission, a.Inherited), a.Ceiling)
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
		os.WriteFile(request.SystemPromptFile, []byte(a.system), files.PrivateFile), os.WriteFile(request.PromptFile, []byte(a.fullPrompt()), files.PrivateFile),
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

	self, err := install.Current()
	if err != nil {
		return err
	}
	first, _ := probe.Find("apx", env["PATH"])
	if first, _ = filepath.EvalSymlinks(first); first == self.Path {
		return nil
	}
	// A folder of its own, because apx's may hold programs that would shadow the user's.
	bin := a.dir.Path("bin")
	env["PATH"] = bin + string(filepath.ListSeparator) + cmp.Or(env["PATH"], "/usr/bin:/bin")
	return cmp.Or(os.Mkdir(bin, files.PrivateDir), os.Symlink(self.Link, filepath.Join(bin, "apx")))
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
