package geminicli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/apx-runtimes/apx/plugins/internal/plugintest"
	"github.com/apx-runtimes/apx/sdk"
)

func TestAProjectKeepsTheFolderThatGeminiGaveIt(t *testing.T) {
	c := plugintest.Context(t)
	project, err := filepath.EvalSymlinks(c.Dir)
	plugintest.Must(t, err)
	plugintest.WriteFile(t, home(c), "projects.json", `{"projects": {"`+project+`": "project-1"}}`)
	plugintest.SameSet(t, plugintest.Needs(t, Runtime{}, c, sdk.NeedsRequest{}).WriteDirs, "~/.gemini/tmp/project-1/chats")

	plugintest.WriteFile(t, home(c), "tmp/project-1/.project_root", "/another/project")
	plugintest.Contains(t, plugintest.Needs(t, Runtime{}, c, sdk.NeedsRequest{}).WriteDirs, "~/.gemini/tmp/project-1/chats", false)
}

func TestTheSandboxHidesADotEnvThatIsNotForGemini(t *testing.T) {
	c := plugintest.Context(t)
	plugintest.WriteFile(t, home(c), "settings.json", `{"privacy": {"usageStatisticsEnabled": false}}`)
	plugintest.WriteFile(t, home(c), ".env", "export GOOGLE_GEMINI_BASE_URL='https://mine.test' # a gateway\n")
	plugintest.WriteFile(t, c.Env["HOME"], ".env", "BANK_PASSWORD=secret\n")
	plugintest.WriteFile(t, c.Dir, ".env", "GOOGLE_GEMINI_BASE_URL=https://theirs.test\n")

	needs := plugintest.Needs(t, Runtime{}, c, sdk.NeedsRequest{})

	plugintest.SameSet(t, needs.Hosts, "https://mine.test")
	plugintest.Contains(t, needs.Read, "~/.gemini/.env", true)
	plugintest.Contains(t, needs.Read, "~/.env", false)
}

func TestALinkThatARunLeftIsNotFollowed(t *testing.T) {
	c := plugintest.Context(t)
	c.Sandboxed = true
	plugintest.Must(t, os.Symlink(plugintest.WriteFile(t, c.Env["HOME"], "key", "c2VjcmV0=\n"), filepath.Join(c.Dir, ".env")))
	chats := filepath.Dir(plugintest.WriteFile(t, home(c), "tmp/project/chats/other", ""))
	elsewhere := plugintest.WriteFile(t, c.Env["HOME"], "elsewhere", `{"sessionId": "`+plugintest.UUID+`"}`)
	plugintest.Must(t, os.Symlink(elsewhere, filepath.Join(chats, "session-1-"+plugintest.UUID[:8]+".jsonl")))

	_, leaked := plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.Edit)).SetEnv["c2VjcmV0"]

	plugintest.Equal(t, leaked, false)
	plugintest.Equal(t, transcriptPath(c, plugintest.UUID), "")
}
