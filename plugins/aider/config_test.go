package aider

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

const confFile = ".aider.conf.yml"

// inSubFolder is a run below the root of a repository.
func inSubFolder(t *testing.T) (c sdk.Context, root string) {
	c = sdktest.Context(t)
	root = c.Dir
	sdktest.WriteFile(t, root, ".git/HEAD", "")
	c.Dir = filepath.Dir(sdktest.WriteFile(t, root, "sub/file", ""))
	return c, root
}

func TestSettingsThatNoFlagBeatsAreRefused(t *testing.T) {
	for _, test := range []struct{ file, text, want string }{
		{confFile, "test-cmd: make\ntest: true\n", "sets test,"},
		{confFile, "{test-cmd: make, test: yes}", "sets test,"},
		{confFile, `"\x74est": true`, "sets test,"},
		{confFile, "--lint: true", "sets lint,"},
		{confFile, "commit: false\ncommit: true", "sets commit,"},
		{confFile, "model: &name upgrade\n*name : true", "sets upgrade,"},
		{confFile, "<<: {test: true}", "cannot tell"},
		{confFile, "!!binary dGVzdA==: true", "cannot tell"},
		{confFile, "read: [[a, --test]]", "cannot tell"},
		{confFile, "[", "cannot tell"},
		{confFile, "env-f: more.env", "sets env-f,"},
		{confFile, `"message=!ls #": x`, "sets message="},
		{confFile, "set-env: [GIT_CONFIG_COUNT=1]", "sets set-env,"},
		{confFile, "set-env: ' PATH=.'", "sets set-env,"},
		{confFile, "encoding: utf-16", "sets encoding,"},
		{confFile, "file: ../outside", "sets file,"},
		{".env", "A=1\rexport 'AIDER_TEST'=1", "sets AIDER_TEST,"},
		{".env", "\x1cAIDER_INSTALL_MAIN_BRANCH=1", "sets AIDER_INSTALL_MAIN_BRANCH,"},
		{".env", "GIT_CONFIG_PARAMETERS=x", "sets GIT_CONFIG_PARAMETERS,"},
		{".env", "PATH=.", "sets PATH,"},
		{".env", `AIDER_READ=[["a", "--test"]]`, "sets AIDER_READ,"},
		{"sub/.env", "AIDER_LINT=1", "sets AIDER_LINT,"},
		{"../" + confFile, "test: true", "sets test,"},
	} {
		t.Run(test.text, func(t *testing.T) {
			c, root := inSubFolder(t)
			sdktest.WriteFile(t, root, test.file, test.text)
			sdktest.CheckRefused(t, Runtime{}, c, sdktest.Request(sdk.ReadOnly), test.want)
			sdktest.CheckRefused(t, Runtime{}, c, sdktest.Request(sdk.Edit), test.want)
		})
	}
	c, root := inSubFolder(t)
	sdktest.Must(t, os.Symlink("nowhere", filepath.Join(root, ".env")))
	sdktest.CheckRefused(t, Runtime{}, c, sdktest.Request(sdk.Edit), "broken link")
}

func TestAListOfFilesInDotEnvIsNotLostInSilence(t *testing.T) {
	c, root := inSubFolder(t)
	sdktest.WriteFile(t, root, confFile, "read: other.md\n")
	sdktest.WriteFile(t, root, ".env", "AIDER_READ=RULES.md\n")
	request := sdktest.Request(sdk.Edit)
	sdktest.Equal(t, strings.Contains(strings.Join(sdktest.Build(t, Runtime{}, c, request).Args, " "), "--read"), false)

	request.ReadDirs = []string{filepath.Dir(sdktest.WriteFile(t, t.TempDir(), "notes.md", "Notes."))}
	sdktest.Equal(t, strings.HasPrefix(sdktest.Build(t, Runtime{}, c, request).Warnings[0], "AIDER_READ"), true)
}

func TestOrdinarySettingsKeepWorking(t *testing.T) {
	c, root := inSubFolder(t)
	rules := sdktest.WriteFile(t, root, "RULES.md", "")
	sdktest.WriteFile(t, root, confFile, "model: sonnet\ngit: true\ntest: false\ntest-cmd: make\nlint:\nread: RULES.md\nset-env: [A=1]\nenv-file: theirs.env\n")
	sdktest.WriteFile(t, root, ".env", "#AIDER_TEST=true\nOPENAI_API_KEY=key\nURL=http://a/?PATH=b\nBROWSER=none\n")
	sdktest.WriteFile(t, c.Dir, confFile, "# nothing\n")
	sdktest.WriteFile(t, c.Env["HOME"], ".env", "PATH=/mine\n")
	request := sdktest.Request(sdk.Edit)

	command := sdktest.Build(t, Runtime{}, c, request, "--env-file="+os.DevNull, "--read="+rules, "--set-env=BROWSER=true")
	sdktest.Equal(t, strings.HasPrefix(command.Warnings[0], "env-file in "), true)

	sdktest.WriteFile(t, c.Env["HOME"], confFile, "env-file: mine.env\n")
	sdktest.Build(t, Runtime{}, c, request, "--env-file=mine.env")
	sdktest.WriteFile(t, c.Dir, "mine.env", "PATH=.\n") // the name is the user's, but the file is the project's
	sdktest.CheckRefused(t, Runtime{}, c, request, "mine.env sets PATH")
}
