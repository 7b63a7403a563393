package qwencode

import (
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func withOptions(level sdk.Permission, options sdk.Options, userArgs ...string) sdk.Request {
	r := sdktest.Request(level)
	r.Options = options
	r.ExtraArgs = userArgs
	return r
}

// runWith is the context of a run with the options, whose files apx has written.
func runWith(t *testing.T, options sdk.Options) sdk.Context {
	t.Helper()
	c := sdktest.Context(t)
	for name, content := range sdktest.Build(t, Runtime{}, c, withOptions(sdk.Edit, options)).Files {
		sdktest.WriteFile(t, c.RunDir, name, string(content))
	}
	return c
}

func output(name string, exit int) sdktest.Output {
	return sdktest.Output{Stdout: sdktest.ReadTestdata(name + ".stdout"), Exit: exit}
}

func TestOptionsReplaceTheUsersArguments(t *testing.T) {
	r := withOptions(sdk.Full, sdk.Options{Model: "b", MaxTurns: 2}, "-m", "a", "--max-session-turns=9", "--debug")
	sdktest.Build(t, Runtime{}, sdktest.Context(t), r, "--model=b --max-session-turns=2 --debug")
}

func TestServersAndCommandsNeedFullPermission(t *testing.T) {
	c := sdktest.Context(t)
	options := sdk.Options{MCPServers: []sdk.MCPServer{{Name: "a", URL: "http://localhost/a"}, {Name: "b", URL: "http://localhost/b", SSE: true}}}
	sdktest.Equal(t, string(sdktest.Build(t, Runtime{}, c, withOptions(sdk.Full, options)).Files[mcpFile]),
		`{"mcpServers":{"a":{"httpUrl":"http://localhost/a","alwaysLoadTools":true},"b":{"url":"http://localhost/b","alwaysLoadTools":true}}}`)
	sdktest.CheckRefused(t, Runtime{}, c, withOptions(sdk.Edit, options), "only in a folder that it trusts")
	sdktest.CheckRefused(t, Runtime{}, c, withOptions(sdk.Full, options, "--mcp-config=x"), "only one --mcp-config")

	r := withOptions(sdk.Edit, sdk.Options{RawPrompt: true})
	r.Prompt = "/ config a=b"
	sdktest.CheckRefused(t, Runtime{}, c, r, "--permission full for /config")
}

func TestAnImageIsMentionedAndTheFolderStaysUntrusted(t *testing.T) {
	c := sdktest.Context(t)
	r := withOptions(sdk.ReadOnly, sdk.Options{Images: []sdk.Image{{Path: "/my run/a.png"}}})
	command := sdktest.Build(t, Runtime{}, c, r, "--include-directories="+c.RunDir)
	sdktest.Equal(t, strings.TrimPrefix(string(command.Stdin), r.Prompt), "\n\n"+`@/my\ run/a.png`)
	sdktest.Equal(t, string(command.Files[systemFile]),
		`{"$version":4,"model":{"generationConfig":{"modalities":{"image":true}}},"security":{"folderTrust":{"enabled":true}}}`)
}

func TestTheAnswerToolIsTheReply(t *testing.T) {
	c := runWith(t, sdk.Options{Schema: []byte(`{"type":"object"}`)})
	sdktest.CheckOutput(t, Runtime{}, c, output("schema", 0), sdktest.Want{Reply: `{"a":1}`, Events: "session done"})
	sdktest.CheckOutput(t, Runtime{}, c, output("schema-ignored", 1),
		sdktest.Want{Reply: `{"a":1} `, Events: "session text done", Kind: sdk.KindSchema, Message: "plain text"})
	sdktest.Equal(t, sdktest.Parse(t, Runtime{}, c, output("schema", 0)).Model, "qwen3-coder-plus")
}

func TestOnlyTheCapOfAnOptionIsABudget(t *testing.T) {
	o := output("max-turns", exitTurnLimit)
	sdktest.Equal(t, sdktest.Parse(t, Runtime{}, runWith(t, sdk.Options{MaxTurns: 1}), o).Failure.Kind, sdk.KindBudget)
	sdktest.Equal(t, sdktest.Parse(t, Runtime{}, runWith(t, sdk.Options{}), o).Failure.Kind, sdk.KindRuntime)
}

func TestACommandsExitStatus(t *testing.T) {
	c := sdktest.Context(t)
	live, _, _ := strings.Cut(sdktest.ToolResults(t, Runtime{}, c, output("max-turns", exitTurnLimit)), ` "`)
	sdktest.Equal(t, live, "run_shell_command: echo hi; exit 3 failed(3)")
	sdktest.Equal(t, exitCode("run_shell_command", "Command exited with code: 1", false), 1)

	path := sdktest.WriteFile(t, c.Dir, "chat.jsonl",
		`{"type":"assistant","message":{"parts":[{"functionCall":{"id":"a","name":"run_shell_command","args":{"command":"make"}}}]}}
{"type":"tool_result","message":{"parts":[{"functionResponse":{"id":"a","response":{"error":"…"}}}]},"toolCallResult":{"resultDisplay":{"exitCode":3,"output":"hi"}}}
{"type":"tool_result","message":{"parts":[{"functionResponse":{"id":"b","name":"glob","response":{"output":"a.go"}}}]},"toolCallResult":{"resultDisplay":"1 file"}}`)
	sdktest.Equal(t, sdktest.TranscriptToolResults(t, Runtime{}, path), "run_shell_command: make failed(3) \"hi\"\nglob ok(0) \"a.go\"")
}
