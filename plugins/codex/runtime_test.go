package codex

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

const (
	hello   = "Hello.\nAPC_RESULT: done"
	thread  = "01a2acbe-252c-79a1-9f76-71d1a16fcf4c"
	rollout = ".codex/sessions/2026/12/25/rollout-2026-12-25T10-27-52-" + thread + ".jsonl"
)

func TestCaptures(t *testing.T) {
	sdktest.CheckCaptures(t, Runtime{}, map[string]sdktest.Want{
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
	c, request, resumed := sdktest.Context(t), sdktest.Resume(sdk.ModeFollowUp), sdktest.ReadCapture(t, "resumed")
	request.SessionID = thread
	usageAfter := func(transcript string, o sdktest.Output) string {
		sdktest.WriteFile(t, c.Env["HOME"], rollout, transcript)
		c.State = sdktest.Build(t, Runtime{}, c, request).State
		sdktest.WriteFile(t, c.Env["HOME"], rollout, sdktest.ReadTestdata("transcript.jsonl"))
		return sdktest.Usage(sdktest.Parse(t, Runtime{}, c, o))
	}
	counted := func(input, output int) string {
		return fmt.Sprintf(`{"payload":{"info":{"total_token_usage":{"input_tokens":%d,"output_tokens":%d}}}}`, input, output)
	}
	sdktest.Equal(t, usageAfter(counted(150, 25), resumed), "50/15/?")
	sdktest.Equal(t, usageAfter(counted(150, 25), resumed.Until("turn.completed", sdk.EndTimeout)), "50/15/?")
	sdktest.Equal(t, usageAfter(counted(900, 25), resumed), "200/40/?")

	c = sdktest.Context(t) // with no transcript, the earlier turns' share is unknown
	c.State = sdktest.Build(t, Runtime{}, c, request).State
	sdktest.Equal(t, sdktest.Usage(sdktest.Parse(t, Runtime{}, c, resumed)), "?/?/?")
}

func TestModes(t *testing.T) {
	c := sdktest.Context(t)
	command := sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Edit), "--sandbox workspace-write --add-dir /inbox")
	sdktest.Equal(t, string(command.Stdin), "Be brief.\n\n---\n\n--help me")
	sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Full), "--sandbox danger-full-access")
	args := sdktest.Build(t, Runtime{}, c, sdktest.Resume(sdk.ModeFollowUp), "--sandbox workspace-write").Args
	sdktest.Equal(t, strings.Join(args[len(args)-3:], " "), "resume "+sdktest.UUID+" -")
	sdktest.Equal(t, strings.Join(sdktest.Build(t, Runtime{}, c, sdktest.Resume(sdk.ModeInteractive)).Args, " "), "resume "+sdktest.UUID)
}

func TestRefusals(t *testing.T) {
	c, long, named := sdktest.Context(t), sdktest.Request(sdk.Edit), sdktest.Resume(sdk.ModeFollowUp)
	long.Prompt, named.SessionID = strings.Repeat("x", maxPromptCharacters), "yesterday"
	sdktest.CheckRefused(t, Runtime{}, c, long, "in a file")
	sdktest.CheckRefused(t, Runtime{}, c, named, "thread id")
	sdktest.WriteFile(t, c.Dir, ".codex/config.toml", "[broken")
	sdktest.CheckRefused(t, Runtime{}, c, sdktest.Request(sdk.ReadOnly), "config.toml")
}

func TestReadOnlyNamesEveryMCPServer(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.WriteFile(t, c.Env["HOME"], ".codex/config.toml", "[mcp_servers.a]\ncommand = 'x'")
	sdktest.WriteFile(t, c.Dir, ".codex/config.toml", "[mcp_servers.'b.c']\nurl = 'x'")
	sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.ReadOnly), "--sandbox read-only --ignore-rules",
		`mcp_servers={"a"={enabled=false,command="true"},"b.c"={enabled=false,url="http://disabled.invalid"}}`)
}

func TestTranscript(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.WriteFile(t, c.Env["HOME"], rollout, sdktest.ReadTestdata("transcript.jsonl")+
		`{"payload":{"type":"item_completed","item":{"type":"CommandExecution","command":["/bin/bash","-c","ls"],"aggregated_output":"a.go "}}}
{"payload":{"type":"item_completed","item":{"type":"FileChange","changes":{"/p/a.go":{"type":"add"}}}}}`)
	sdktest.Equal(t, sdktest.Transcript(t, Runtime{}, c, thread), `user: <<say Hello.\nAPC_RESULT: done>>
assistant: `+hello+`
user: <<say Second answer.>>
assistant: Second answer.
tool: shell: /bin/bash -c ls
tool_result: a.go shell: /bin/bash -c ls
tool: apply_patch: /p/a.go
tool_result: apply_patch: /p/a.go`)
}

func TestContract(t *testing.T) { sdktest.Run(t, "./cmd/apx-runtime-codex") }

func FuzzOutput(f *testing.F) { sdktest.Fuzz(f, Runtime{}) }

func TestASessionThatIsNotStoredIsNotReported(t *testing.T) {
	sdktest.CheckUnstoredSession(t, Runtime{}, "ok")
}
