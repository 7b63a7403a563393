//go:build real

package real

import (
	"encoding/json"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/internal/modelserver"
	"github.com/apx-runtimes/apx/internal/testing/botserver"
)

// callRuntime is the directive for a call of apx's tool under that name. JSON hides the directives in the prompt until the runtime gets it.
func callRuntime(tool string, c cli, prompt string) string {
	arguments, _ := json.Marshal(map[string]string{"runtime": c.id, "prompt": prompt})
	return "<<tool " + tool + " " + string(arguments) + ">>"
}

func TestAChatDelegatesToARealCLI(t *testing.T) {
	t.Parallel()
	w, bot := newWorld(t), new(botserver.Server)
	server := httptest.NewServer(bot)
	defer server.Close()
	w.write("~/.apx/config.json", `{"port": 0, "projects": [{"path": "{project}"}],
		"engines": {"scripted": {"base_url": "{url}/v1"}}, "super_agent": {"model": "scripted:m"},
		"telegram": {"api_url": "`+server.URL+`", "channels": [{"bot_token": "`+botserver.Token+`", "owner_user_id": 7}]}}`)
	w.succeed("", "apx", "daemon", "start")
	defer w.succeed("", "apx", "daemon", "stop")

	bot.Write(7, callRuntime("call_runtime", codex, "<<shell touch made.txt>><<say APC_RESULT: one file>>")+"<<say On it.>>")
	if !eventually(func() bool { return len(bot.Sent("")) == 2 }) {
		t.Fatalf("%+v\n%s", bot.Sent(""), w.read("~/.apx/daemon.log"))
	}
	if sent := bot.Sent(""); sent[0].Text != "On it." || !strings.HasPrefix(sent[1].Text, modelserver.DefaultReply) || !w.exists("made.txt") {
		t.Errorf("%+v", sent)
	}
	wantAll(t, "the report", w.lastRequest().Prompt, "[A2A report]", `"result":"one file"`)
}

func TestARealCLIGetsAnothersAnswerOverMCP(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.succeed("", "claude", "mcp", "add", "--scope", "user", "apx", "--", "apx", "mcp")
	w.wantCompleted(w.run(claudeCode, callRuntime("mcp__apx__call_runtime", codex, "<<say APC_RESULT: from codex>>"), "--permission", "full"))
	wantAll(t, "the tool's result", strings.Join(w.lastRequest().ToolResults, "\n"), `"result":"from codex"`)
}

// Codex starts an MCP server with almost no environment, and outside its sandbox.
func TestMCPKeepsTheLevelOfTheRunAroundIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("~/.codex/config.toml", w.read("~/.codex/config.toml")+`
[mcp_servers.apx]
command = "apx"
args = ["mcp"]
required = true
default_tools_approval_mode = "approve"
env_vars = ["GOOGLE_GEMINI_BASE_URL", "GEMINI_MODEL", "METADATA_SERVER_DETECTION"]
`)
	w.wantCompleted(w.run(codex, callRuntime("mcp__apx.call_runtime", geminiCLI, "<<say APC_RESULT: from gemini>>")))
	wantAll(t, "the last request", w.lastRequest().Text(), `"result":"from gemini"`, `"permission":"edit"`)
}

func TestCodexPassesOnWhatTheManualNames(t *testing.T) {
	manual, err := os.ReadFile("../../docs/http.md")
	must(t, err)
	_, documented, _ := strings.Cut(string(manual), "```toml\n")
	documented, _, _ = strings.Cut(documented, "```")
	withoutVariables := regexp.MustCompile(`(?s)env_vars = \[.*?\]`).ReplaceAllString(documented, "")

	for name, c := range map[string]struct{ settings, result, home string }{
		"as documented":    {documented, `"result":"from claude"`, "~/elsewhere"},
		"without env_vars": {withoutVariables, `"error_kind":"auth"`, "~/.apx"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.setenv("APX_HOME={home}/elsewhere")
			// Being required, it is waited for before the first request.
			w.write("~/.codex/config.toml", w.read("~/.codex/config.toml")+c.settings+"required = true\n")

			w.succeed("", "codex", "exec", callRuntime("mcp__apx.call_runtime", claudeCode, "<<say APC_RESULT: from claude>>"))

			wantAll(t, "the tool's result", w.lastRequest().Text(), c.result)
			w.setenv("APX_HOME=" + w.path(c.home))
			recorded := w.record("", "session", "get", "last", "--json")
			wantAll(t, "the tool's result", w.lastRequest().Text(), recorded.ID)
		})
	}
}
