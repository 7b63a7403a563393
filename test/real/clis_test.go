//go:build real

package real

import (
	"os"

	"github.com/apx-runtimes/apx/internal/modelserver"
)

// cli is a real CLI, and how to point it at the scripted model and at nothing else.
type cli struct {
	id                   string
	protocol             modelserver.Protocol
	transcriptFile, cost bool
	// closesUnderEdit tells that it can be allowed apx session close and no other command.
	closesUnderEdit bool
	configure       func(*world)
}

var (
	claudeCode = cli{id: "claude-code", protocol: modelserver.Anthropic, transcriptFile: true, cost: true, closesUnderEdit: true, configure: configureClaudeCode}
	codex      = cli{id: "codex", protocol: modelserver.Responses, transcriptFile: true, closesUnderEdit: true, configure: configureCodex}
	openCode   = cli{id: "opencode", protocol: modelserver.Anthropic, cost: true, configure: configureOpenCode}
	geminiCLI  = cli{id: "gemini-cli", protocol: modelserver.Gemini, transcriptFile: true, closesUnderEdit: true, configure: configureGeminiCLI}
	qwenCode   = cli{id: "qwen-code", protocol: modelserver.Chat, transcriptFile: true, configure: configureQwenCode}

	clis = []cli{claudeCode, codex, openCode, geminiCLI, qwenCode}
)

func configureClaudeCode(w *world) {
	w.write("~/.claude.json", `{"hasCompletedOnboarding": true}`)
	must(w.t, os.Mkdir(w.path("~/tmp"), 0o700))
	w.setenv("ANTHROPIC_BASE_URL={url}", "ANTHROPIC_API_KEY=scripted", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"CLAUDE_CODE_TMPDIR={home}/tmp", "XDG_RUNTIME_DIR={home}/tmp", "TMPDIR={home}/tmp",
		"IS_SANDBOX=1") // the tests are root in their namespace
}

func configureCodex(w *world) {
	w.setenv("SCRIPTED_API_KEY=scripted")
	w.write("~/.codex/config.toml", `model = "scripted"
model_provider = "scripted"
model_providers.scripted = { name = "scripted", base_url = "{url}/v1", env_key = "SCRIPTED_API_KEY", wire_api = "responses" }
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
features = { apps = false, plugins = false }
`)
}

func configureOpenCode(w *world) {
	w.setenv("OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_DEFAULT_PLUGINS=1",
		"OPENCODE_DISABLE_LSP_DOWNLOAD=1", "npm_config_offline=true", "npm_config_registry={url}")
	w.write("~/.config/opencode/opencode.json", `{
		"model": "anthropic/scripted",
		"enabled_providers": ["anthropic"],
		"provider": {"anthropic": {
			"options": {"baseURL": "{url}/v1"},
			"models": {"scripted": {"cost": {"input": 2, "output": 10}, "limit": {"context": 1000000, "output": 8000}}}
		}}
	}`)
}

// The two settings files stay open at the end, so that a test can add keys.
const (
	geminiSettings = `{
		"security": {"auth": {"selectedType": "gemini-api-key"}},
		"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
		"privacy": {"usageStatisticsEnabled": false}`
	qwenSettings = `{
		"security": {"auth": {"selectedType": "openai"}},
		"general": {"enableAutoUpdate": false},
		"memory": {"enableManagedAutoMemory": false, "enableManagedAutoDream": false},
		"privacy": {"usageStatisticsEnabled": false}`
)

func configureGeminiCLI(w *world) {
	// A named model spares the request that would choose one.
	w.setenv("GOOGLE_GEMINI_BASE_URL={url}", "GEMINI_MODEL=gemini-2.5-pro", "METADATA_SERVER_DETECTION=none")
	w.write("~/.gemini/.env", "GEMINI_API_KEY=scripted\n")
	w.write("~/.gemini/settings.json", geminiSettings+"}")
}

func configureQwenCode(w *world) {
	// An unknown model's context window would be too small for the long prompts.
	w.setenv("OPENAI_BASE_URL={url}/v1", "OPENAI_MODEL=qwen3-coder-plus", "METADATA_SERVER_DETECTION=none")
	w.write("~/.qwen/.env", "OPENAI_API_KEY=scripted\n")
	w.write("~/.qwen/settings.json", qwenSettings+"}")
}
