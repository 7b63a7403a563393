package opencode

import (
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/plugins/internal/plugintest"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

const hello = "Hello.\nAPC_RESULT: done"

func TestCaptures(t *testing.T) {
	plugintest.CheckCaptures(t, Runtime{}, map[string]plugintest.Want{
		"ok":             {Reply: hello, Usage: "140/20/0.0006", Events: "session text cost"},
		"tool-call":      {Reply: "shell done", Usage: "280/40/0.0012", Events: "session tool tool_result cost turn text cost"},
		"denied":         {Kind: sdk.KindRuntime, Message: "needs approval", Denied: "bash: touch out2.txt", Events: "session tool tool_result cost"},
		"auth-error":     {Kind: sdk.KindAuth, Message: "401", Events: "session"},
		"no-credentials": {Kind: sdk.KindAuth, Message: "API key is missing", Events: "session"},
		"rate-limit":     {Kind: sdk.KindRateLimit, Message: "429", Events: "session"},
		"server-error":   {Kind: sdk.KindUnavailable, Message: "500", Events: "session"},
		"resume-unknown": {Kind: sdk.KindRuntime, Message: "Error: Session not found"},
	})
}

func TestModes(t *testing.T) {
	c := plugintest.Context(t)
	plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.Full), "--dir "+c.Dir, "--auto")
	plugintest.Equal(t, string(plugintest.Build(t, Runtime{}, c, plugintest.Resume(sdk.ModeFollowUp), "run", "--session "+plugintest.UUID, "--agent apx-edit").Stdin), "--help me")
	plugintest.Equal(t, strings.Join(plugintest.Build(t, Runtime{}, c, plugintest.Resume(sdk.ModeInteractive)).Args, " "), "--session "+plugintest.UUID)
}

func TestReadOnlyAddsToTheUsersInlineSettings(t *testing.T) {
	c := plugintest.Context(t)
	c.Env["OPENCODE_PURE"] = "1"
	c.Env[inlineConfig] = `{"permission":{"read":"deny","*":"allow"},"agent":{"mine":{}},"mcp":{"a":{"type":"local"}}}`
	plugintest.WriteFile(t, c.Env["HOME"], ".config/opencode/opencode.jsonc", `{"mcp": {"b": {},}} // mine`)
	plugintest.Equal(t, plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.ReadOnly), "--agent apx-read-only").SetEnv[inlineConfig],
		`{"agent":{"apx-read-only":{"mode":"primary","permission":{`+readOnlyRules+`,"external_directory":{"*":"deny"}}},"mine":{}},"formatter":false,"lsp":false,`+
			`"mcp":{"a":{"enabled":false},"b":{"enabled":false}},"permission":{"read":"deny","*":"allow"}}`)
}

func TestCodeThatAlwaysLoadsIsRefused(t *testing.T) {
	for file, stopsEdit := range map[string]bool{
		"project/.opencode/plugins/a.ts": true, "project/opencode.json": true,
		".config/opencode/tool/a.js": false, ".config/opencode/opencode.jsonc": false,
	} {
		c := plugintest.Context(t)
		plugintest.WriteFile(t, c.Env["HOME"], file, `{"plugin": ["a"]}`)
		plugintest.CheckRefused(t, Runtime{}, c, plugintest.Request(sdk.ReadOnly), file)
		if stopsEdit {
			plugintest.CheckRefused(t, Runtime{}, c, plugintest.Request(sdk.Edit), file)
		} else {
			plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.Edit))
		}
		plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.Full))
	}
}

func TestTranscript(t *testing.T) {
	location, err := Runtime{}.LocateTranscript(t.Context(), sdk.Context{}, "ses_1")
	plugintest.Must(t, err)
	plugintest.Equal(t, strings.Join(location.Args, " "), "export ses_1")

	const first = `user: <<say Hello.\nAPC_RESULT: done>>` + "\nassistant: " + hello
	plugintest.Equal(t, plugintest.TranscriptFile(t, Runtime{}, "testdata/transcript.json"), first+"\nuser: <<say Second answer.>>\nassistant: Second answer.")
	cut, _, _ := strings.Cut(plugintest.ReadTestdata("transcript.json"), "Second answer")
	plugintest.Equal(t, plugintest.TranscriptFile(t, Runtime{}, plugintest.WriteFile(t, t.TempDir(), "cut.json", cut)), first)
}

func TestAWithheldToolIsDenied(t *testing.T) {
	o := plugintest.Output{Stdout: `{"type":"tool_use","part":{"tool":"invalid","state":{"input":{"tool":"write","error":"Model tried to call unavailable tool 'write'."}}}}`}
	plugintest.Equal(t, strings.Join(plugintest.Parse(t, Runtime{}, plugintest.Context(t), o).Denied, "; "), "write")
}

func TestContract(t *testing.T) { sdktest.Run(t, "./cmd/apx-runtime-opencode") }

func FuzzOutput(f *testing.F) { plugintest.Fuzz(f, Runtime{}) }
