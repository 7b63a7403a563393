package codex

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
	"github.com/apx-runtimes/apx/sdk/settings"
)

func TestOnlyWhatCodexLeftBehindIsRemoved(t *testing.T) {
	c := sdktest.Context(t)
	c.Env["TMPDIR"] = t.TempDir()
	sdktest.Must(t, os.Mkdir(filepath.Join(c.Dir, ".aws"), 0o700))
	r := sdktest.Request(sdk.Edit)
	r.Options.Allow = []sdk.AllowedCommand{{Words: []string{"go", "test"}}}
	for name, content := range sdktest.Build(t, Runtime{}, c, r).Files {
		sdktest.WriteFile(t, c.RunDir, name, string(content))
	}
	sdktest.Must(t, os.Mkdir(filepath.Join(c.Dir, ".git"), 0o700))
	sdktest.WriteFile(t, c.Dir, ".agents/notes.md", "")
	sdktest.WriteFile(t, goCache(c), "00/a", "")

	sdktest.Parse(t, Runtime{}, c, sdktest.Output{})

	for name, stays := range map[string]bool{".git": false, ".aws": true, ".agents/notes.md": true} {
		sdktest.Equal(t, settings.Exists(filepath.Join(c.Dir, name)), stays)
	}
	sdktest.Equal(t, settings.Exists(goCache(c)), false)
}
