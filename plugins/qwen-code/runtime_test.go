package qwencode

import (
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/plugins/internal/plugintest"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

const hello = "Hello.\nAPC_RESULT: done"

func TestCaptures(t *testing.T) {
	plugintest.CheckCaptures(t, Runtime{}, map[string]plugintest.Want{
		"ok":             {Reply: hello, Usage: "100/10/?", Events: "session text done"},
		"tool-call":      {Reply: "shell done", Usage: "200/20/?", Events: "session tool tool_result turn text done"},
		"denied":         {Reply: "shell done", Denied: "run_shell_command: touch denied.txt", Events: "session tool tool_result turn text done"},
		"auth-error":     {Kind: sdk.KindAuth, Message: "401", Events: "session done"},
		"no-credentials": {Kind: sdk.KindAuth, Message: "No auth type", Events: "done"},
	})
}

func TestARetryExplainsATimeout(t *testing.T) {
	plugintest.CheckOutput(t, Runtime{}, plugintest.Context(t), plugintest.Output{End: sdk.EndTimeout, Stderr: "Retrying in 60s (attempt 1/10): [API Error: 429 Not now]"},
		plugintest.Want{Kind: sdk.KindRateLimit, Message: "Not now", Events: "retry:rate_limit"})
}

func TestAFollowUpCountsItsOwnTokens(t *testing.T) {
	c := plugintest.Context(t)
	c.State = plugintest.Build(t, Runtime{}, c, plugintest.Resume(sdk.ModeFollowUp)).State
	plugintest.Equal(t, plugintest.Usage(plugintest.Parse(t, Runtime{}, c, plugintest.ReadCapture(t, "resumed"))), "100/10/?")
}

func TestEveryModeGetsTheSystemPromptInAFile(t *testing.T) {
	c := plugintest.Context(t)
	c.Env[identityVariable] = "/outer/" + identityFile
	plugintest.WriteFile(t, c.Dir, ".env", "QWEN_SYSTEM_MD=1") // which counts only at full
	for _, request := range []sdk.Request{plugintest.Request(sdk.ReadOnly), plugintest.Resume(sdk.ModeFollowUp)} {
		command := plugintest.Build(t, Runtime{}, c, request)
		plugintest.Equal(t, string(command.Files[identityFile]), identity+"Be brief.")
		plugintest.Equal(t, command.SetEnv[identityVariable], c.RunDir+"/"+identityFile)
		plugintest.Equal(t, strings.Contains(strings.Join(command.Args, " "), "brief"), false)
	}
	interactive := plugintest.Build(t, Runtime{}, plugintest.Context(t), plugintest.Resume(sdk.ModeInteractive))
	plugintest.Equal(t, strings.Join(interactive.Args, " "), "--resume "+plugintest.UUID)
	plugintest.Equal(t, string(interactive.Files[identityFile]), identity+"Be brief.")
}

func TestTheSystemPromptIsAnArgumentWhereTheFileCouldBeLost(t *testing.T) {
	for obstacle, arrange := range map[string]func(sdk.Context, *sdk.Request){
		"QWEN_SYSTEM_MD": func(c sdk.Context, _ *sdk.Request) { plugintest.WriteFile(t, c.Dir, ".env", "QWEN_SYSTEM_MD=1") },
		identityVariable: func(c sdk.Context, _ *sdk.Request) { c.Env[identityVariable] = "/mine.md" },
		`"sandbox"`: func(c sdk.Context, _ *sdk.Request) {
			plugintest.WriteFile(t, home(c), "settings.json", `{"tools": {"sandbox": true}}`)
		},
		"--system-prompt": func(_ sdk.Context, r *sdk.Request) { r.ExtraArgs = []string{"--system-prompt=Mine."} },
	} {
		c := plugintest.Context(t)
		request := plugintest.Request(sdk.Full)
		request.Prompt = "/help"
		arrange(c, &request)
		command := plugintest.Build(t, Runtime{}, c, request, "--append-system-prompt=Be brief.", "--session-id "+plugintest.UUID, "--approval-mode yolo")
		plugintest.Equal(t, string(command.Stdin), "Message:\n\n/help")
		plugintest.Equal(t, strings.Contains(strings.Join(command.Warnings, ""), obstacle), true)

		request.SystemPrompt = "@" + strings.Repeat("x", maxArgument)
		plugintest.Equal(t, string(plugintest.Build(t, Runtime{}, c, request).Stdin) == `\`+request.SystemPrompt+"\n\n---\n\n/help", true)
	}
}

func TestAFolderThatQwenWouldSplitIsNotOpened(t *testing.T) {
	request := plugintest.Request(sdk.Edit)
	request.ReadDirs = []string{"/skill", "/a,/etc"}
	command := plugintest.Build(t, Runtime{}, plugintest.Context(t), request, "--include-directories=/skill")
	if strings.Contains(strings.Join(command.Args, " "), "/etc") || len(command.Warnings) != 1 {
		t.Errorf("got %q, with the warnings %q", command.Args, command.Warnings)
	}
}

func TestTheMachinesSettingsStayInForce(t *testing.T) {
	c := plugintest.Context(t)
	c.Env["QWEN_CODE_SYSTEM_SETTINGS_PATH"] = plugintest.WriteFile(t, t.TempDir(), "settings.json", `{"security": {"auth": 1}}`)
	plugintest.Equal(t, string(plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.Edit)).Files[systemFile]), `{"security":{"auth":1,"folderTrust":{"enabled":true}}}`)
}

func TestReadOnlyRefusesSettingsThatWouldBeRewritten(t *testing.T) {
	c := plugintest.Context(t)
	plugintest.WriteFile(t, c.Dir, ".qwen/settings.json", `{}`)
	plugintest.CheckRefused(t, Runtime{}, c, plugintest.Request(sdk.ReadOnly), "$version")
	plugintest.WriteFile(t, c.Dir, ".qwen/settings.json", `{"$version": 4}`)
	plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.ReadOnly), "--safe-mode")
}

func TestTranscript(t *testing.T) {
	c := plugintest.Context(t)
	plugintest.WriteFile(t, c.Env["HOME"], ".qwen/projects/-p/chats/id.jsonl", plugintest.ReadTestdata("transcript.jsonl")+
		`{"type":"assistant","message":{"parts":[{"text":"Hm.","thought":true},{"functionCall":{"name":"read_file","args":{"file_path":"a.go"}}}]}}`)
	plugintest.Equal(t, plugintest.Transcript(t, Runtime{}, c, "id"), `user: Say hello. <<say Hello.\nAPC_RESULT: done>>
assistant: `+hello+`
user: And again. <<say Hello again.>>
assistant: Hello again.
tool: read_file: a.go`)
}

func TestContract(t *testing.T) { sdktest.Run(t, "./cmd/apx-runtime-qwen-code") }

func FuzzOutput(f *testing.F) { plugintest.Fuzz(f, Runtime{}) }

func TestASessionThatIsNotStoredIsNotReported(t *testing.T) {
	plugintest.CheckUnstoredSession(t, Runtime{}, "ok")
}
