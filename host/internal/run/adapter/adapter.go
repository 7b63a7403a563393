// Package adapter calls a runtime's plugin about one attempt, be that planned, under way or long past.
package adapter

import (
	"context"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/question"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/sdk"
)

// Adapter is a plugin with the context of its calls. It serves one caller at a time.
type Adapter struct {
	*plugin.Runtime
	Setting sdk.Context
	// Installed tells that the CLI was found.
	Installed bool

	dir session.RunDir
}

// New binds a plugin that has started to an attempt whose folders are under h.
func New(runtime *plugin.Runtime, h home.Home, r session.Record, journal session.Journal) *Adapter {
	dir := session.Dir(h, r.ID)
	setting, installed := runtime.Context()
	setting.Dir = r.Cwd
	setting.CheckoutDir = journal.Checkout
	setting.Sandboxed = r.Sandbox
	setting.Timeout = journal.Timeout
	setting.State = journal.State
	setting.RunDir = dir.Plugin()
	setting.SessionDir = string(session.ThreadOf(h, journal.Thread))
	return &Adapter{Runtime: runtime, Setting: setting, Installed: installed, dir: dir}
}

// Reopen starts the plugin of an earlier attempt, with this process's environment in place of the attempt's.
// The caller must close it.
func Reopen(ctx context.Context, h home.Home, log hclog.Logger, r session.Record, journal session.Journal) (*Adapter, error) {
	project, err := apc.Recall(h, r.ProjectID(), journal.Project, r.Cwd)
	if err != nil {
		return nil, err
	}
	catalog, err := plugin.Load(h, log, project.Root, journal.DirProject)
	if err != nil {
		return nil, err
	}
	runtime, err := catalog.Resolve(ctx, r.Runtime)
	if err != nil {
		return nil, err
	}
	if err := runtime.Start(ctx); err != nil {
		return nil, err
	}
	return New(runtime, h, r, journal), nil
}

// BuildArgs asks how to start the CLI. Later calls get the state that it returns.
func (a *Adapter) BuildArgs(ctx context.Context, request sdk.Request) (sdk.Command, error) {
	command, err := plugin.Ask(ctx, a.Runtime, func(c *pluginclient.Client) (sdk.Command, error) { return c.BuildArgs(ctx, a.Setting, request) })
	if len(command.State) > 0 {
		a.Setting.State = command.State
	}
	return command, err
}

// SandboxNeeds asks what the CLI needs in the sandbox.
func (a *Adapter) SandboxNeeds(ctx context.Context, request sdk.NeedsRequest) (sdk.Needs, error) {
	return plugin.Ask(ctx, a.Runtime, func(c *pluginclient.Client) (sdk.Needs, error) { return c.SandboxNeeds(ctx, a.Setting, request) })
}

// ParseResult asks what the output of an attempt that has ended means.
func (a *Adapter) ParseResult(ctx context.Context, journal session.Journal) (sdk.Result, error) {
	outcome := sdk.Outcome{ExitCode: journal.ExitCode, End: journal.End, StdoutFile: a.dir.Stdout(), StderrFile: a.dir.Stderr()}
	if journal.Asks {
		outcome.Allowed = question.In(a.dir).Allowed()
	}
	return plugin.Ask(ctx, a.Runtime, func(c *pluginclient.Client) (sdk.Result, error) { return c.ParseResult(ctx, a.Setting, outcome) })
}

// LocateTranscript asks where the CLI keeps its log of a native session.
func (a *Adapter) LocateTranscript(ctx context.Context, nativeID string) (sdk.Location, error) {
	return plugin.Ask(ctx, a.Runtime, func(c *pluginclient.Client) (sdk.Location, error) {
		return c.LocateTranscript(ctx, a.Setting, nativeID)
	})
}

// ReadTranscript passes emit each message of the transcript at path once, even if the plugin fails half way and starts again.
func (a *Adapter) ReadTranscript(ctx context.Context, path string, emit func(sdk.Message)) error {
	emitted := 0
	return a.Call(ctx, func(c *pluginclient.Client) error {
		read := 0
		return c.ReadTranscript(ctx, a.Setting, path, func(m sdk.Message) {
			read++
			if read > emitted {
				emitted++
				emit(m)
			}
		})
	})
}

// Failure describes an error of the plugin's as the failure of a run.
func Failure(err error) *sdk.Failure {
	return &sdk.Failure{Kind: sdk.KindPlugin, Message: err.Error(), Hint: "--log-level debug shows the plugin's own log"}
}
