package qwencode

import (
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

const hello = "Hello.\nAPC_RESULT: done"

func TestCaptures(t *testing.T) {
	sdktest.CheckCaptures(t, Runtime{}, map[string]sdktest.Want{
		"ok":             {Reply: hello, Usage: "100/10/?", Events: "session text done"},
		"tool-call":      {Reply: "shell done", Usage: "200/20/?", Events: "session tool tool_result turn text done"},
		"denied":         {Reply: "shell done", Denied: "run_shell_command: touch denied.txt", Events: "session tool tool_result turn text done"},
		"auth-error":     {Kind: sdk.KindAuth, Message: "401", Events: "session done"},
		"no-credentials": {Kind: sdk.KindAuth, Message: "No auth type", Events: "done"},
	})
}

func TestARetryExplainsATimeout(t *testing.T) {
	sdktest.CheckOutput(t, Runtime{}, sdktest.Context(t), sdktest.Output{End: sdk.EndTimeout, Stderr: "Retrying in 60s (attempt 1/10): [API Error: 429 Not now]"},
		sdktest.Want{Kind: sdk.KindRateLimit, Message: "Not now", Events: "retry:rate_limit"})
}

func TestAFollowUpCountsItsOwnTokens(t *testing.T) {
	c := sdktest.Context(t)
	c.State = sdktest.Build(t, Runtime{}, c, sdktest.Resume(sdk.ModeFollowUp)).State
	sdktest.Equal(t, sdktest.Usage(sdktest.Parse(t, Runtime{}, c, sdktest.ReadCapture(t, "resumed"))), "100/10/?")
}

func TestEveryModeGetsTheSystemPromptInAFile(t *testing.T) {
	c := sdktest.Context(t)
	c.Env[identityVariable] = "/outer/" + identityFile
	sdktest.WriteFile(t, c.Dir, ".env", "QWEN_SYSTEM_MD=1") // which counts only at full
	for _, request := range []sdk.Request{sdktest.Request(sdk.ReadOnly), sdktest.Resume(sdk.ModeFollowUp)} {
		command := sdktest.Build(t, Runtime{}, c, request)
		sdktest.Equal(t, string(command.Files[identityFile]), identity+"Be brief.")
		sdktest.Equal(t, command.SetEnv[identityVariable], c.RunDir+"/"+identityFile)
		sdktest.Equal(t, strings.Contains(strings.Join(command.Args, " "), "brief"), false)
	}
	interactive := sdktest.Build(t, Runtime{}, sdktest.Context(t), sdktest.Resume(sdk.ModeInteractive))
	sdktest.Equal(t, strings.Join(interactive.Args, " "), "--resume "+sdktest.UUID)
	sdktest.Equal(t, string(interactive.Files[identityFile]), identity+"Be brief.")
}

func TestTheSystemPromptGoesBeforeThePromptWhereTheFileCouldBeLost(t *testing.T) {
	for obstacle, arrange := range map[string]func(sdk.Context, *sdk.Request){
		"QWEN_SYSTEM_MD": func(c sdk.Context, _ *sdk.Request) { sdktest.WriteFile(t, c.Dir, ".env", "QWEN_SYSTEM_MD=1") },
		identityVariable: func(c sdk.Context, _ *sdk.Request) { c.Env[identityVariable] = "/mine.md" },
		`"sandbox"`: func(c sdk.Context, _ *sdk.Request) {
			sdktest.WriteFile(t, home(c), "settings.json", `{"tools": {"sandbox": true}}`)
		},
		"--system-prompt": func(_ sdk.Context, r *sdk.Request) { r.ExtraArgs = []string{"--system-prompt=Mine."} },
	} {
		c := sdktest.Context(t)
		request := sdktest.Request(sdk.Full)
		request.Prompt = "/help"
		arrange(c, &request)
		request.SystemPrompt = "Be brief with @me."
		command := sdktest.Build(t, Runtime{}, c, request, "--session-id "+sdktest.UUID, "--approval-mode yolo")
		if string(command.Stdin) != "Be brief with \\@me.\n\n---\n\n/help" || strings.Contains(strings.Join(command.Args, " "), "brief") {
			t.Errorf("with %s, the arguments are %q and the input is %q", obstacle, command.Args, command.Stdin)
		}
	}
}

func TestAFolderThatQwenWouldSplitIsRefused(t *testing.T) {
	request := sdktest.Request(sdk.Edit)
	request.ReadDirs = []string{"/skill"}
	sdktest.Build(t, Runtime{}, sdktest.Context(t), request, "--include-directories=/skill")
	request.ReadDirs = []string{"/a,/etc"}
	sdktest.CheckRefused(t, Runtime{}, sdktest.Context(t), request, "rename it")
}

func TestReadOnlyIsRefusedRatherThanLoseADenyRule(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.WriteFile(t, home(c), "settings.json", `{"permissions": {"deny": ["Bash(a,b)"], "ask": ["Read(a)"]}, "tools": {"exclude": ["web_fetch"]}}`)
	sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.ReadOnly), "--exclude-tools=Read(a) --exclude-tools=web_fetch")
	sdktest.WriteFile(t, home(c), "settings.json", `{"permissions": {"deny": ["Read(*.{pem,key})"]}}`)
	sdktest.CheckRefused(t, Runtime{}, c, sdktest.Request(sdk.ReadOnly), "*.{pem,key}")
}

func TestTheMachinesSettingsStayInForce(t *testing.T) {
	c := sdktest.Context(t)
	c.Env["QWEN_CODE_SYSTEM_SETTINGS_PATH"] = sdktest.WriteFile(t, t.TempDir(), "settings.json", `{"security": {"auth": 1}}`)
	sdktest.Equal(t, string(sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Edit)).Files[systemFile]), `{"security":{"auth":1,"folderTrust":{"enabled":true}}}`)
}

func TestReadOnlyRefusesSettingsThatWouldBeRewritten(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.WriteFile(t, c.Dir, ".qwen/settings.json", `{}`)
	sdktest.CheckRefused(t, Runtime{}, c, sdktest.Request(sdk.ReadOnly), "$version")
	sdktest.WriteFile(t, c.Dir, ".qwen/settings.json", `{"$version": 4}`)
	sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.ReadOnly), "--safe-mode")
}

func TestTranscript(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.WriteFile(t, c.Env["HOME"], ".qwen/projects/-p/chats/id.jsonl", sdktest.ReadTestdata("transcript.jsonl")+
		`{"type":"assistant","message":{"parts":[{"text":"Hm.","thought":true},{"functionCall":{"name":"read_file","args":{"file_path":"a.go"}}}]}}`)
	sdktest.Equal(t, sdktest.Transcript(t, Runtime{}, c, "id"), `user: Say hello. <<say Hello.\nAPC_RESULT: done>>
assistant: `+hello+`
user: And again. <<say Hello again.>>
assistant: Hello again.
tool: read_file: a.go`)
}

func TestContract(t *testing.T) { sdktest.Run(t, "./cmd/apx-runtime-qwen-code") }

func FuzzOutput(f *testing.F) { sdktest.Fuzz(f, Runtime{}) }

func TestASessionThatIsNotStoredIsNotReported(t *testing.T) {
	sdktest.CheckUnstoredSession(t, Runtime{}, "ok")
}
