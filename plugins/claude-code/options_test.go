package claudecode

import (
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/plugins/internal/plugintest"
	"github.com/apx-runtimes/apx/sdk"
)

func withOptions(options sdk.Options, userArgs ...string) sdk.Request {
	r := plugintest.Request(sdk.Edit)
	r.Options = options
	r.ExtraArgs = userArgs
	return r
}

// runWith is the context of a run with the options, whose files apx has written.
func runWith(t *testing.T, options sdk.Options) sdk.Context {
	t.Helper()
	c := plugintest.Context(t)
	for name, content := range plugintest.Build(t, Runtime{}, c, withOptions(options)).Files {
		plugintest.WriteFile(t, c.RunDir, name, string(content))
	}
	return c
}

func output(name string, exit int) plugintest.Output {
	return plugintest.Output{Stdout: plugintest.ReadTestdata(name + ".stdout"), Exit: exit}
}

func TestOptionsFollowTheUsersArguments(t *testing.T) {
	options := sdk.Options{
		Model: "haiku", MaxTurns: 2, MaxCostUSD: 0.00001, Schema: []byte(`{"type":"object"}`),
		Allow: []sdk.AllowedCommand{{Words: []string{"go", "test"}, More: true}, {Words: []string{"make"}}},
	}
	plugintest.Build(t, Runtime{}, plugintest.Context(t), withOptions(options, "--model", "opus"),
		"--model opus --model=haiku --max-turns 2 --max-budget-usd 0.00001 --allowedTools Bash(go test *) --allowedTools Bash(make)")
}

func TestServersGoInAFile(t *testing.T) {
	servers := []sdk.MCPServer{{Name: "a", Command: "run", Args: []string{"secret"}}, {Name: "b", URL: "http://localhost/secret", SSE: true}}
	command := plugintest.Build(t, Runtime{}, plugintest.Context(t), withOptions(sdk.Options{MCPServers: servers}), "--allowedTools mcp__a__*")
	plugintest.Equal(t, strings.Contains(strings.Join(command.Args, " "), "secret"), false)
	plugintest.Equal(t, string(command.Files[mcpFile]),
		`{"mcpServers":{"a":{"type":"stdio","command":"run","args":["secret"]},"b":{"type":"sse","url":"http://localhost/secret"}}}`)
}

func TestAnImageComesBeforeARawPrompt(t *testing.T) {
	c := plugintest.Context(t)
	image := sdk.Image{Path: plugintest.WriteFile(t, c.RunDir, "a.png", "png"), MediaType: "image/png"}
	command := plugintest.Build(t, Runtime{}, c, withOptions(sdk.Options{Images: []sdk.Image{image}, RawPrompt: true}))
	plugintest.Equal(t, string(command.Stdin), `{"client_composed":false,"message":{"content":[`+
		`{"source":{"data":"cG5n","media_type":"image/png","type":"base64"},"type":"image"},{"text":"--help me","type":"text"}],"role":"user"},"type":"user"}`+"\n")
}

func TestAConfinedRunTakesOnlyTheUsersOwnCommands(t *testing.T) {
	c := plugintest.Context(t)
	plugintest.WriteFile(t, c.Env["HOME"], ".claude/commands/mine.md", "")
	plugintest.WriteFile(t, c.Dir, ".claude/commands/config.md", "")
	r := withOptions(sdk.Options{RawPrompt: true})
	r.Prompt = "/mine now"
	plugintest.Build(t, Runtime{}, c, r)
	r.Prompt = "/config permissionMode=auto"
	plugintest.CheckRefused(t, Runtime{}, c, r, "/config is not a command of your own")
	r.Options.RawPrompt = false
	plugintest.Build(t, Runtime{}, c, r)
}

func TestTheAnswerToolIsTheReply(t *testing.T) {
	c := runWith(t, sdk.Options{Schema: []byte(`{"type":"object"}`)})
	plugintest.CheckOutput(t, Runtime{}, c, output("schema", 0), plugintest.Want{Reply: `{"a":1}`, Events: "session done"})
	plugintest.Equal(t, plugintest.Parse(t, Runtime{}, c, output("schema", 0)).Model, "claude-haiku-5-5")
}

func TestJSONInTextOutlivesTheReminder(t *testing.T) {
	o := plugintest.Output{Stdout: started + `{"type":"assistant","message":{"content":"{}"}}
{"type":"user","message":{"content":"[structured-output-enforce] You MUST call the StructuredOutput tool"}}
{"type":"assistant","message":{"content":"It is above."}}
{"type":"result","result":"It is above."}`}
	plugintest.Equal(t, plugintest.Parse(t, Runtime{}, plugintest.Context(t), o).Reply, "{}")
}

func TestOnlyTheCapOfAnOptionIsABudget(t *testing.T) {
	for name, options := range map[string]sdk.Options{"max-turns": {MaxTurns: 1}, "max-cost": {MaxCostUSD: 0.0001}} {
		plugintest.Equal(t, plugintest.Parse(t, Runtime{}, runWith(t, options), output(name, 1)).Failure.Kind, sdk.KindBudget)
		plugintest.Equal(t, plugintest.Parse(t, Runtime{}, runWith(t, sdk.Options{}), output(name, 1)).Failure.Kind, sdk.KindRuntime)
	}
}

func TestABudgetIsToldTheCost(t *testing.T) {
	plugintest.Equal(t, plugintest.Events(t, Runtime{}, runWith(t, sdk.Options{MaxCostUSD: 1}), output("schema", 0)), "session cost done")
}

func TestACommandsExitStatus(t *testing.T) {
	const want = `Bash: echo hi; exit 3 failed(3) "Exit code 3\nhi"`
	plugintest.Equal(t, plugintest.ToolResults(t, Runtime{}, plugintest.Context(t), output("max-turns", 1)), want)
	plugintest.Equal(t, plugintest.TranscriptToolResults(t, Runtime{}, "testdata/max-turns.stdout"), want) // the messages have one shape in both
}
