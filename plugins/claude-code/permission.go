package claudecode

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/prompt"
	"github.com/apx-runtimes/apx/sdk/settings"
)

const systemFile = "claude-system.md"

func confine(command *sdk.Command, c sdk.Context, r sdk.Request) error {
	switch r.Permission {
	case sdk.Full:
		if os.Geteuid() == 0 && !c.Sandboxed && c.Env["IS_SANDBOX"] != "1" {
			return errors.New("claude refuses full permission as root; use --sandbox or --permission edit, or set IS_SANDBOX=1 in a throwaway container")
		}
		command.Args = append(command.Args, "--permission-mode", "bypassPermissions")
		return nil
	case sdk.Edit:
		command.Args = append(command.Args, "--permission-mode", "acceptEdits", "--allowedTools", "Bash("+prompt.CloseCommand+" *)")
		command.Args = append(command.Args, readRules(r.ReadDirs)...)
		if trusted(c) {
			command.Args = append(command.Args, allowedByCheckout(c)...)
			return nil
		}
	default:
		command.Args = append(command.Args, readOnlyArgs(r.Options.Ask)...)
		if len(r.ReadDirs) > 0 {
			command.Args = append(command.Args, "--allowedTools")
			command.Args = append(command.Args, readRules(r.ReadDirs)...)
		}
	}
	return skipProjectSettings(command, c, r)
}

func readOnlyArgs(asks bool) []string {
	const quiet = `"disableAllHooks":true,"autoMemoryEnabled":false`
	if !asks {
		// An allow rule beats dontAsk, so the other tools must not exist.
		return []string{"--permission-mode", "dontAsk", "--tools", "Read,Glob,Grep", "--strict-mcp-config", "--settings", `{` + quiet + `}`}
	}
	// An ask rule beats an allow rule, and one that is about all of Bash gives way only to Claude Code's own sandbox.
	const rules = `"permissions":{"ask":["Bash","Edit","Write"]},"sandbox":{"autoAllowBashIfSandboxed":false}`
	return []string{"--permission-mode", "default", "--tools", "Read,Glob,Grep,Bash,Edit,Write", "--strict-mcp-config", "--settings", `{` + quiet + `,` + rules + `}`}
}

// readRules open folders for reading. --add-dir would also let the run change them, and load their skills and plugins.
func readRules(dirs []string) (rules []string) {
	for _, dir := range dirs {
		// A file is checked both by the name that the model gives and by its real one.
		// The folder itself is not followed: one that has become a link since an earlier turn could lead anywhere.
		resolved := filepath.Join(settings.RealPath(filepath.Dir(dir)), filepath.Base(dir))
		for _, path := range slices.Compact([]string{dir, resolved}) {
			rules = append(rules, "Read(/"+rulePattern(path)+"/**)")
		}
	}
	return rules
}

// rulePattern spells a path as a gitignore pattern. A parenthesis ends the rule even when escaped, and the rest of a
// folder's name would be read as more rules, so it becomes the wildcard for one character.
func rulePattern(path string) string {
	var pattern strings.Builder
	for _, character := range path {
		switch {
		case strings.ContainsRune(`()\`, character) || unicode.IsControl(character):
			pattern.WriteByte('?')
		case strings.ContainsRune("[]*", character):
			pattern.WriteString(`\` + string(character))
		default:
			pattern.WriteRune(character)
		}
	}
	return pattern.String()
}

// skipProjectSettings keeps out a repository's hooks, MCP servers and apiKeyHelper, which -p runs
// without asking. That also drops its instructions, so they are put back.
func skipProjectSettings(command *sdk.Command, c sdk.Context, r sdk.Request) error {
	command.Args = append(command.Args, "--setting-sources", "user", "--add-dir", c.Dir)
	command.SetEnv["CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD"] = "1"
	instructions, err := lostInstructions(c)
	if err != nil {
		return err
	}
	if instructions != "" {
		command.Files = map[string][]byte{systemFile: []byte(r.SystemPrompt + instructions)}
	}
	return nil
}
