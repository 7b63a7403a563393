package sdk

import (
	"context"
	"errors"
	"io"
	"os"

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
	d := s.runtime.Describe()
	_, watches := s.runtime.(Watcher)
	_, transcribes := s.runtime.(Transcriber)
	_, redirects := s.runtime.(Redirector)
	_, hasNeeds := s.runtime.(Sandboxer)
	response := &wire.DescribeResponse{
		Id: d.ID, Aliases: d.Aliases, Version: d.Version, Binary: d.Binary,
		Permissions: wire.Convert[string](d.Permissions), DefaultPermission: string(d.DefaultPermission),
	}
	for name, has := range map[string]bool{
		wire.CanFollowUp: d.FollowUp, wire.CanInteract: d.Interactive, wire.HasEvents: watches, wire.HasTranscript: transcribes,
		wire.CanReadDirs: d.ReadDirs, wire.CanRedirect: redirects, wire.HasNeeds: hasNeeds,
	} {
		if has {
			response.Capabilities = append(response.Capabilities, name)
		}
	}
	response.Capabilities = append(response.Capabilities, wire.Convert[string](d.Options)...)
	return response, nil
}

func (s *server) Detect(ctx context.Context, in *wire.DetectRequest) (*wire.DetectResponse, error) {
	d, err := s.runtime.Detect(ctx, contextOf(in.GetContext()))
	if err != nil {
		return nil, err
	}
	return &wire.DetectResponse{
		Found: d.Found, Path: wire.Text(d.Path), Version: wire.Text(d.Version), Reason: wire.Text(d.Reason), InstallHint: d.InstallHint,
	}, nil
}

func (s *server) BuildArgs(ctx context.Context, in *wire.BuildArgsRequest) (*wire.BuildArgsResponse, error) {
	system, systemErr := os.ReadFile(in.GetSystemPromptFile())
	prompt, promptErr := os.ReadFile(in.GetPromptFile())
	if err := errors.Join(systemErr, promptErr); err != nil {
		return nil, err
	}
	c, err := s.runtime.BuildArgs(ctx, contextOf(in.GetContext()), Request{
		Mode: Mode(in.GetMode()), Permission: Permission(in.GetPermission()), ExtraArgs: in.GetExtraArgs(),
		SystemPrompt: string(system), SystemPromptFile: in.GetSystemPromptFile(),
		Prompt: string(prompt), PromptFile: in.GetPromptFile(),
		UUID: in.GetUuid(), SessionID: in.GetSessionId(), Inbox: in.GetInbox(), ReadDirs: in.GetReadDirs(),
		Options: optionsOf(in.GetOptions()),
	})
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	response := &wire.BuildArgsResponse{Args: c.Args, Stdin: c.Stdin, SetEnv: c.SetEnv, UnsetEnv: c.UnsetEnv, Files: c.Files, State: c.State}
	for _, warning := range c.Warnings {
		response.Warnings = append(response.Warnings, wire.Text(warning))
	}
	return response, nil
}

func (s *server) ParseResult(ctx context.Context, in *wire.ParseResultRequest) (*wire.ParseResultResponse, error) {
	r, err := s.runtime.ParseResult(ctx, contextOf(in.GetContext()), Outcome{
		ExitCode: int(in.GetExitCode()), End: End(in.GetEnd()), StdoutFile: in.GetStdoutFile(), StderrFile: in.GetStderrFile(),
	})
	if err != nil {
		return nil, err
	}
	response := &wire.ParseResultResponse{
		Reply: []byte(r.Reply), SessionId: wire.Text(r.SessionID), TranscriptPath: wire.Text(r.TranscriptPath),
		InputTokens: r.InputTokens, OutputTokens: r.OutputTokens, CostUsd: r.CostUSD, State: r.State, IgnoreExitCode: r.IgnoreExitCode,
		Model: wire.Text(r.Model),
	}
	for _, denied := range r.Denied {
		response.Denied = append(response.Denied, wire.Text(denied))
	}
	if f := r.Failure; f != nil {
		response.Failure = &wire.Failure{Kind: string(f.Kind), Message: wire.Clip(f.Message, wire.MaxEventText), Hint: wire.Text(f.Hint)}
		if !f.ResetsAt.IsZero() {
			response.Failure.ResetsAt = f.ResetsAt.Unix()
		}
	}
	return response, nil
}

func (s *server) Events(stream wire.Runtime_EventsServer) error {
	watcher, ok := s.runtime.(Watcher)
	if !ok {
		return s.UnimplementedRuntimeServer.Events(stream)
	}
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	watch := watcher.Watch(stream.Context(), contextOf(first.GetContext()))
	var batch []*wire.Event
	visit := func(line Line) {
		for _, e := range watch(line) {
			batch = append(batch, wireEvent(e))
		}
	}
	stdout, stderr := &lineSplitter{visit: visit}, &lineSplitter{visit: visit, stderr: true}
	for open := true; open; batch = nil {
		switch chunk, err := stream.Recv(); {
		case errors.Is(err, io.EOF):
			stdout.flush()
			stderr.flush()
			open = false
		case err != nil:
			return err
		case chunk.GetStderr():
			_, _ = stderr.Write(chunk.GetData())
		default:
			_, _ = stdout.Write(chunk.GetData())
		}
		if len(batch) > 0 {
			if err := stream.Send(&wire.EventsResponse{Events: batch}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *server) LocateTranscript(ctx context.Context, in *wire.LocateTranscriptRequest) (*wire.LocateTranscriptResponse, error) {
	transcriber, ok := s.runtime.(Transcriber)
	if !ok {
		return s.UnimplementedRuntimeServer.LocateTranscript(ctx, in)
	}
	location, err := transcriber.LocateTranscript(ctx, contextOf(in.GetContext()), in.GetSessionId())
	if err != nil {
		return nil, err
	}
	return &wire.LocateTranscriptResponse{Path: location.Path, Args: location.Args, SetEnv: location.SetEnv}, nil
}

func (s *server) ReadTranscript(in *wire.ReadTranscriptRequest, stream wire.Runtime_ReadTranscriptServer) error {
	transcriber, ok := s.runtime.(Transcriber)
	if !ok {
		return s.UnimplementedRuntimeServer.ReadTranscript(in, stream)
	}
	var sendErr error
	err := transcriber.ReadTranscript(stream.Context(), contextOf(in.GetContext()), in.GetPath(), func(m Message) {
		wanted := m.Role != RoleToolResult || in.GetToolResults()
		if wanted && sendErr == nil {
			sendErr = stream.Send(wireMessage(m))
		}
	})
	return errors.Join(err, sendErr)
}

func (s *server) Redirect(ctx context.Context, in *wire.RedirectRequest) (*wire.RedirectResponse, error) {
	redirector, ok := s.runtime.(Redirector)
	if !ok {
		return s.UnimplementedRuntimeServer.Redirect(ctx, in)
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
	sandboxer, ok := s.runtime.(Sandboxer)
	if !ok {
		return s.UnimplementedRuntimeServer.SandboxNeeds(ctx, in)
	}
	request := NeedsRequest{Model: in.GetModel(), ExtraArgs: in.GetExtraArgs(), SessionID: in.GetSessionId()}
	n, err := sandboxer.SandboxNeeds(ctx, contextOf(in.GetContext()), request)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return &wire.SandboxNeedsResponse{
		Read: n.Read, Copy: n.Copy, WriteDirs: n.WriteDirs, WriteFiles: n.WriteFiles, Guard: n.Guard, Variables: n.Variables, Hosts: n.Hosts,
		Scratch: n.Scratch, Seeds: n.Seeds,
	}, nil
}
