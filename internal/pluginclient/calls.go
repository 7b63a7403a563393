package pluginclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/apx-runtimes/apx/internal/wire"
	"github.com/apx-runtimes/apx/sdk"
)

// Levels lists the permission levels from the narrowest to the widest.
var Levels = []sdk.Permission{sdk.ReadOnly, sdk.Edit, sdk.Full}

// FailureKinds lists the kinds of failure.
var FailureKinds = []sdk.FailureKind{
	sdk.KindNotInstalled, sdk.KindAuth, sdk.KindRateLimit, sdk.KindUnavailable, sdk.KindInvalidRequest, sdk.KindRuntime, sdk.KindPlugin,
	sdk.KindBudget, sdk.KindSchema,
}

// RunOptions lists the options that a plugin can honour.
var RunOptions = []sdk.Option{
	sdk.OptionModel, sdk.OptionSchema, sdk.OptionImages, sdk.OptionMCP, sdk.OptionAllow, sdk.OptionMaxTurns, sdk.OptionMaxCost, sdk.OptionRawPrompt,
	sdk.OptionAsk, sdk.OptionUsage,
}

// Info is a plugin's description and the optional calls that it answers.
type Info struct {
	sdk.Description
	Events     bool
	Transcript bool
	Redirect   bool
	Needs      bool
	TwoWay     bool
	Preflight  bool
	Sample     []byte
	// Presets are the other runtimes that the plugin offers.
	Presets []Info
}

// Honours tells whether the plugin takes a run option.
func (i Info) Honours(option sdk.Option) bool { return slices.Contains(i.Options, option) }

// Refusal is a plugin's answer that a request cannot be run. Any other error means that the plugin is broken.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// describe sets PluginID, and Info for the preset if there is one.
func (c *Client) describe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.patience())
	defer cancel()
	d, err := c.rpc.Describe(ctx, &wire.DescribeRequest{})
	if err != nil {
		return c.explain("Describe", err)
	}
	c.Info, err = infoOf(d)
	if err != nil {
		return err
	}
	c.PluginID = c.Info.ID
	for _, described := range d.GetPresets() {
		preset, err := infoOf(described)
		if err != nil {
			return fmt.Errorf("its preset %q: %w", described.GetId(), err)
		}
		preset.Version = c.Info.Version
		preset.Aliases = nil
		c.Info.Presets = append(c.Info.Presets, preset)
	}
	if c.preset == "" {
		return nil
	}
	i := slices.IndexFunc(c.Info.Presets, func(preset Info) bool { return preset.ID == c.preset })
	if i < 0 {
		return fmt.Errorf("it no longer offers %s", c.preset)
	}
	c.Info = c.Info.Presets[i]
	return nil
}

func infoOf(d *wire.DescribeResponse) (Info, error) {
	has := func(capability string) bool { return slices.Contains(d.GetCapabilities(), capability) }
	info := Info{Events: has(wire.HasEvents), Transcript: has(wire.HasTranscript), Redirect: has(wire.CanRedirect), Description: sdk.Description{
		ID: d.GetId(), Aliases: d.GetAliases(), Version: d.GetVersion(), Binary: d.GetBinary(),
		DefaultPermission: sdk.Permission(d.GetDefaultPermission()), FollowUp: has(wire.CanFollowUp), Interactive: has(wire.CanInteract),
		ReadDirs: has(wire.CanReadDirs), LiteralPrompt: has(wire.IsLiteral), Keys: has(wire.HasKeys),
		Cost: has(wire.HasCost) || has(string(sdk.OptionMaxCost)),
	}}
	info.Needs = has(wire.HasNeeds)
	info.TwoWay = has(wire.CanConverse)
	info.Preflight = has(wire.HasPreflight)
	info.Sample = d.GetSample()
	for _, level := range Levels {
		if slices.Contains(d.GetPermissions(), string(level)) {
			info.Permissions = append(info.Permissions, level)
		}
	}
	for _, option := range RunOptions {
		if has(string(option)) {
			info.Options = append(info.Options, option)
		}
	}
	if info.ID == "" || info.Binary == "" || !slices.Contains(info.Permissions, info.DefaultPermission) {
		return Info{}, errors.New("its description needs an id, a binary, and a default permission that is among its levels (read-only, edit, full)")
	}
	return info, nil
}

// Detect asks whether the CLI is installed.
func (c *Client) Detect(ctx context.Context, setting sdk.Context) (sdk.Detection, error) {
	ctx, cancel := context.WithTimeout(ctx, c.patience())
	defer cancel()
	d, err := c.rpc.Detect(ctx, &wire.DetectRequest{Context: c.wireContext(setting)})
	if err != nil {
		return sdk.Detection{}, c.explain("Detect", err)
	}
	return sdk.Detection{Found: d.GetFound(), Path: d.GetPath(), Version: d.GetVersion(), Reason: d.GetReason(), InstallHint: d.GetInstallHint()}, nil
}

// BuildArgs asks how to start the CLI. The prompts travel as the request's two files.
func (c *Client) BuildArgs(ctx context.Context, setting sdk.Context, r sdk.Request) (sdk.Command, error) {
	ctx, cancel := context.WithTimeout(ctx, c.patience())
	defer cancel()
	b, err := c.rpc.BuildArgs(ctx, c.wireRequest(setting, r))
	if status.Code(err) == codes.InvalidArgument {
		return sdk.Command{}, Refusal(status.Convert(err).Message())
	} else if err != nil {
		return sdk.Command{}, c.explain("BuildArgs", err)
	}
	for name := range b.GetFiles() {
		if !isPlainName(name) {
			return sdk.Command{}, fmt.Errorf("BuildArgs asked for the file %q, which is not a plain file name", name)
		}
	}
	if launcher := b.GetLauncher(); len(launcher) > 0 && !filepath.IsAbs(launcher[0]) {
		return sdk.Command{}, fmt.Errorf("BuildArgs asked for the launcher %q, which is not an absolute path", launcher[0])
	}
	if b.GetTwoWay() && !c.Info.TwoWay {
		return sdk.Command{}, errors.New("BuildArgs asked for a two-way run, and the plugin has no Converse")
	}
	return sdk.Command{
		Args: b.GetArgs(), Stdin: b.GetStdin(), TwoWay: b.GetTwoWay(), SetEnv: b.GetSetEnv(), UnsetEnv: b.GetUnsetEnv(),
		Files: b.GetFiles(), Warnings: b.GetWarnings(), State: b.GetState(), Model: b.GetModel(), Launcher: b.GetLauncher(),
	}, nil
}

// ParseResult asks what a run's output means.
func (c *Client) ParseResult(ctx context.Context, setting sdk.Context, o sdk.Outcome) (sdk.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, c.deadlineToRead(o.StdoutFile, o.StderrFile))
	defer cancel()
	p, err := c.rpc.ParseResult(ctx, &wire.ParseResultRequest{
		Context: c.wireContext(setting), ExitCode: int32(o.ExitCode), End: string(o.End), StdoutFile: o.StdoutFile, StderrFile: o.StderrFile,
		Allowed: o.Allowed,
	})
	if err != nil {
		return sdk.Result{}, c.explain("ParseResult", err)
	}
	result := sdk.Result{
		Reply: wire.Text(string(p.GetReply())), SessionID: p.GetSessionId(), TranscriptPath: p.GetTranscriptPath(),
		InputTokens: p.InputTokens, OutputTokens: p.OutputTokens, CostUSD: p.CostUsd, Denied: p.GetDenied(), State: p.GetState(),
		IgnoreExitCode: p.GetIgnoreExitCode(), Model: p.GetModel(), Usage: usageOf(p.GetUsage()),
	}
	result.Failure = failureOf(p.GetFailure())
	return result, nil
}

func failureOf(f *wire.Failure) *sdk.Failure {
	if f == nil {
		return nil
	}
	failure := &sdk.Failure{Kind: sdk.FailureKind(f.GetKind()), Message: f.GetMessage(), Hint: f.GetHint()}
	if f.GetResetsAt() > 0 {
		failure.ResetsAt = time.Unix(f.GetResetsAt(), 0).UTC()
	}
	return failure
}

// Preflight asks what keeps the CLI from working on this machine, if anything does.
func (c *Client) Preflight(ctx context.Context, setting sdk.Context, r sdk.PreflightRequest) (*sdk.Failure, error) {
	ctx, cancel := context.WithTimeout(ctx, c.patience())
	defer cancel()
	p, err := c.rpc.Preflight(ctx, &wire.PreflightRequest{Context: c.wireContext(setting), Permission: string(r.Permission), ExtraArgs: r.ExtraArgs})
	if err != nil {
		return nil, c.explain("Preflight", err)
	}
	failure := failureOf(p.GetFailure())
	if failure != nil && !slices.Contains(FailureKinds, failure.Kind) {
		failure.Kind = sdk.KindRuntime
	}
	return failure, nil
}

// LocateTranscript asks where the CLI keeps its log of a session.
func (c *Client) LocateTranscript(ctx context.Context, setting sdk.Context, sessionID string) (sdk.Location, error) {
	ctx, cancel := context.WithTimeout(ctx, c.patience())
	defer cancel()
	l, err := c.rpc.LocateTranscript(ctx, &wire.LocateTranscriptRequest{Context: c.wireContext(setting), SessionId: sessionID})
	if err != nil {
		return sdk.Location{}, c.explain("LocateTranscript", err)
	}
	return sdk.Location{Path: l.GetPath(), Args: l.GetArgs(), SetEnv: l.GetSetEnv()}, nil
}

// ReadTranscript calls emit with each entry of the transcript at path.
func (c *Client) ReadTranscript(ctx context.Context, setting sdk.Context, path string, emit func(sdk.Message)) error {
	ctx, cancel := context.WithTimeout(ctx, c.deadlineToRead(path))
	defer cancel()
	stream, err := c.rpc.ReadTranscript(ctx, &wire.ReadTranscriptRequest{Context: c.wireContext(setting), Path: path, ToolResults: true})
	for err == nil {
		var m *wire.ReadTranscriptResponse
		if m, err = stream.Recv(); err == nil {
			emit(sdk.Message{Role: sdk.Role(m.GetRole()), Text: m.GetText(), Tool: toolOf(m.GetTool()), Outcome: outcomeOf(m.GetOutcome())})
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return c.explain("ReadTranscript", err)
}

// Redirect asks how to make the CLI use a scripted model.
func (c *Client) Redirect(ctx context.Context, setting sdk.Context, m sdk.ScriptedModel) (sdk.Redirection, error) {
	ctx, cancel := context.WithTimeout(ctx, c.patience())
	defer cancel()
	r, err := c.rpc.Redirect(ctx, &wire.RedirectRequest{Context: c.wireContext(setting), Url: m.URL, Home: m.Home, File: m.File, Text: m.Text})
	if err != nil {
		return sdk.Redirection{}, c.explain("Redirect", err)
	}
	for name := range r.GetFiles() {
		if !filepath.IsLocal(name) {
			return sdk.Redirection{}, fmt.Errorf("it asked in Redirect for the file %q, which is not within the home", name)
		}
	}
	redirection := sdk.Redirection{Env: r.GetEnv(), Files: r.GetFiles(), EstimatesTokens: r.GetEstimatesTokens()}
	for _, answer := range r.GetWrites() {
		redirection.Writes = append(redirection.Writes, sdk.Answer{Text: answer.GetText(), Tool: answer.GetTool(), Arguments: answer.GetArguments()})
	}
	return redirection, nil
}

// SandboxNeeds asks what the CLI needs in the sandbox.
func (c *Client) SandboxNeeds(ctx context.Context, setting sdk.Context, r sdk.NeedsRequest) (sdk.Needs, error) {
	ctx, cancel := context.WithTimeout(ctx, c.patience())
	defer cancel()
	n, err := c.rpc.SandboxNeeds(ctx, &wire.SandboxNeedsRequest{
		Context: c.wireContext(setting), Model: r.Model, ExtraArgs: r.ExtraArgs, SessionId: r.SessionID, GuardsPaths: true,
	})
	if status.Code(err) == codes.InvalidArgument {
		return sdk.Needs{}, Refusal(status.Convert(err).Message())
	}
	if err != nil {
		return sdk.Needs{}, c.explain("SandboxNeeds", err)
	}
	for _, name := range n.GetGuard() {
		if !filepath.IsLocal(name) || name == "." || filepath.Clean(name) != name {
			return sdk.Needs{}, fmt.Errorf("SandboxNeeds asked to guard %q, which is not a plain name or path", name)
		}
	}
	needs := sdk.Needs{
		Read: n.GetRead(), Copy: n.GetCopy(), WriteDirs: n.GetWriteDirs(), WriteFiles: n.GetWriteFiles(), Scratch: n.GetScratch(), Seeds: n.GetSeeds(),
		Guard: n.GetGuard(), Variables: n.GetVariables(), Hosts: n.GetHosts(),
	}
	if !c.Info.Keys {
		return needs, nil
	}
	needs.SetEnv, needs.Files, needs.Authorities = n.GetSetEnv(), n.GetFiles(), n.GetAuthorities()
	for _, key := range n.GetKeys() {
		needs.Keys = append(needs.Keys, sdk.Key{Value: key.GetValue(), URL: key.GetUrl()})
	}
	for _, login := range n.GetLogins() {
		needs.Logins = append(needs.Logins, sdk.Login{File: login.GetFile(), Fields: login.GetFields(), RenewalHosts: login.GetRenewalHosts()})
	}
	return needs, nil
}

func isPlainName(name string) bool {
	return filepath.IsLocal(name) && name != "." && !strings.Contains(name, "/")
}

// deadlineToRead adds a second for every 2 MiB of the files.
func (c *Client) deadlineToRead(paths ...string) time.Duration {
	deadline := c.patience()
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			deadline += time.Duration(info.Size()>>21) * time.Second
		}
	}
	return deadline
}

func (c *Client) explain(call string, err error) error {
	switch status.Code(err) {
	case codes.DeadlineExceeded:
		return fmt.Errorf("%s did not answer in time", call)
	case codes.Unavailable:
		c.drain()
		return c.withLastWords("it crashed in " + call)
	}
	return fmt.Errorf("%s failed: %s", call, status.Convert(err).Message())
}
