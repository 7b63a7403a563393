package opencode

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
	"github.com/apx-runtimes/apx/sdk/settings"
)

func TestTheCompanionIsLoadedOnceAfterTheUsersPlugins(t *testing.T) {
	c := sdktest.Context(t)
	c.RunDir = "/run 2"
	c.Env[inlineConfig] = `{"plugin":["mine",["file:///outer/apx-companion.js",{}]]}`
	c.Env["NPM_CONFIG_FETCH_TIMEOUT"] = "5"
	command := sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Full))
	sdktest.Equal(t, command.SetEnv[inlineConfig], `{"plugin":["mine",["file:///run%202/apx-companion.js",{"startupEnv":["npm_config_fetch_retries"]}]]}`)
	sdktest.Equal(t, string(command.Files[companionFile]), string(companion))
}

func TestReadDirsAreOpenedToReadingAlone(t *testing.T) {
	c := sdktest.Context(t)
	c.Dir = "/nowhere/project"
	request := sdktest.Request(sdk.Edit)
	request.ReadDirs = []string{"/nowhere/{env:KEY}", "/nowhere/project/skill"}
	command := sdktest.Build(t, Runtime{}, c, request)
	want := `"external_directory":{"*":"deny","/nowhere/\u007benv:KEY}/*":"allow"},"edit":{"../\u007benv:KEY}/*":"deny","nowhere/\u007benv:KEY}/*":"deny"}`
	if !strings.Contains(command.SetEnv[inlineConfig], want) || len(command.Warnings) != 0 {
		t.Errorf("got %s, with the warnings %q", command.SetEnv[inlineConfig], command.Warnings)
	}

	request.ReadDirs = []string{"/nowhere/*"}
	sdktest.CheckRefused(t, Runtime{}, c, request, "rename it")
}

func TestInstructionsAreThoseOfTheFirstNameThatHasAny(t *testing.T) {
	c := sdktest.Context(t)
	root := settings.RealPath(c.Dir)
	sdktest.WriteFile(t, root, ".git/HEAD", "")
	c.Dir = filepath.Join(root, "sub")
	claude := sdktest.WriteFile(t, c.Dir, "CLAUDE.md", "")
	sdktest.Equal(t, strings.Join(instructionFiles(c), " "), claude)
	c.Env["OPENCODE_DISABLE_CLAUDE_CODE"] = "1"
	sdktest.Equal(t, len(instructionFiles(c)), 0)
	top := sdktest.WriteFile(t, root, "AGENTS.md", "")
	near := sdktest.WriteFile(t, c.Dir, "AGENTS.md", "")
	sdktest.Equal(t, strings.Join(instructionFiles(c), " "), top+" "+near)
}
