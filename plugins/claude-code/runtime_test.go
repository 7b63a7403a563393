package claudecode

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
	"github.com/apx-runtimes/apx/sdk/settings"
)

const hello = "Hello.\nAPC_RESULT: done"

func TestCaptures(t *testing.T) {
	sdktest.CheckCaptures(t, Runtime{}, map[string]sdktest.Want{
		"ok":              {Reply: hello, Usage: "140/20/0.000856", Events: "session text done"},
		"resumed":         {Reply: "Second answer.", Usage: "140/20/0.000856", Events: "session text done"},
		"denied":          {Reply: "shell done", Denied: "Bash: touch out2.txt", Events: "session tool tool_result turn text done"},
		"background-task": {Reply: "shell done\n\nstub reply", Usage: "420/60/0.002568", Events: "session tool tool_result turn text text"},
		"auth-error":      {Kind: sdk.KindAuth, Message: "Failed to authenticate", Events: "retry:auth session done"},
		"no-credentials":  {Kind: sdk.KindAuth, Message: "Not logged in", Events: "session done"},
		"rate-limit":      {Kind: sdk.KindRateLimit, Message: "429", Events: "retry:rate_limit session done"},
		"server-error":    {Kind: sdk.KindUnavailable, Message: "500", Events: "retry:unavailable session done"},
		"interrupted":     {Kind: sdk.KindRuntime, Events: "session done"},
		"resume-unknown":  {Kind: sdk.KindRuntime, Message: "No conversation found", Events: "done"},
	})
}

func TestStoppedRuns(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.CheckOutput(t, Runtime{}, c, sdktest.ReadCapture(t, "auth-error").Until(`"assistant"`, sdk.EndDone),
		sdktest.Want{Kind: sdk.KindAuth, Message: "401", Events: "retry:auth"})
	sdktest.CheckOutput(t, Runtime{}, c, sdktest.ReadCapture(t, "background-task").Until("task_updated", sdk.EndLost),
		sdktest.Want{Reply: "shell done", Kind: sdk.KindRuntime, Events: "session tool tool_result turn text"})
	sdktest.CheckOutput(t, Runtime{}, c, sdktest.ReadCapture(t, "ok").Until("total_cost_usd", sdk.EndTimeout),
		sdktest.Want{Reply: hello, Usage: "140/1/?", Kind: sdk.KindRuntime, Events: "session text"})
}

func TestALoginThatRenewsGetsOneRetry(t *testing.T) {
	o := sdktest.Output{Stdout: `{"type":"system","subtype":"init","apiKeySource":"none"}
{"type":"system","subtype":"api_retry","attempt":1,"error_status":401}
{"type":"system","subtype":"api_retry","attempt":2,"error_status":401}`}
	sdktest.Equal(t, sdktest.Events(t, Runtime{}, sdktest.Context(t), o), "notice retry:auth")
}

func TestCostFromRunningTotals(t *testing.T) {
	c := sdktest.Context(t)
	for _, run := range []struct{ total, want string }{
		{"0.5", "?/?/0.5"}, {"0.75", "?/?/0.25"},
		{"0.125", "?/?/0.125"},        // the total started afresh
		{"", "?/?/?"}, {"2", "?/?/?"}, // a stopped run's share is unknown, and so is the next one's
		{"3", "?/?/1"},
	} {
		result := sdktest.Parse(t, Runtime{}, c, sdktest.Output{Stdout: `{"type":"result","total_cost_usd":` + run.total + `}`})
		sdktest.Equal(t, sdktest.Usage(result), run.want)
		c.State = result.State
	}
}

func TestModes(t *testing.T) {
	c := sdktest.Context(t)
	command := sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Edit), "--session-id "+sdktest.UUID, "--append-system-prompt-file /system.md")
	sdktest.Equal(t, string(command.Stdin), `{"client_composed":true,"message":{"content":"--help me","role":"user"},"type":"user"}`+"\n")
	sdktest.Build(t, Runtime{}, c, sdktest.Resume(sdk.ModeFollowUp), "-p", "--resume "+sdktest.UUID, "--permission-mode acceptEdits")
	sdktest.Equal(t, strings.Join(sdktest.Build(t, Runtime{}, c, sdktest.Resume(sdk.ModeInteractive)).Args, " "), "--resume "+sdktest.UUID)
}

func TestProjectSettingsCountOnlyForEditInATrustedFolder(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Edit), "--setting-sources user")
	sdktest.WriteFile(t, c.Env["HOME"], ".claude.json", fmt.Sprintf(`{"projects":{%q:{"hasTrustDialogAccepted":true}}}`, settings.RealPath(c.Dir)))
	sdktest.Equal(t, slices.Contains(sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Edit)).Args, "--setting-sources"), false)
	sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.ReadOnly), "--setting-sources user", "--tools Read,Glob,Grep")
}

func TestALinkedAgentsFileIsNotRead(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.Must(t, os.Symlink(sdktest.WriteFile(t, c.Env["HOME"], "secret", "secret"), filepath.Join(c.Dir, "AGENTS.md")))
	sdktest.Equal(t, len(sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Edit)).Files), 0)
}

func TestFullAsRootNeedsASandbox(t *testing.T) {
	c := sdktest.Context(t)
	if os.Geteuid() == 0 {
		sdktest.CheckRefused(t, Runtime{}, c, sdktest.Request(sdk.Full), "--permission edit")
		c.Env["IS_SANDBOX"] = "1"
	}
	sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Full), "--permission-mode bypassPermissions")
}

func TestTranscript(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.WriteFile(t, c.Env["HOME"], ".claude/projects/-p/id.jsonl", sdktest.ReadTestdata("transcript.jsonl")+
		`{"type":"assistant","message":{"content":[{"type":"tool_use","name":"Read","input":{"file_path":"a.go"}}]}}`)
	sdktest.Equal(t, sdktest.Transcript(t, Runtime{}, c, "id"), `user: <<say Hello.\nAPC_RESULT: done>>
assistant: `+hello+`
user: <<say Second answer.>>
assistant: Second answer.
tool: Read: a.go`)
}

func TestAWithheldToolIsDenied(t *testing.T) {
	o := sdktest.Output{Stdout: `{"type":"assistant","message":{"content":[{"type":"tool_use","id":"a","name":"Bash","input":{"command":"make"}}]}}
{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"a","is_error":true,"content":"Bash is disabled for this session"}]}}`}
	sdktest.Equal(t, strings.Join(sdktest.Parse(t, Runtime{}, sdktest.Context(t), o).Denied, "; "), "Bash: make")
}

func TestContract(t *testing.T) { sdktest.Run(t, "./cmd/apx-runtime-claude-code") }

func FuzzOutput(f *testing.F) { sdktest.Fuzz(f, Runtime{}) }

func TestASessionThatIsNotStoredIsNotReported(t *testing.T) {
	sdktest.CheckUnstoredSession(t, Runtime{}, "ok")
}
