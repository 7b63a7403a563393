package codex

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/plugins/internal/plugintest"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

const (
	hello   = "Hello.\nAPC_RESULT: done"
	thread  = "01a2acbe-252c-79a1-9f76-71d1a16fcf4c"
	rollout = ".codex/sessions/2026/12/25/rollout-2026-12-25T10-27-52-" + thread + ".jsonl"
)

func TestCaptures(t *testing.T) {
	plugintest.CheckCaptures(t, Runtime{}, map[string]plugintest.Want{
		"ok":             {Reply: hello, Usage: "100/20/?", Events: "notice session text done"},
		"tool-call":      {Reply: "shell done", Usage: "200/40/?", Events: "notice session tool tool_result text done"},
		"auth-error":     {Kind: sdk.KindAuth, Message: "401 Unauthorized", Events: "notice retry:auth session done"},
		"no-credentials": {Kind: sdk.KindAuth, Message: "STUB_API_KEY", Events: "notice session done"},
		"rate-limit":     {Kind: sdk.KindRateLimit, Message: "429", Events: "notice session done"},
		"server-error":   {Kind: sdk.KindUnavailable, Message: "high demand", Events: "notice retry:unavailable session done"},
		"resume-unknown": {Kind: sdk.KindRuntime, Message: "no rollout found"},
	})
}

func TestAFollowUpCountsItsOwnTokens(t *testing.T) {
	c, request, resumed := plugintest.Context(t), plugintest.Resume(sdk.ModeFollowUp), plugintest.ReadCapture(t, "resumed")
	request.SessionID = thread
	usageAfter := func(transcript string, o plugintest.Output) string {
		plugintest.WriteFile(t, c.Env["HOME"], rollout, transcript)
		c.State = plugintest.Build(t, Runtime{}, c, request).State
		plugintest.WriteFile(t, c.Env["HOME"], rollout, plugintest.ReadTestdata("transcript.jsonl"))
		return plugintest.Usage(plugintest.Parse(t, Runtime{}, c, o))
	}
	counted := func(input, output int) string {
		return fmt.Sprintf(`{"payload":{"info":{"total_token_usage":{"input_tokens":%d,"output_tokens":%d}}}}`, input, output)
	}
	plugintest.Equal(t, usageAfter(counted(150, 25), resumed), "50/15/?")
	plugintest.Equal(t, usageAfter(counted(150, 25), resumed.Until("turn.completed", sdk.EndTimeout)), "50/15/?")
	plugintest.Equal(t, usageAfter(counted(900, 25), resumed), "200/40/?")

	c = plugintest.Context(t) // with no transcript, the earlier turns' share is unknown
	c.State = plugintest.Build(t, Runtime{}, c, request).State
	plugintest.Equal(t, plugintest.Usage(plugintest.Parse(t, Runtime{}, c, resumed)), "?/?/?")
}

func TestModes(t *testing.T) {
	c := plugintest.Context(t)
	command := plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.Edit), "--sandbox workspace-write --add-dir /inbox")
	plugintest.Equal(t, string(command.Stdin), "Be brief.\n\n---\n\n--help me")
	plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.Full), "--sandbox danger-full-access")
	args := plugintest.Build(t, Runtime{}, c, plugintest.Resume(sdk.ModeFollowUp), "--sandbox workspace-write").Args
	plugintest.Equal(t, strings.Join(args[len(args)-3:], " "), "resume "+plugintest.UUID+" -")
	plugintest.Equal(t, strings.Join(plugintest.Build(t, Runtime{}, c, plugintest.Resume(sdk.ModeInteractive)).Args, " "), "resume "+plugintest.UUID)
}

func TestRefusals(t *testing.T) {
	c, long, named := plugintest.Context(t), plugintest.Request(sdk.Edit), plugintest.Resume(sdk.ModeFollowUp)
	long.Prompt, named.SessionID = strings.Repeat("x", maxPromptCharacters), "yesterday"
	plugintest.CheckRefused(t, Runtime{}, c, long, "in a file")
	plugintest.CheckRefused(t, Runtime{}, c, named, "thread id")
	plugintest.WriteFile(t, c.Dir, ".codex/config.toml", "[broken")
	plugintest.CheckRefused(t, Runtime{}, c, plugintest.Request(sdk.ReadOnly), "config.toml")
}

func TestReadOnlyNamesEveryMCPServer(t *testing.T) {
	c := plugintest.Context(t)
	plugintest.WriteFile(t, c.Env["HOME"], ".codex/config.toml", "[mcp_servers.a]\ncommand = 'x'")
	plugintest.WriteFile(t, c.Dir, ".codex/config.toml", "[mcp_servers.'b.c']\nurl = 'x'")
	plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.ReadOnly), "--sandbox read-only --ignore-rules",
		`mcp_servers={"a"={enabled=false,command="true"},"b.c"={enabled=false,url="http://disabled.invalid"}}`)
}

func TestTranscript(t *testing.T) {
	c := plugintest.Context(t)
	plugintest.WriteFile(t, c.Env["HOME"], rollout, plugintest.ReadTestdata("transcript.jsonl")+
		`{"payload":{"type":"item_completed","item":{"type":"CommandExecution","command":["/bin/bash","-c","ls"],"aggregated_output":"a.go "}}}
{"payload":{"type":"item_completed","item":{"type":"FileChange","changes":{"/p/a.go":{"type":"add"}}}}}`)
	plugintest.Equal(t, plugintest.Transcript(t, Runtime{}, c, thread), `user: <<say Hello.\nAPC_RESULT: done>>
assistant: `+hello+`
user: <<say Second answer.>>
assistant: Second answer.
tool: shell: /bin/bash -c ls
tool_result: a.go shell: /bin/bash -c ls
tool: apply_patch: /p/a.go
tool_result: apply_patch: /p/a.go`)
}

func TestContract(t *testing.T) { sdktest.Run(t, "./cmd/apx-runtime-codex") }

func FuzzOutput(f *testing.F) { plugintest.Fuzz(f, Runtime{}) }

func TestASessionThatIsNotStoredIsNotReported(t *testing.T) {
	plugintest.CheckUnstoredSession(t, Runtime{}, "ok")
}
