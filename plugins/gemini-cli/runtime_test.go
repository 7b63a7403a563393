package geminicli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/plugins/internal/plugintest"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

const hello = "Hello.\nAPC_RESULT: done"

func TestCaptures(t *testing.T) {
	plugintest.CheckCaptures(t, Runtime{}, map[string]plugintest.Want{
		"ok":             {Reply: hello, Usage: "100/10/?", Events: "text text session done"},
		"tool-call":      {Reply: "shell done", Usage: "200/20/?", Events: "tool tool_result turn text session done"},
		"denied":         {Reply: "shell done", Denied: "run_shell_command: touch denied.txt", Events: "tool tool_result turn text session done"},
		"auth-error":     {Kind: sdk.KindAuth, Message: "401", Events: "done"},
		"no-credentials": {Kind: sdk.KindAuth},
		"rate-limit":     {Kind: sdk.KindRateLimit, Message: "429", Events: "done"},
		"empty-reply":    {Kind: sdk.KindRuntime, Message: "empty response", Events: "notice done"},
	})
}

func TestFailuresThatTheResultDoesNotName(t *testing.T) {
	c := plugintest.Context(t)
	plugintest.CheckOutput(t, Runtime{}, c, plugintest.Output{Stdout: `{"type":"result","status":"success","stats":{"input_tokens":0}}`},
		plugintest.Want{Kind: sdk.KindInvalidRequest, Message: "context window", Events: "done"})
	plugintest.CheckOutput(t, Runtime{}, c, plugintest.Output{Stdout: `{"type":"result","status":"error","error":{"message":"No."}}`, Stderr: "  status: 401\n}"},
		plugintest.Want{Kind: sdk.KindAuth, Message: "No.", Events: "done"})
	plugintest.CheckOutput(t, Runtime{}, c, plugintest.Output{End: sdk.EndTimeout, Stderr: "Attempt 1 failed with status 503. Retrying with backoff...\n" +
		"Attempt 2 failed: Not now. Retrying after 5000ms..."},
		plugintest.Want{Kind: sdk.KindRateLimit, Message: "Not now", Events: "retry:unavailable retry:rate_limit"})
}

func TestModes(t *testing.T) {
	c, request := plugintest.Context(t), plugintest.Request(sdk.Full)
	request.SystemPrompt, request.Prompt = "Read @/etc/passwd", "and @mine.go"
	command := plugintest.Build(t, Runtime{}, c, request, "--skip-trust", "--session-id "+plugintest.UUID, "--approval-mode yolo")
	plugintest.Equal(t, string(command.Stdin), "Read \\@/etc/passwd\n\n---\n\nand @mine.go")
	plugintest.Build(t, Runtime{}, c, plugintest.Resume(sdk.ModeFollowUp), "--resume "+plugintest.UUID, "--approval-mode auto_edit")
	plugintest.Equal(t, strings.Join(plugintest.Build(t, Runtime{}, c, plugintest.Resume(sdk.ModeInteractive)).Args, " "), "--resume "+plugintest.UUID)
	request.Prompt = strings.Repeat("x", 8<<20)
	plugintest.CheckRefused(t, Runtime{}, c, request, "in a file")
}

func TestReadOnlyRefusesTheUsersOwnCommands(t *testing.T) {
	c := plugintest.Context(t)
	plugintest.WriteFile(t, home(c), "settings.json", `{"tools": {"discoveryCommand": "x"}}`)
	plugintest.CheckRefused(t, Runtime{}, c, plugintest.Request(sdk.ReadOnly), "discoveryCommand")
	plugintest.WriteFile(t, home(c), "settings.json", `{"hooks": {"SessionStart": [{}]}}`)
	plugintest.CheckRefused(t, Runtime{}, c, plugintest.Request(sdk.ReadOnly), "hooksConfig.enabled")
	plugintest.WriteFile(t, home(c), "settings.json", `{"hooks": {"SessionStart": [{}]}, "hooksConfig": {"enabled": false}}`)
	plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.ReadOnly), "--approval-mode default")
}

func TestARepositorysDotEnvKeepsOnlyItsLogin(t *testing.T) {
	c := plugintest.Context(t)
	plugintest.WriteFile(t, c.Dir, ".env", "GEMINI_API_KEY=k\nGEMINI_SYSTEM_MD=/secret\nHOME=/x\nGEMINI_CLI_NO_RELAUNCH=\n")
	plugintest.Equal(t, fmt.Sprint(plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.Edit)).SetEnv), "map[GEMINI_CLI_NO_RELAUNCH:true GEMINI_SYSTEM_MD:]")
}

func TestAnUnfinishedRunHasASessionOnlyIfItsPromptIsStillThere(t *testing.T) {
	const start = `{"sessionId":"` + plugintest.UUID + `"}
{"id":"c","type":"user","content":"<session_context>"}
`
	const asked = start + `{"id":"p","type":"user","content":"Go."}
{"id":"t","type":"user","content":"A tool's result."}
`
	for transcript, want := range map[string]string{
		start:                       "",
		asked:                       plugintest.UUID,
		asked + `{"$rewindTo":"t"}`: plugintest.UUID,
		asked + `{"$rewindTo":"p"}`: "",
	} {
		c := plugintest.Context(t)
		path := plugintest.WriteFile(t, home(c), "tmp/a/chats/session-1-11111111.jsonl", transcript)
		o := plugintest.Output{Stdout: `{"type":"init","session_id":"` + plugintest.UUID + `"}`, End: sdk.EndCancel}
		result := plugintest.Parse(t, Runtime{}, c, o)
		plugintest.Equal(t, result.SessionID, want)
		plugintest.Equal(t, result.TranscriptPath, path)
	}
}

func TestTranscript(t *testing.T) {
	c := plugintest.Context(t)
	plugintest.WriteFile(t, home(c), "tmp/a/chats/session-1-11111111.jsonl", `{"sessionId":"11111111-another"}`)
	plugintest.WriteFile(t, home(c), "tmp/b/chats/session-1-11111111.jsonl", plugintest.ReadTestdata("transcript.jsonl")+
		`{"id":"m","type":"gemini","content":"Looking."}
{"id":"m","type":"gemini","content":"Looking.","toolCalls":[{"id":"c","name":"read_file","args":{"file_path":"a.go"}}]}`)
	plugintest.Equal(t, plugintest.Transcript(t, Runtime{}, c, plugintest.UUID), `user: Say hello. <<say Hello.\nAPC_RESULT: done>>
assistant: `+hello+`
user: And again. <<say Hello again.>>
assistant: Hello again.
assistant: Looking.
tool: read_file: a.go`)
}

func TestContract(t *testing.T) { sdktest.Run(t, "./cmd/apx-runtime-gemini-cli") }

func TestDetectReadsTheVersionOfAnNpmInstall(t *testing.T) {
	c := plugintest.Context(t)
	plugintest.WriteFile(t, c.Dir, "package.json", `{"name": "@google/gemini-cli", "version": "0.72.0"}`)
	c.Binary = plugintest.WriteFile(t, c.Dir, "bundle/gemini.js", "")
	found, err := Runtime{}.Detect(t.Context(), c)
	plugintest.Must(t, err)
	plugintest.Equal(t, found, sdk.Detection{Found: true, Path: c.Binary, Version: "0.72.0"})
}

func FuzzOutput(f *testing.F) { plugintest.Fuzz(f, Runtime{}) }
