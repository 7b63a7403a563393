package claudecode

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/plugins/internal/plugintest"
	"github.com/apx-runtimes/apx/plugins/internal/settings"
	"github.com/apx-runtimes/apx/sdk"
)

// inSubfolder works in a/b of a repository, whose root it returns too.
func inSubfolder(t *testing.T) (sdk.Context, string) {
	c := plugintest.Context(t)
	root := settings.RealPath(c.Dir)
	plugintest.WriteFile(t, root, ".git/HEAD", "")
	c.Dir = filepath.Dir(plugintest.WriteFile(t, root, "a/b/file", ""))
	return c, root
}

// addedFiles names the files that were added to the system prompt.
func addedFiles(t *testing.T, c sdk.Context) string {
	var names []string
	for line := range strings.Lines(string(plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.Edit)).Files[systemFile])) {
		if name, found := strings.CutPrefix(line, "# "); found {
			names = append(names, strings.TrimSpace(name))
		}
	}
	return strings.Join(names, " ")
}

func TestInstructionsFromTheRootDown(t *testing.T) {
	for files, want := range map[string]string{
		"AGENTS.md .claude/AGENTS.md a/b/AGENTS.md":     "../../AGENTS.md ../../.claude/AGENTS.md AGENTS.md",
		"AGENTS.md a/CLAUDE.md a/b/AGENTS.md":           "../CLAUDE.md",
		"CLAUDE.md .claude/CLAUDE.md a/b/CLAUDE.md":     "../../CLAUDE.md ../../.claude/CLAUDE.md",
		"AGENTS.md a/b/CLAUDE.local.md":                 "CLAUDE.local.md",
		".claude/rules/go/r.md a/b/.claude/rules/r.md":  "../../.claude/rules/go/r.md",
		"../CLAUDE.md other/CLAUDE.md .claude/rules/no": "",
	} {
		c, root := inSubfolder(t)
		plugintest.WriteFile(t, root, ".claude/rules/limited.md", "---\npaths: ['*.go']\n---\nOnly for Go.")
		for file := range strings.FieldsSeq(files) {
			plugintest.WriteFile(t, root, file, "Text.")
		}
		plugintest.Equal(t, addedFiles(t, c), want)
	}
}

func TestLinksAreFollowedOnlyToTheRepositorysMarkdown(t *testing.T) {
	c, root := inSubfolder(t)
	plugintest.WriteFile(t, root, "AGENTS.md", "Text.")
	plugintest.WriteFile(t, root, ".env", "secret")
	plugintest.WriteFile(t, root, "../private/CLAUDE.md", "secret")
	plugintest.WriteFile(t, root, "../private/rules/r.md", "secret")
	for link, target := range map[string]string{"CLAUDE.md": "AGENTS.md", "a/CLAUDE.md": "../.env", ".claude": "../private"} {
		plugintest.Must(t, os.Symlink(target, filepath.Join(root, link)))
	}
	plugintest.Equal(t, addedFiles(t, c), "../../AGENTS.md")
}

func TestTrustBelongsToTheMainCheckout(t *testing.T) {
	c, root := inSubfolder(t)
	home := filepath.Dir(root)
	loadsSettings := func(trustedFolder, dir, checkoutDir string) bool {
		plugintest.WriteFile(t, home, ".claude.json", fmt.Sprintf(`{"projects":{%q:{"hasTrustDialogAccepted":true}}}`, trustedFolder))
		setting := sdk.Context{Env: c.Env, Dir: dir, CheckoutDir: checkoutDir}
		return !slices.Contains(plugintest.Build(t, Runtime{}, setting, plugintest.Request(sdk.Edit)).Args, "--setting-sources")
	}
	plugintest.Equal(t, loadsSettings(root, c.Dir, ""), true)
	plugintest.Equal(t, loadsSettings(home, c.Dir, ""), false)
	plugintest.Equal(t, loadsSettings(root, t.TempDir(), c.Dir), true)
	plugintest.Equal(t, loadsSettings(home, home, c.Dir), false)

	gitFile := plugintest.WriteFile(t, home, "linked/.git", "gitdir: "+root+"/.git/worktrees/linked\n")
	plugintest.WriteFile(t, root, ".git/worktrees/linked/gitdir", gitFile+"\n")
	plugintest.Equal(t, loadsSettings(root, filepath.Dir(gitFile), ""), true)

	forged := plugintest.WriteFile(t, home, "download/.git", "gitdir: "+root+"/.git/worktrees/linked\n")
	plugintest.Equal(t, loadsSettings(root, filepath.Dir(forged), ""), false)

	nested := plugintest.WriteFile(t, root, "vendor/.git/HEAD", "")
	plugintest.Equal(t, loadsSettings(root, filepath.Dir(filepath.Dir(nested)), ""), false)
}

func TestReadDirsBecomeReadRulesAndNothingMore(t *testing.T) {
	for _, level := range []sdk.Permission{sdk.ReadOnly, sdk.Edit} {
		request := plugintest.Request(level)
		request.ReadDirs = []string{"/skills/a b", "/skills/[x]*),Bash,Read("}
		plugintest.Build(t, Runtime{}, plugintest.Context(t), request, "--allowedTools", `Read(//skills/a b/**) Read(//skills/\[x\]\*?,Bash,Read?/**)`)
	}
}

func TestAReadDirIsNotFollowedWhenItIsALink(t *testing.T) {
	c := plugintest.Context(t)
	home := settings.RealPath(c.Env["HOME"])
	plugintest.Must(t, os.Symlink("project", home+"/linked"))
	plugintest.Must(t, os.Symlink("/", home+"/project/skill"))
	request := plugintest.Request(sdk.Edit)
	request.ReadDirs = []string{home + "/linked/skill"}
	plugintest.Build(t, Runtime{}, c, request, "Read(/"+home+"/linked/skill/**) Read(/"+home+"/project/skill/**) --setting-sources")
}

func TestASubscriberWithAKeyIsWarned(t *testing.T) {
	const login, key = `{"claudeAiOauth":{"subscriptionType":"max"}}`, "ANTHROPIC_API_KEY"
	for name, test := range map[string]struct {
		variables, file, content string
		warned                   bool
	}{
		"stored login":   {key, ".claude/.credentials.json", login, true},
		"keychain login": {key, ".claude.json", `{"oauthAccount":{"billingType":"stripe_subscription"}}`, true},
		"token":          {key + " CLAUDE_CODE_OAUTH_TOKEN", ".claude.json", "{}", true},
		"no key":         {"", ".claude/.credentials.json", login, false},
		"MCP login only": {key, ".claude/.credentials.json", `{"mcpOAuth":{}}`, false},
		"Console login":  {key, ".claude.json", `{"oauthAccount":{"billingType":"prepaid"}}`, false},
		"Bedrock":        {key + " CLAUDE_CODE_USE_BEDROCK", ".claude/.credentials.json", login, false},
	} {
		t.Run(name, func(t *testing.T) {
			c := plugintest.Context(t)
			for variable := range strings.FieldsSeq(test.variables) {
				c.Env[variable] = "1"
			}
			plugintest.WriteFile(t, c.Env["HOME"], test.file, test.content)
			warnings := plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.Edit)).Warnings
			plugintest.Equal(t, slices.Contains(warnings, billedByToken), test.warned)
		})
	}
}
