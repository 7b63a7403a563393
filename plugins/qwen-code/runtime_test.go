package qwencode

import (
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/plugins/internal/plugintest"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

const hello = "Hello.\nAPC_RESULT: done"

func TestCaptures(t *testing.T) {
	plugintest.Captures(t, Runtime{}, map[string]plugintest.Want{
		"ok":             {Reply: hello, Usage: "100/10/?", Events: "session text done"},
		"tool-call":      {Reply: "shell done", Usage: "200/20/?", Events: "session tool text done"},
		"denied":         {Reply: "shell done", Denied: "run_shell_command: touch denied.txt", Events: "session tool text done"},
		"auth-error":     {Kind: sdk.KindAuth, Message: "401", Events: "session done"},
		"no-credentials": {Kind: sdk.KindAuth, Message: "No auth type", Events: "done"},
	})
}

func TestARetryExplainsATimeout(t *testing.T) {
	plugintest.Check(t, Runtime{}, plugintest.Context(t), plugintest.Output{End: sdk.EndTimeout, Stderr: "Retrying in 60s (attempt 1/10): [API Error: 429 Not now]"},
		plugintest.Want{Kind: sdk.KindRateLimit, Message: "Not now", Events: "retry:rate_limit"})
}

func TestAFollowUpCountsItsOwnTokens(t *testing.T) {
	c := plugintest.Context(t)
	c.State = plugintest.Build(t, Runtime{}, c, plugintest.Resume(sdk.ModeFollowUp)).State
	plugintest.Equal(t, plugintest.Usage(plugintest.Parse(t, Runtime{}, c, plugintest.Capture(t, "resumed"))), "100/10/?")
}

func TestEveryModeGetsTheSystemPrompt(t *testing.T) {
	const flag = "--append-system-prompt=Be brief."
	c, request := plugintest.Context(t), plugintest.Request(sdk.Full)
	request.Prompt = "/help"
	plugintest.Equal(t, string(plugintest.Build(t, Runtime{}, c, request, flag, "--session-id "+plugintest.UUID, "--approval-mode yolo").Stdin), "Message:\n\n/help")
	plugintest.Build(t, Runtime{}, c, plugintest.Resume(sdk.ModeFollowUp), flag, "--resume "+plugintest.UUID)
	plugintest.Equal(t, strings.Join(plugintest.Build(t, Runtime{}, c, plugintest.Resume(sdk.ModeInteractive)).Args, " "), "--resume "+plugintest.UUID+" "+flag)

	request.SystemPrompt = "@" + strings.Repeat("x", maxArgument)
	plugintest.Equal(t, string(plugintest.Build(t, Runtime{}, c, request).Stdin) == `\`+request.SystemPrompt+"\n\n---\n\n/help", true)
}

func TestTheMachinesSettingsStayInForce(t *testing.T) {
	c := plugintest.Context(t)
	c.Env["QWEN_CODE_SYSTEM_SETTINGS_PATH"] = plugintest.Write(t, t.TempDir(), "settings.json", `{"security": {"auth": 1}}`)
	plugintest.Equal(t, string(plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.Edit)).Files[systemFile]), `{"security":{"auth":1,"folderTrust":{"enabled":true}}}`)
}

func TestReadOnlyRefusesSettingsThatWouldBeRewritten(t *testing.T) {
	c := plugintest.Context(t)
	plugintest.Write(t, c.Dir, ".qwen/settings.json", `{}`)
	plugintest.Refuses(t, Runtime{}, c, plugintest.Request(sdk.ReadOnly), "$version")
	plugintest.Write(t, c.Dir, ".qwen/settings.json", `{"$version": 4}`)
	plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.ReadOnly), "--safe-mode")
}

func TestTranscript(t *testing.T) {
	c := plugintest.Context(t)
	plugintest.Write(t, c.Env["HOME"], ".qwen/projects/-p/chats/id.jsonl", plugintest.Testdata("transcript.jsonl")+
		`{"type":"assistant","message":{"parts":[{"text":"Hm.","thought":true},{"functionCall":{"name":"read_file","args":{"file_path":"a.go"}}}]}}`)
	plugintest.Equal(t, plugintest.Transcript(t, Runtime{}, c, "id"), `user: Say hello. <<say Hello.\nAPC_RESULT: done>>
assistant: `+hello+`
user: And again. <<say Hello again.>>
assistant: Hello again.
tool: read_file: a.go`)
}

func TestContract(t *testing.T) { sdktest.Run(t, "./cmd/apx-runtime-qwen-code") }

func FuzzOutput(f *testing.F) { plugintest.Fuzz(f, Runtime{}) }
