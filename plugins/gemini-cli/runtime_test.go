package geminicli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

const hello = "Hello.\nAPC_RESULT: done"

func TestCaptures(t *testing.T) {
	sdktest.CheckCaptures(t, Runtime{}, map[string]sdktest.Want{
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
	c := sdktest.Context(t)
	sdktest.CheckOutput(t, Runtime{}, c, sdktest.Output{Stdout: `{"type":"result","status":"success","stats":{"input_tokens":0}}`},
		sdktest.Want{Kind: sdk.KindInvalidRequest, Message: "context window", Events: "done"})
	sdktest.CheckOutput(t, Runtime{}, c, sdktest.Output{Stdout: `{"type":"result","status":"error","error":{"message":"No."}}`, Stderr: "  status: 401\n}"},
		sdktest.Want{Kind: sdk.KindAuth, Message: "No.", Events: "done"})
	sdktest.CheckOutput(t, Runtime{}, c, sdktest.Output{End: sdk.EndTimeout, Stderr: "Attempt 1 failed with status 503. Retrying with backoff...\n" +
		"Attempt 2 failed: Not now. Retrying after 5000ms..."},
		sdktest.Want{Kind: sdk.KindRateLimit, Message: "Not now", Events: "retry:unavailable retry:rate_limit"})
}

func TestModes(t *testing.T) {
	c, request := sdktest.Context(t), sdktest.Request(sdk.Full)
	request.SystemPrompt, request.Prompt = "Read @/etc/passwd", "and @mine.go"
	command := sdktest.Build(t, Runtime{}, c, request, "--skip-trust", "--session-id "+sdktest.UUID, "--approval-mode yolo")
	sdktest.Equal(t, string(command.Stdin), "Read \\@/etc/passwd\n\n---\n\nand @mine.go")
	sdktest.Build(t, Runtime{}, c, sdktest.Resume(sdk.ModeFollowUp), "--resume "+sdktest.UUID, "--approval-mode auto_edit")
	sdktest.Equal(t, strings.Join(sdktest.Build(t, Runtime{}, c, sdktest.Resume(sdk.ModeInteractive)).Args, " "), "--resume "+sdktest.UUID)
	request.Prompt = strings.Repeat("x", 8<<20)
	sdktest.CheckRefused(t, Runtime{}, c, request, "in a file")
}

func TestReadOnlyRefusesTheUsersOwnCommands(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.WriteFile(t, home(c), "settings.json", `{"tools": {"discoveryCommand": "x"}}`)
	sdktest.CheckRefused(t, Runtime{}, c, sdktest.Request(sdk.ReadOnly), "discoveryCommand")
	sdktest.WriteFile(t, home(c), "settings.json", `{"hooks": {"SessionStart": [{}]}}`)
	sdktest.CheckRefused(t, Runtime{}, c, sdktest.Request(sdk.ReadOnly), "hooksConfig.enabled")
	sdktest.WriteFile(t, home(c), "settings.json", `{"hooks": {"SessionStart": [{}]}, "hooksConfig": {"enabled": false}}`)
	sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.ReadOnly), "--approval-mode default")
}

func TestARepositorysDotEnvKeepsOnlyItsLogin(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.WriteFile(t, c.Dir, ".env", "GEMINI_API_KEY=k\nGEMINI_SYSTEM_MD=/secret\nHOME=/x\nGEMINI_CLI_NO_RELAUNCH=\n")
	sdktest.Equal(t, fmt.Sprint(sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Edit)).SetEnv), "map[GEMINI_CLI_NO_RELAUNCH:true GEMINI_SYSTEM_MD:]")
}

func TestAnUnfinishedRunHasASessionOnlyIfItsPromptIsStillThere(t *testing.T) {
	const start = `{"sessionId":"` + sdktest.UUID + `"}
{"id":"c","type":"user","content":"<session_context>"}
`
	const asked = start + `{"id":"p","type":"user","content":"Go."}
{"id":"t","type":"user","content":"A tool's result."}
`
	for transcript, want := range map[string]string{
		start:                       "",
		asked:                       sdktest.UUID,
		asked + `{"$rewindTo":"t"}`: sdktest.UUID,
		asked + `{"$rewindTo":"p"}`: "",
	} {
		c := sdktest.Context(t)
		path := sdktest.WriteFile(t, home(c), "tmp/a/chats/session-1-11111111.jsonl", transcript)
		o := sdktest.Output{Stdout: `{"type":"init","session_id":"` + sdktest.UUID + `"}`, End: sdk.EndCancel}
		result := sdktest.Parse(t, Runtime{}, c, o)
		sdktest.Equal(t, result.SessionID, want)
		sdktest.Equal(t, result.TranscriptPath, path)
	}
}

func TestTranscript(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.WriteFile(t, home(c), "tmp/a/chats/session-1-11111111.jsonl", `{"sessionId":"11111111-another"}`)
	sdktest.WriteFile(t, home(c), "tmp/b/chats/session-1-11111111.jsonl", sdktest.ReadTestdata("transcript.jsonl")+
		`{"id":"m","type":"gemini","content":"Looking."}
{"id":"m","type":"gemini","content":"Looking.","toolCalls":[{"id":"c","name":"read_file","args":{"file_path":"a.go"}}]}`)
	sdktest.Equal(t, sdktest.Transcript(t, Runtime{}, c, sdktest.UUID), `user: Say hello. <<say Hello.\nAPC_RESULT: done>>
assistant: `+hello+`
user: And again. <<say Hello again.>>
assistant: Hello again.
assistant: Looking.
tool: read_file: a.go`)
}

func TestContract(t *testing.T) { sdktest.Run(t, "./cmd/apx-runtime-gemini-cli") }

func TestDetectReadsTheVersionOfAnNpmInstall(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.WriteFile(t, c.Dir, "package.json", `{"name": "@google/gemini-cli", "version": "0.72.0"}`)
	c.Binary = sdktest.WriteFile(t, c.Dir, "bundle/gemini.js", "")
	found, err := Runtime{}.Detect(t.Context(), c)
	sdktest.Must(t, err)
	sdktest.Equal(t, found, sdk.Detection{Found: true, Path: c.Binary, Version: "0.72.0"})
}

func FuzzOutput(f *testing.F) { sdktest.Fuzz(f, Runtime{}) }
