package claudecode

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// inSubfolder works in a/b of a repository, whose root it returns too.
func inSubfolder(t *testing.T) (sdk.Context, string) {
	c := sdktest.Context(t)
	root := settings.RealPath(c.Dir)
	sdktest.WriteFile(t, root, ".git/HEAD", "")
	c.Dir = filepath.Dir(sdktest.WriteFile(t, root, "a/b/file", ""))
	return c, root
}

// addedFiles names the files that were added to the system prompt.
func addedFiles(t *testing.T, c sdk.Context) string {
	var names []string
	for line := range strings.Lines(string(sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Edit)).Files[systemFile])) {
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
		sdktest.WriteFile(t, root, ".claude/rules/limited.md", "---\npaths: ['*.go']\n---\nOnly for Go.")
		for file := range strings.FieldsSeq(files) {
			sdktest.WriteFile(t, root, file, "Text.")
		}
		sdktest.Equal(t, addedFiles(t, c), want)
	}
}

func TestLinksAreFollowedOnlyToTheRepositorysMarkdown(t *testing.T) {
	c, root := inSubfolder(t)
	sdktest.WriteFile(t, root, "AGENTS.md", "Text.")
	sdktest.WriteFile(t, root, ".env", "secret")
	sdktest.WriteFile(t, root, "../private/CLAUDE.md", "secret")
	sdktest.WriteFile(t, root, "../private/rules/r.md", "secret")
	for link, target := range map[string]string{"CLAUDE.md": "AGENTS.md", "a/CLAUDE.md": "../.env", ".claude": "../private"} {
		sdktest.Must(t, os.Symlink(target, filepath.Join(root, link)))
	}
	sdktest.Equal(t, addedFiles(t, c), "../../AGENTS.md")
}

func TestTrustBelongsToTheMainCheckout(t *testing.T) {
	c, root := inSubfolder(t)
	home := filepath.Dir(root)
	loadsSettings := func(trustedFolder, dir, checkoutDir string) bool {
		sdktest.WriteFile(t, home, ".claude.json", fmt.Sprintf(`{"projects":{%q:{"hasTrustDialogAccepted":true}}}`, trustedFolder))
		setting := sdk.Context{Env: c.Env, Dir: dir, CheckoutDir: checkoutDir}
		return !slices.Contains(sdktest.Build(t, Runtime{}, setting, sdktest.Request(sdk.Edit)).Args, "--setting-sources")
	}
	sdktest.Equal(t, loadsSettings(root, c.Dir, ""), true)
	sdktest.Equal(t, loadsSettings(home, c.Dir, ""), false)
	sdktest.Equal(t, loadsSettings(root, t.TempDir(), c.Dir), true)
	sdktest.Equal(t, loadsSettings(home, home, c.Dir), false)

	gitFile := sdktest.WriteFile(t, home, "linked/.git", "gitdir: "+root+"/.git/worktrees/linked\n")
	sdktest.WriteFile(t, root, ".git/worktrees/linked/gitdir", gitFile+"\n")
	sdktest.Equal(t, loadsSettings(root, filepath.Dir(gitFile), ""), true)

	forged := sdktest.WriteFile(t, home, "download/.git", "gitdir: "+root+"/.git/worktrees/linked\n")
	sdktest.Equal(t, loadsSettings(root, filepath.Dir(forged), ""), false)

	nested := sdktest.WriteFile(t, root, "vendor/.git/HEAD", "")
	sdktest.Equal(t, loadsSettings(root, filepath.Dir(filepath.Dir(nested)), ""), false)
}

func TestReadDirsBecomeReadRulesAndNothingMore(t *testing.T) {
	for _, level := range []sdk.Permission{sdk.ReadOnly, sdk.Edit} {
		request := sdktest.Request(level)
		request.ReadDirs = []string{"/skills/a b", "/skills/[x]*),Bash,Read("}
		command := sdktest.Build(t, Runtime{}, sdktest.Context(t), request, "--allowedTools", `Read(//skills/a b/**)`)
		sdktest.Equal(t, strings.Contains(strings.Join(command.Args, " "), `"allow":["Read(//skills/\\[x\\]\\*\\),Bash,Read\\(/**)"]`), true)
		request.ReadDirs = []string{"/skills/why?"}
		sdktest.CheckRefused(t, Runtime{}, sdktest.Context(t), request, "rename it")
	}
}

func TestAReadDirIsNotFollowedWhenItIsALink(t *testing.T) {
	c := sdktest.Context(t)
	home := settings.RealPath(c.Env["HOME"])
	sdktest.Must(t, os.Symlink("project", home+"/linked"))
	sdktest.Must(t, os.Symlink("/", home+"/project/skill"))
	request := sdktest.Request(sdk.Edit)
	request.ReadDirs = []string{home + "/linked/skill"}
	sdktest.Build(t, Runtime{}, c, request, "Read(/"+home+"/linked/skill/**) Read(/"+home+"/project/skill/**) --setting-sources")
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
			c := sdktest.Context(t)
			for variable := range strings.FieldsSeq(test.variables) {
				c.Env[variable] = "1"
			}
			sdktest.WriteFile(t, c.Env["HOME"], test.file, test.content)
			warnings := sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Edit)).Warnings
			sdktest.Equal(t, slices.Contains(warnings, billedByToken), test.warned)
		})
	}
}
