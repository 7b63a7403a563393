package opencode

import (
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

const hello = "Hello.\nAPC_RESULT: done"

func TestCaptures(t *testing.T) {
	sdktest.CheckCaptures(t, Runtime{}, map[string]sdktest.Want{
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
	c := sdktest.Context(t)
	sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Full), "--dir "+c.Dir, "--auto")
	sdktest.Equal(t, string(sdktest.Build(t, Runtime{}, c, sdktest.Resume(sdk.ModeFollowUp), "run", "--session "+sdktest.UUID, "--agent apx-edit").Stdin), "--help me")
	sdktest.Equal(t, strings.Join(sdktest.Build(t, Runtime{}, c, sdktest.Resume(sdk.ModeInteractive)).Args, " "), "--session "+sdktest.UUID)
}

func TestReadOnlyAddsToTheUsersInlineSettings(t *testing.T) {
	c := sdktest.Context(t)
	c.RunDir = "/run"
	c.Env[inlineConfig] = `{"permission":{"read":"deny","*":"allow"},"agent":{"mine":{}},"mcp":{"a":{"type":"local"}}}`
	sdktest.WriteFile(t, c.Env["HOME"], ".config/opencode/opencode.jsonc", `{"mcp": {"b": {},}} // mine`)
	sdktest.Equal(t, sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.ReadOnly), "--agent apx-read-only").SetEnv[inlineConfig],
		`{"agent":{"apx-read-only":{"mode":"primary","permission":{`+readOnlyRules+`,"external_directory":{"*":"deny"}}},"mine":{}},"formatter":false,"lsp":false,`+
			`"mcp":{"a":{"enabled":false},"b":{"enabled":false}},"permission":{"read":"deny","*":"allow"},`+
			`"plugin":[["file:///run/apx-companion.js",{"startupEnv":["npm_config_fetch_retries","npm_config_fetch_timeout"]}]]}`)
}

func TestCodeThatAlwaysLoadsIsRefused(t *testing.T) {
	for file, stopsEdit := range map[string]bool{
		"project/.opencode/plugins/a.ts": true, "project/opencode.json": true,
		".config/opencode/tool/a.js": false, ".config/opencode/opencode.jsonc": false,
	} {
		c := sdktest.Context(t)
		sdktest.WriteFile(t, c.Env["HOME"], file, `{"plugin": ["a"]}`)
		sdktest.CheckRefused(t, Runtime{}, c, sdktest.Request(sdk.ReadOnly), file)
		if stopsEdit {
			sdktest.CheckRefused(t, Runtime{}, c, sdktest.Request(sdk.Edit), file)
		} else {
			sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Edit))
		}
		sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Full))
	}
}

func TestTranscript(t *testing.T) {
	location, err := Runtime{}.LocateTranscript(t.Context(), sdk.Context{}, "ses_1")
	sdktest.Must(t, err)
	sdktest.Equal(t, strings.Join(location.Args, " "), "export ses_1")

	const first = `user: <<say Hello.\nAPC_RESULT: done>>` + "\nassistant: " + hello
	sdktest.Equal(t, sdktest.TranscriptFile(t, Runtime{}, "testdata/transcript.json"), first+"\nuser: <<say Second answer.>>\nassistant: Second answer.")
	cut, _, _ := strings.Cut(sdktest.ReadTestdata("transcript.json"), "Second answer")
	sdktest.Equal(t, sdktest.TranscriptFile(t, Runtime{}, sdktest.WriteFile(t, t.TempDir(), "cut.json", cut)), first)
}

func TestAWithheldToolIsDenied(t *testing.T) {
	o := sdktest.Output{Stdout: `{"type":"tool_use","part":{"tool":"invalid","state":{"input":{"tool":"write","error":"Model tried to call unavailable tool 'write'."}}}}`}
	sdktest.Equal(t, strings.Join(sdktest.Parse(t, Runtime{}, sdktest.Context(t), o).Denied, "; "), "write")
}

func TestContract(t *testing.T) { sdktest.Run(t, "./cmd/apx-runtime-opencode") }

func FuzzOutput(f *testing.F) { sdktest.Fuzz(f, Runtime{}) }
