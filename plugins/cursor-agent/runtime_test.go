package cursoragent

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/plugins/internal/plugintest"
	"github.com/apx-runtimes/apx/plugins/internal/settings"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

const reply = "One file.\nAPC_RESULT: 1"

func TestCaptures(t *testing.T) {
	plugintest.CheckCaptures(t, Runtime{}, map[string]plugintest.Want{
		"ok":         {Reply: reply, Usage: "49/2/?", Events: "session text tool tool_result text done"},
		"denied":     {Reply: "I may not.", Usage: "?/?/?", Denied: "shell: make; write: a.go", Events: "session tool_result tool_result done"},
		"signed-out": {Kind: sdk.KindAuth, Message: "Authentication required"},
		"quota":      {Kind: sdk.KindRateLimit, Message: "usage limit"},
		"bad-model":  {Kind: sdk.KindInvalidRequest, Message: "Cannot use this model"},
		"untrusted":  {Kind: sdk.KindRuntime, Message: untrusted, Events: "done"},
	})
}

func TestModes(t *testing.T) {
	c := plugintest.Context(t)
	plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.Full), "--trust --force")
	plugintest.Build(t, Runtime{}, c, plugintest.Resume(sdk.ModeFollowUp), "--print", "--trust --resume "+plugintest.UUID)
	plugintest.Equal(t, strings.Join(plugintest.Build(t, Runtime{}, c, plugintest.Resume(sdk.ModeInteractive)).Args, " "), "--resume "+plugintest.UUID)
}

func TestSettingsThatAlwaysApplyAreRefused(t *testing.T) {
	c := plugintest.Context(t)
	plugintest.WriteFile(t, c.Env["HOME"], ".cursor/hooks.json", `{"hooks": {"stop": []}}`)
	plugintest.CheckRefused(t, Runtime{}, c, plugintest.Request(sdk.ReadOnly), "hooks.json")
	plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.Edit))
	plugintest.WriteFile(t, c.Dir, ".cursor/cli.json", `{"permissions": {"allow": ["Shell(make)"]}}`)
	plugintest.CheckRefused(t, Runtime{}, c, plugintest.Request(sdk.Edit), "cli.json")
	plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.Full))
}

func TestClaudeCodeHooksAreGuardedAsItsOwn(t *testing.T) {
	const hooks = `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "make"}]}]}, "HOOKS": null}`
	for _, name := range []string{".claude/settings.json", ".claude/settings.local.json"} {
		c := plugintest.Context(t)
		plugintest.WriteFile(t, c.Dir, name, `{"hooks": {}, "permissions": {"allow": ["Bash(make)"]}}`)
		plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.ReadOnly))

		mine := plugintest.WriteFile(t, c.Env["HOME"], name, hooks)
		plugintest.CheckRefused(t, Runtime{}, c, plugintest.Request(sdk.ReadOnly), mine)
		plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.Edit))

		plugintest.WriteFile(t, c.Dir, name, hooks)
		plugintest.CheckRefused(t, Runtime{}, c, plugintest.Request(sdk.Edit), "project/"+name)
		plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.Full))
	}
}

func TestStandInThroughApx(t *testing.T) {
	s := plugintest.NewStandIn(t, Runtime{})
	edited := filepath.Join(s.Dir, "edited.txt")
	plugintest.Equal(t, s.Run("--permission", "read-only", "list the files").Status, "completed")
	plugintest.Equal(t, settings.Exists(edited), false)

	record := s.Run("list the files, then linger")
	plugintest.Equal(t, record, plugintest.Record{Status: "completed", Result: "1", Output: reply, Transcript: record.Transcript})
	plugintest.Equal(t, settings.Exists(edited), true)
	plugintest.Equal(t, plugintest.TranscriptFile(t, Runtime{}, record.Transcript), "user: List the files.\nassistant: Looking.\ntool: Shell: ls")

	plugintest.Equal(t, s.Run("be signed out"), plugintest.Record{Status: "failed", ErrorKind: "auth", Exit: 1})
}

func TestContract(t *testing.T) { sdktest.Run(t, "./cmd/apx-runtime-cursor-agent") }

func FuzzOutput(f *testing.F) { plugintest.Fuzz(f, Runtime{}) }
