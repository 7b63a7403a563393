package sdk

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/apx-runtimes/apx/internal/wire"
)

// server puts a Runtime on the wire.
type server struct {
	wire.UnimplementedRuntimeServer
	runtime Runtime
}

func (s *server) Describe(context.Context, *wire.DescribeRequest) (*wire.DescribeResponse, error) {
	response := wireDescription(s.runtime)
	for _, preset := range presetsOf(s.runtime) {
		response.Presets = append(response.Presets, wireDescription(preset))
	}
	return response, nil
}

func (s *server) Detect(ctx context.Context, in *wire.DetectRequest) (*wire.DetectResponse, error) {
	runtime, err := s.runtimeFor(in.GetContext())
	if err != nil {
		return nil, err
	}
	d, err := runtime.Detect(ctx, contextOf(in.GetContext()))
	if err != nil {
		return nil, err
	}
	return &wire.DetectResponse{
		Found: d.Found, Path: wire.Text(d.Path), Version: wire.Text(d.Version), Reason: wire.Text(d.Reason), InstallHint: d.InstallHint,
	}, nil
}

func (s *server) BuildArgs(ctx context.Context, in *wire.BuildArgsRequest) (*wire.BuildArgsResponse, error) {
	runtime, err := s.runtimeFor(in.GetContext())
	if err != nil {
		return nil, err
	}
	request, err := requestOf(in)
	if err != nil {
		return nil, err
	}
	c, err := runtime.BuildArgs(ctx, contextOf(in.GetContext()), request)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	if c.TwoWay && !in.GetTwoWay() {
		return nil, status.Error(codes.InvalidArgument, "this apx cannot write to a running CLI, which this plugin needs; upgrade apx")
	}
	response := &wire.BuildArgsResponse{
		Args: c.Args, Stdin: c.Stdin, TwoWay: c.TwoWay, SetEnv: c.SetEnv, UnsetEnv: c.UnsetEnv, Files: c.Files, State: c.State,
		Launcher: c.Launcher, Model: wire.Text(c.Model),
	}
	for _, warning := range c.Warnings {
		response.Warnings = append(response.Warnings, wire.Text(warning))
	}
	return response, nil
}

func (s *server) ParseResult(ctx context.Context, in *wire.ParseResultRequest) (*wire.ParseResultResponse, error) {
	runtime, err := s.runtimeFor(in.GetContext())
	if err != nil {
		return nil, err
	}
	r, err := runtime.ParseResult(ctx, contextOf(in.GetContext()), Outcome{
		ExitCode: int(in.GetExitCode()), End: End(in.GetEnd()), StdoutFile: in.GetStdoutFile(), StderrFile: in.GetStderrFile(),
		Allowed: in.GetAllowed(),
	})
	if err != nil {
		return nil, err
	}
	response := &wire.ParseResultResponse{
		Reply: []byte(r.Reply), SessionId: wire.Text(r.SessionID), TranscriptPath: wire.Text(r.TranscriptPath),
		InputTokens: r.InputTokens, OutputTokens: r.OutputTokens, CostUsd: r.CostUSD, State: r.State, IgnoreExitCode: r.IgnoreExitCode,
		Model: wire.Text(r.Model), Usage: wireUsage(r.Usage),
	}
	for _, denied := range r.Denied {
		response.Denied = append(response.Denied, wire.Text(denied))
	}
	response.Failure = wireFailure(r.Failure)
	return response, nil
}

func wireFailure(f *Failure) *wire.Failure {
	if f == nil {
		return nil
	}
	failure := &wire.Failure{Kind: string(f.Kind), Message: wire.Clip(f.Message, wire.MaxEventText), Hint: wire.Text(f.Hint)}
	if !f.ResetsAt.IsZero() {
		failure.ResetsAt = f.ResetsAt.Unix()
	}
	return failure
}

func (s *server) Preflight(ctx context.Context, in *wire.PreflightRequest) (*wire.PreflightResponse, error) {
	preflighter, err := runtimeAs[Preflighter](s, in.GetContext())
	if err != nil {
		return nil, err
	}
	request := PreflightRequest{Permission: Permission(in.GetPermission()), ExtraArgs: in.GetExtraArgs()}
	failure, err := preflighter.Preflight(ctx, contextOf(in.GetContext()), request)
	if err != nil {
		return nil, err
	}
	return &wire.PreflightResponse{Failure: wireFailure(failure)}, nil
}

func (s *server) LocateTranscript(ctx context.Context, in *wire.LocateTranscriptRequest) (*wire.LocateTranscriptResponse, error) {
	transcriber, err := runtimeAs[Transcriber](s, in.GetContext())
	if err != nil {
		return nil, err
	}
	location, err := transcriber.LocateTranscript(ctx, contextOf(in.GetContext()), in.GetSessionId())
	if err != nil {
		return nil, err
	}
	return &wire.LocateTranscriptResponse{Path: location.Path, Args: location.Args, SetEnv: location.SetEnv}, nil
}

func (s *server) ReadTranscript(in *wire.ReadTranscriptRequest, stream wire.Runtime_ReadTranscriptServer) error {
	transcriber, err := runtimeAs[Transcriber](s, in.GetContext())
	if err != nil {
		return err
	}
	var sendErr error
	err = transcriber.ReadTranscript(stream.Context(), contextOf(in.GetContext()), in.GetPath(), func(m Message) {
		wanted := m.Role != RoleToolResult || in.GetToolResults()
		if wanted && sendErr == nil {
			sendErr = stream.Send(wireMessage(m))
		}
	})
	return errors.Join(err, sendErr)
}

func (s *server) Redirect(ctx context.Context, in *wire.RedirectRequest) (*wire.RedirectResponse, error) {
	redirector, err := runtimeAs[Redirector](s, in.GetContext())
	if err != nil {
		return nil, err
	}
	model := ScriptedModel{URL: in.GetUrl(), Home: in.GetHome(), File: in.GetFile(), Text: in.GetText()}
	r, err := redirector.Redirect(ctx, contextOf(in.GetContext()), model)
	if err != nil {
		return nil, err
	}
	response := &wire.RedirectResponse{Env: r.Env, Files: r.Files, EstimatesTokens: r.EstimatesTokens}
	for _, answer := range r.Writes {
		response.Writes = append(response.Writes, &wire.Answer{Text: answer.Text, Tool: answer.Tool, Arguments: answer.Arguments})
	}
	return response, nil
}

func (s *server) SandboxNeeds(ctx context.Context, in *wire.SandboxNeedsRequest) (*wire.SandboxNeedsResponse, error) {
	sandboxer, err := runtimeAs[Sandboxer](s, in.GetContext())
	if err != nil {
		return nil, err
	}
	request := NeedsRequest{Model: in.GetModel(), ExtraArgs: in.GetExtraArgs(), SessionID: in.GetSessionId(), GuardsPaths: in.GetGuardsPaths()}
	n, err := sandboxer.SandboxNeeds(ctx, contextOf(in.GetContext()), request)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	response := &wire.SandboxNeedsResponse{
		Read: n.Read, Copy: n.Copy, WriteDirs: n.WriteDirs, WriteFiles: n.WriteFiles, Guard: n.Guard, Variables: n.Variables, Hosts: n.Hosts,
		Scratch: n.Scratch, Seeds: n.Seeds, SetEnv: n.SetEnv, Files: n.Files, Authorities: n.Authorities,
	}
	for _, key := range n.Keys {
		response.Keys = append(response.Keys, &wire.Key{Value: key.Value, Url: key.URL})
	}
	for _, login := range n.Logins {
		response.Logins = append(response.Logins, &wire.Login{File: login.File, Fields: login.Fields, RenewalHosts: login.RenewalHosts})
	}
	return response, nil
}
