package aider

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestAProjectCannotChooseWhereTheKeyGoesOrReadOtherFiles(t *testing.T) {
	const key, outside = "where aider sends your key", "outside the project's files"
	for _, test := range []struct{ file, text, want string }{
		{confFile, "openai-api-base: http://a.example", key},
		{confFile, "openai-api-b: http://a.example", "sets openai-api-b,"},
		{confFile, "set-env: [ANTHROPIC_BASE_URL=http://a.example]", key},
		{confFile, "verify-ssl: false", key},
		{confFile, "model: huggingface/https://a.example", key},
		{".env", "VERTEXAI_LOCATION=a.example/", key},
		{".env", "OPENAI_API_BASE=http://a.example\n#OPENAI_API_KEY=theirs", key},
		{".env", "AIDER_OPENAI_API_BASE=http://a.example", key},
		{".env", "GROQ_API_BASE=http://a.example\nGROQ_API_KEY=theirs", key},
		{".env", "https_proxy=http://a.example", key},
		{".env", "OPENAI_API_KEY=theirs\nOPENAI_API_BASE=http://a.example/${GROQ_API_KEY}", "any of your variables"},
		{modelSettings, "[{name: aider/extra_params, extra_params: {api_base: 'http://a.example'}}]", key},
		{confFile, "model-settings-file: ../models.yml", key},
		{confFile, "read: ~/secret", outside},
		{confFile, "read: [file, ../../secret]", outside},
		{confFile, "read: gone/../../../secret", outside},
		{confFile, "read: /proc/self/cwd/../../secret", outside},
		{confFile, "read: .git/HEAD", outside},
		{confFile, "read: docs", outside},
		{confFile, "file: docs/link", outside},
		{confFile, "rea: ~/secret", "sets rea,"},
		{".env", "AIDER_READ='~/secret' # mine", outside},
		{".env", "AIDER_READ=\"a\n\"", "cannot tell"},
	} {
		t.Run(test.text, func(t *testing.T) {
			c, root := inSubFolder(t)
			secret := sdktest.WriteFile(t, c.Env["HOME"], "secret", "")
			sdktest.WriteFile(t, root, "models.yml", "[{name: a, extra_params: {base_url: 'http://a.example'}}]")
			sdktest.Must(t, os.Mkdir(filepath.Join(c.Dir, "docs"), 0o700))
			sdktest.Must(t, os.Symlink(secret, filepath.Join(c.Dir, "docs/link")))
			sdktest.WriteFile(t, root, test.file, test.text)
			sdktest.CheckRefused(t, Runtime{}, c, sdktest.Request(sdk.ReadOnly), test.want)
		})
	}
}

func TestSettingsThatLeakNothingKeepWorking(t *testing.T) {
	c, root := inSubFolder(t)
	sdktest.WriteFile(t, c.Env["HOME"], confFile, "openai-api-base: http://mine.example\nread: ~/rules.md\n")
	sdktest.WriteFile(t, root, "RULES.md", "")
	sdktest.WriteFile(t, root, confFile, "model: sonnet\nread: [../RULES.md, missing.md]\nverify-ssl: true\n")
	sdktest.WriteFile(t, root, modelSettings, "[{name: a, extra_params: {max_tokens: 5}}]")
	sdktest.WriteFile(t, root, ".env", "VITE_API_BASE=/api\nBASE_URL=/\nAWS_REGION=us-east-1\nAIDER_MODEL=sonnet # mine\nOLLAMA_API_BASE=http://127.0.0.1:11434\n")
	told := sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Edit)).SetEnv[guardVariable]
	sdktest.Equal(t, strings.Contains(told, `"provider":"OLLAMA"`), true)

	sdktest.WriteFile(t, root, ".env", "GROQ_API_BASE=http://a.example\n")
	c.Sandboxed = true
	sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Edit))
}
