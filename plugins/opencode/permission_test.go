package opencode

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/plugins/internal/plugintest"
	"github.com/apx-runtimes/apx/plugins/internal/settings"
	"github.com/apx-runtimes/apx/sdk"
)

func TestTheCompanionIsLoadedOnceAfterTheUsersPlugins(t *testing.T) {
	c := plugintest.Context(t)
	c.RunDir = "/run 2"
	c.Env[inlineConfig] = `{"plugin":["mine",["file:///outer/apx-companion.js",{}]]}`
	c.Env["NPM_CONFIG_FETCH_TIMEOUT"] = "5"
	command := plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.Full))
	plugintest.Equal(t, command.SetEnv[inlineConfig], `{"plugin":["mine",["file:///run%202/apx-companion.js",{"startupEnv":["npm_config_fetch_retries"]}]]}`)
	plugintest.Equal(t, string(command.Files[companionFile]), string(companion))
}

func TestReadDirsAreOpenedToReadingAlone(t *testing.T) {
	c := plugintest.Context(t)
	c.Dir = "/nowhere/project"
	request := plugintest.Request(sdk.Edit)
	request.ReadDirs = []string{"/nowhere/{env:KEY}", "/nowhere/*", "/nowhere/project/skill"}
	command := plugintest.Build(t, Runtime{}, c, request)
	want := `"external_directory":{"*":"deny","/nowhere/\u007benv:KEY}/*":"allow"},"edit":{"../\u007benv:KEY}/*":"deny","nowhere/\u007benv:KEY}/*":"deny"}`
	if !strings.Contains(command.SetEnv[inlineConfig], want) || len(command.Warnings) != 1 {
		t.Errorf("got %s, with the warnings %q", command.SetEnv[inlineConfig], command.Warnings)
	}

	request.ExtraArgs = []string{"--pure"} // then nothing stops a patch from moving a file there
	command = plugintest.Build(t, Runtime{}, c, request)
	if strings.Contains(command.SetEnv[inlineConfig], "allow") || len(command.Warnings) != 3 {
		t.Errorf("got %s, with the warnings %q", command.SetEnv[inlineConfig], command.Warnings)
	}
}

func TestInstructionsAreThoseOfTheFirstNameThatHasAny(t *testing.T) {
	c := plugintest.Context(t)
	root := settings.RealPath(c.Dir)
	plugintest.WriteFile(t, root, ".git/HEAD", "")
	c.Dir = filepath.Join(root, "sub")
	claude := plugintest.WriteFile(t, c.Dir, "CLAUDE.md", "")
	plugintest.Equal(t, strings.Join(instructionFiles(c), " "), claude)
	c.Env["OPENCODE_DISABLE_CLAUDE_CODE"] = "1"
	plugintest.Equal(t, len(instructionFiles(c)), 0)
	top := plugintest.WriteFile(t, root, "AGENTS.md", "")
	near := plugintest.WriteFile(t, c.Dir, "AGENTS.md", "")
	plugintest.Equal(t, strings.Join(instructionFiles(c), " "), top+" "+near)
}
