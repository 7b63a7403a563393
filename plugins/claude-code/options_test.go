package claudecode

import (
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func withOptions(options sdk.Options, userArgs ...string) sdk.Request {
	r := sdktest.Request(sdk.Edit)
	r.Options = options
	r.ExtraArgs = userArgs
	return r
}

// runWith is the context of a run with the options, whose files apx has written.
func runWith(t *testing.T, options sdk.Options) sdk.Context {
	t.Helper()
	c := sdktest.Context(t)
	for name, content := range sdktest.Build(t, Runtime{}, c, withOptions(options)).Files {
		sdktest.WriteFile(t, c.RunDir, name, string(content))
	}
	return c
}

func output(name string, exit int) sdktest.Output {
	return sdktest.Output{Stdout: sdktest.ReadTestdata(name + ".stdout"), Exit: exit}
}

func TestOptionsFollowTheUsersArguments(t *testing.T) {
	options := sdk.Options{
		Model: "haiku", MaxTurns: 2, MaxCostUSD: 0.00001, Schema: []byte(`{"type":"object"}`),
		Allow: []sdk.AllowedCommand{{Words: []string{"go", "test"}, More: true}, {Words: []string{"make"}}},
	}
	sdktest.Build(t, Runtime{}, sdktest.Context(t), withOptions(options, "--model", "opus"),
		"--model opus --model=haiku --max-turns 2 --max-budget-usd 0.00001 --allowedTools Bash(go test *) --allowedTools Bash(make)")
}

func TestServersGoInAFile(t *testing.T) {
	servers := []sdk.MCPServer{{Name: "a", Command: "run", Args: []string{"secret"}}, {Name: "b", URL: "http://localhost/secret", SSE: true}}
	command := sdktest.Build(t, Runtime{}, sdktest.Context(t), withOptions(sdk.Options{MCPServers: servers}), "--allowedTools mcp__a__*")
	sdktest.Equal(t, strings.Contains(strings.Join(command.Args, " "), "secret"), false)
	sdktest.Equal(t, string(command.Files[mcpFile]),
		`{"mcpServers":{"a":{"type":"stdio","command":"run","args":["secret"]},"b":{"type":"sse","url":"http://localhost/secret"}}}`)
}

func TestAnImageComesBeforeARawPrompt(t *testing.T) {
	c := sdktest.Context(t)
	image := sdk.Image{Path: sdktest.WriteFile(t, c.RunDir, "a.png", "png"), MediaType: "image/png"}
	command := sdktest.Build(t, Runtime{}, c, withOptions(sdk.Options{Images: []sdk.Image{image}, RawPrompt: true}))
	sdktest.Equal(t, string(command.Stdin), `{"client_composed":false,"message":{"content":[`+
		`{"source":{"data":"cG5n","media_type":"image/png","type":"base64"},"type":"image"},{"text":"--help me","type":"text"}],"role":"user"},"type":"user"}`+"\n")
}

func TestAConfinedRunTakesOnlyTheUsersOwnCommands(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.WriteFile(t, c.Env["HOME"], ".claude/commands/mine.md", "")
	sdktest.WriteFile(t, c.Dir, ".claude/commands/config.md", "")
	r := withOptions(sdk.Options{RawPrompt: true})
	r.Prompt = "/mine now"
	sdktest.Build(t, Runtime{}, c, r)
	r.Prompt = "/config permissionMode=auto"
	sdktest.CheckRefused(t, Runtime{}, c, r, "/config is not a command of your own")
	r.Options.RawPrompt = false
	sdktest.Build(t, Runtime{}, c, r)
}

func TestTheAnswerToolIsTheReply(t *testing.T) {
	c := runWith(t, sdk.Options{Schema: []byte(`{"type":"object"}`)})
	sdktest.CheckOutput(t, Runtime{}, c, output("schema", 0), sdktest.Want{Reply: `{"a":1}`, Events: "session done"})
	sdktest.Equal(t, sdktest.Parse(t, Runtime{}, c, output("schema", 0)).Model, "claude-haiku-5-5")
}

func TestJSONInTextOutlivesTheReminder(t *testing.T) {
	o := sdktest.Output{Stdout: started + `{"type":"assistant","message":{"content":"{}"}}
{"type":"user","message":{"content":"[structured-output-enforce] You MUST call the StructuredOutput tool"}}
{"type":"assistant","message":{"content":"It is above."}}
{"type":"result","result":"It is above."}`}
	sdktest.Equal(t, sdktest.Parse(t, Runtime{}, sdktest.Context(t), o).Reply, "{}")
}

func TestOnlyTheCapOfAnOptionIsABudget(t *testing.T) {
	for name, options := range map[string]sdk.Options{"max-turns": {MaxTurns: 1}, "max-cost": {MaxCostUSD: 0.0001}} {
		sdktest.Equal(t, sdktest.Parse(t, Runtime{}, runWith(t, options), output(name, 1)).Failure.Kind, sdk.KindBudget)
		sdktest.Equal(t, sdktest.Parse(t, Runtime{}, runWith(t, sdk.Options{}), output(name, 1)).Failure.Kind, sdk.KindRuntime)
	}
}

func TestABudgetIsToldTheCost(t *testing.T) {
	sdktest.Equal(t, sdktest.Events(t, Runtime{}, runWith(t, sdk.Options{MaxCostUSD: 1}), output("schema", 0)), "session cost done")
}

func TestACommandsExitStatus(t *testing.T) {
	const want = `Bash: echo hi; exit 3 failed(3) "Exit code 3\nhi"`
	sdktest.Equal(t, sdktest.ToolResults(t, Runtime{}, sdktest.Context(t), output("max-turns", 1)), want)
	sdktest.Equal(t, sdktest.TranscriptToolResults(t, Runtime{}, "testdata/max-turns.stdout"), want) // the messages have one shape in both
}
