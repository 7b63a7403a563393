package opencode

import (
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestModelWinsOverTheUsersArguments(t *testing.T) {
	c := sdktest.Context(t)
	r := sdktest.Resume(sdk.ModeFollowUp)
	r.ExtraArgs = []string{"-m", "mine/old", "--thinking"}
	sdktest.Build(t, Runtime{}, c, r, "-m mine/old --thinking")
	r.Options.Model = "anthropic/new"
	sdktest.Build(t, Runtime{}, c, r, "--model=anthropic/new --thinking")
	r.Options.Model = "new"
	sdktest.CheckRefused(t, Runtime{}, c, r, "PROVIDER/MODEL")
}

func TestServersAreInAFileAlone(t *testing.T) {
	r := sdktest.Request(sdk.Edit)
	r.Options.MCPServers = []sdk.MCPServer{
		{Name: "a", Command: "serve", Args: []string{"secret"}, Env: map[string]string{"KEY": "secret"}},
		{Name: "b", URL: "http://127.0.0.1/secret", Headers: map[string]string{"Key": "secret"}},
	}
	command := sdktest.Build(t, Runtime{}, sdktest.Context(t), r)
	sdktest.Equal(t, string(command.Files[serversFile]), `{"a":{"type":"local","command":["serve","secret"],"environment":{"KEY":"secret"}},`+
		`"b":{"type":"remote","url":"http://127.0.0.1/secret","headers":{"Key":"secret"}}}`)
	sdktest.Equal(t, strings.Contains(strings.Join(command.Args, " ")+command.SetEnv[inlineConfig], "secret"), false)
	sdktest.Equal(t, strings.Contains(command.SetEnv[inlineConfig], `{"a_*":"allow","b_*":"allow","bash":"deny"`), true)
}

func TestOnlyTheCompanionOpensTheShell(t *testing.T) {
	r := sdktest.Request(sdk.Edit)
	r.Options.Allow = []sdk.AllowedCommand{{Words: []string{"go", "test"}, More: true}, {Words: []string{"make"}}}
	inline := sdktest.Build(t, Runtime{}, sdktest.Context(t), r).SetEnv[inlineConfig]
	sdktest.Equal(t, strings.Contains(inline, `"bash":"deny"`), true)
	sdktest.Equal(t, strings.Contains(inline, `"commands":["go test *","make"],"agent":"apx-edit"`), true)
}

func TestARunWithoutTheCompanionIsRefused(t *testing.T) {
	c := sdktest.Context(t)
	r := sdktest.Request(sdk.Full)
	r.ExtraArgs = []string{"--pure"}
	sdktest.CheckRefused(t, Runtime{}, c, r, "drop --pure")
	c.Env["OPENCODE_PURE"] = "1"
	sdktest.CheckRefused(t, Runtime{}, c, sdktest.Request(sdk.Edit), "OPENCODE_PURE")
}

func TestASlashCommandNeedsARawPromptAndFull(t *testing.T) {
	c := sdktest.Context(t)
	r := sdktest.Request(sdk.Full)
	r.Prompt = "/review the\nparser"
	sdktest.Equal(t, string(sdktest.Build(t, Runtime{}, c, r).Stdin), r.InlinePrompt())
	r.Options.RawPrompt = true
	sdktest.Equal(t, string(sdktest.Build(t, Runtime{}, c, r, "--command=review").Stdin), "the\nparser")
	r.Permission = sdk.Edit
	sdktest.CheckRefused(t, Runtime{}, c, r, "--permission full")
}

func TestTheCompanionsLines(t *testing.T) {
	c := sdktest.Context(t)
	o := sdktest.Output{Exit: 1, Stdout: `{"type":"apx_model","sessionID":"ses_1","model":"anthropic/new"}
{"type":"error","sessionID":"ses_1","error":{"name":"UnknownError","data":{"message":"apx: the run's budget is spent"}}}
`}
	sdktest.CheckOutput(t, Runtime{}, c, o, sdktest.Want{Kind: sdk.KindBudget, Message: "budget", Events: "session"})
	sdktest.Equal(t, sdktest.Parse(t, Runtime{}, c, o).Model, "anthropic/new")
}

func TestToolOutcomes(t *testing.T) {
	parts := []string{
		`{"type":"tool","tool":"bash","state":{"status":"completed","input":{"command":"a"},"output":"no","metadata":{"exit":3}}}`,
		`{"type":"tool","tool":"bash","state":{"status":"completed","input":{"command":"b"},"output":"slow","metadata":{"exit":null}}}`,
		`{"type":"tool","tool":"bash","state":{"status":"completed","input":{"command":"c"},"output":"yes","metadata":{"exit":0}}}`,
		`{"type":"tool","tool":"read","state":{"status":"error","input":{"filePath":"d"},"error":"missing"}}`,
	}
	const want = `bash: a failed(3) "no"
bash: b failed(0) "slow"
bash: c ok(0) "yes"
read: d failed(0) "missing"`
	var o sdktest.Output
	for _, part := range parts {
		o.Stdout += `{"type":"tool_use","part":` + part + "}\n"
	}
	o.Stdout += `{"type":"step_finish","part":{"reason":"tool-calls"}}` + "\n"
	c := sdktest.Context(t)
	sdktest.Equal(t, sdktest.ToolResults(t, Runtime{}, c, o), want)
	sdktest.Equal(t, sdktest.Events(t, Runtime{}, c, o), strings.Repeat("tool tool_result ", len(parts))+"turn")

	const running = `{"type":"tool","tool":"bash","state":{"status":"running"}}`
	export := `{"messages":[{"info":{"role":"assistant"},"parts":[` + strings.Join(parts, ",") + "," + running + `]}]}`
	sdktest.Equal(t, sdktest.TranscriptToolResults(t, Runtime{}, sdktest.WriteFile(t, t.TempDir(), "export.json", export)), want)
}
