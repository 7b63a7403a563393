package cursoragent

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
	"github.com/apx-runtimes/apx/sdk/settings"
)

const reply = "One file.\nAPC_RESULT: 1"

func TestCaptures(t *testing.T) {
	sdktest.CheckCaptures(t, Runtime{}, map[string]sdktest.Want{
		"ok":         {Reply: reply, Usage: "49/2/?", Events: "session text tool tool_result text done"},
		"denied":     {Reply: "I may not.", Usage: "?/?/?", Denied: "shell: make; write: a.go", Events: "session tool_result tool_result done"},
		"signed-out": {Kind: sdk.KindAuth, Message: "Authentication required"},
		"quota":      {Kind: sdk.KindRateLimit, Message: "usage limit"},
		"bad-model":  {Kind: sdk.KindInvalidRequest, Message: "Cannot use this model"},
		"untrusted":  {Kind: sdk.KindRuntime, Message: untrusted, Events: "done"},
	})
}

func TestModes(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Full), "--trust --force")
	sdktest.Build(t, Runtime{}, c, sdktest.Resume(sdk.ModeFollowUp), "--print", "--trust --resume "+sdktest.UUID)
	sdktest.Equal(t, strings.Join(sdktest.Build(t, Runtime{}, c, sdktest.Resume(sdk.ModeInteractive)).Args, " "), "--resume "+sdktest.UUID)
}

func TestSettingsThatAlwaysApplyAreRefused(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.WriteFile(t, c.Env["HOME"], ".cursor/hooks.json", `{"hooks": {"stop": []}}`)
	sdktest.CheckRefused(t, Runtime{}, c, sdktest.Request(sdk.ReadOnly), "hooks.json")
	sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Edit))
	sdktest.WriteFile(t, c.Dir, ".cursor/cli.json", `{"permissions": {"allow": ["Shell(make)"]}}`)
	sdktest.CheckRefused(t, Runtime{}, c, sdktest.Request(sdk.Edit), "cli.json")
	sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Full))
}

func TestClaudeCodeHooksAreGuardedAsItsOwn(t *testing.T) {
	const hooks = `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "make"}]}]}, "HOOKS": null}`
	for _, name := range []string{".claude/settings.json", ".claude/settings.local.json"} {
		c := sdktest.Context(t)
		sdktest.WriteFile(t, c.Dir, name, `{"hooks": {}, "permissions": {"allow": ["Bash(make)"]}}`)
		sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.ReadOnly))

		mine := sdktest.WriteFile(t, c.Env["HOME"], name, hooks)
		sdktest.CheckRefused(t, Runtime{}, c, sdktest.Request(sdk.ReadOnly), mine)
		sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Edit))

		sdktest.WriteFile(t, c.Dir, name, hooks)
		sdktest.CheckRefused(t, Runtime{}, c, sdktest.Request(sdk.Edit), "project/"+name)
		sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Full))
	}
}

func TestStandInThroughApx(t *testing.T) {
	s := newStandIn(t, Runtime{})
	edited := filepath.Join(s.Dir, "edited.txt")
	sdktest.Equal(t, s.Run("--permission", "read-only", "list the files").Status, "completed")
	sdktest.Equal(t, settings.Exists(edited), false)

	record := s.Run("list the files, then linger")
	sdktest.Equal(t, record, runRecord{Status: "completed", Result: "1", Output: reply, Transcript: record.Transcript})
	sdktest.Equal(t, settings.Exists(edited), true)
	sdktest.Equal(t, sdktest.TranscriptFile(t, Runtime{}, record.Transcript), "user: List the files.\nassistant: Looking.\ntool: Shell: ls")

	sdktest.Equal(t, s.Run("be signed out"), runRecord{Status: "failed", ErrorKind: "auth", Exit: 1})
}

func TestContract(t *testing.T) { sdktest.Run(t, "./cmd/apx-runtime-cursor-agent") }

func FuzzOutput(f *testing.F) { sdktest.Fuzz(f, Runtime{}) }
