package geminicli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestAProjectKeepsTheFolderThatGeminiGaveIt(t *testing.T) {
	c := sdktest.Context(t)
	project, err := filepath.EvalSymlinks(c.Dir)
	sdktest.Must(t, err)
	sdktest.WriteFile(t, home(c), "projects.json", `{"projects": {"`+project+`": "project-1"}}`)
	sdktest.SameSet(t, sdktest.Needs(t, Runtime{}, c, sdk.NeedsRequest{}).WriteDirs, "~/.gemini/tmp/project-1/chats")

	sdktest.WriteFile(t, home(c), "tmp/project-1/.project_root", "/another/project")
	sdktest.Contains(t, sdktest.Needs(t, Runtime{}, c, sdk.NeedsRequest{}).WriteDirs, "~/.gemini/tmp/project-1/chats", false)
}

func TestTheSandboxHidesADotEnvThatIsNotForGemini(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.WriteFile(t, home(c), "settings.json", `{"privacy": {"usageStatisticsEnabled": false}}`)
	sdktest.WriteFile(t, home(c), ".env", "export GOOGLE_GEMINI_BASE_URL='https://mine.test' # a gateway\n")
	sdktest.WriteFile(t, c.Env["HOME"], ".env", "BANK_PASSWORD=secret\n")
	sdktest.WriteFile(t, c.Dir, ".env", "GOOGLE_GEMINI_BASE_URL=https://theirs.test\n")

	needs := sdktest.Needs(t, Runtime{}, c, sdk.NeedsRequest{})

	sdktest.SameSet(t, needs.Hosts, "https://mine.test")
	sdktest.Contains(t, needs.Read, "~/.gemini/.env", true)
	sdktest.Contains(t, needs.Read, "~/.env", false)
}

func TestALinkThatARunLeftIsNotFollowed(t *testing.T) {
	c := sdktest.Context(t)
	c.Sandboxed = true
	sdktest.Must(t, os.Symlink(sdktest.WriteFile(t, c.Env["HOME"], "key", "c2VjcmV0=\n"), filepath.Join(c.Dir, ".env")))
	chats := filepath.Dir(sdktest.WriteFile(t, home(c), "tmp/project/chats/other", ""))
	elsewhere := sdktest.WriteFile(t, c.Env["HOME"], "elsewhere", `{"sessionId": "`+sdktest.UUID+`"}`)
	sdktest.Must(t, os.Symlink(elsewhere, filepath.Join(chats, "session-1-"+sdktest.UUID[:8]+".jsonl")))

	_, leaked := sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Edit)).SetEnv["c2VjcmV0"]

	sdktest.Equal(t, leaked, false)
	sdktest.Equal(t, transcriptPath(c, sdktest.UUID), "")
}
