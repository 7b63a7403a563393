package claudecode

import (
	"encoding/json"
	"errors"
	"fmt"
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
	if r.Permission == sdk.Full {
		if os.Geteuid() == 0 && !c.Sandboxed && c.Env["IS_SANDBOX"] != "1" {
			return errors.New("claude refuses full permission as root; use --sandbox or --permission edit, or set IS_SANDBOX=1 in a throwaway container")
		}
		command.Args = append(command.Args, "--permission-mode", "bypassPermissions")
		return nil
	}
	rules, err := readRules(r.ReadDirs)
	if err != nil {
		return err
	}
	// --allowedTools ends a rule at a parenthesis, even an escaped one. The other rules stay there, where the user's own --settings cannot replace them.
	var extra runSettings
	var flagRules []string
	for _, rule := range rules {
		if strings.Count(rule, "(")+strings.Count(rule, ")") > len("()") {
			extra.Permissions.Allow = append(extra.Permissions.Allow, rule)
		} else {
			flagRules = append(flagRules, rule)
		}
	}
	keepsProject := r.Permission == sdk.Edit && trusted(c)
	if r.Permission == sdk.Edit {
		command.Args = append(command.Args, "--permission-mode", "acceptEdits")
		flagRules = slices.Insert(flagRules, 0, "Bash("+prompt.CloseCommand+" *)")
	} else {
		command.Args = append(command.Args, readOnlyArgs(&extra, r.Options.Ask)...)
	}
	if keepsProject {
		flagRules = append(flagRules, allowedByCheckout(c)...)
	}
	if len(flagRules) > 0 {
		command.Args = slices.Concat(command.Args, []string{"--allowedTools"}, flagRules)
	}
	encoded, err := json.Marshal(extra)
	if err != nil {
		return fmt.Errorf("encode claude's settings: %w", err)
	}
	if string(encoded) != "{}" {
		command.Args = append(command.Args, "--settings", string(encoded))
	}
	if keepsProject {
		return nil
	}
	return skipProjectSettings(command, c, r)
}

// runSettings are for --settings.
type runSettings struct {
	DisableAllHooks bool  `json:"disableAllHooks,omitzero"`
	AutoMemory      *bool `json:"autoMemoryEnabled,omitzero"`
	Permissions     struct {
		Allow []string `json:"allow,omitzero"`
		Ask   []string `json:"ask,omitzero"`
	} `json:"permissions,omitzero"`
	Sandbox map[string]bool `json:"sandbox,omitzero"`
}

func readOnlyArgs(extra *runSettings, asks bool) []string {
	extra.DisableAllHooks = true
	extra.AutoMemory = new(false)
	if !asks {
		// An allow rule beats dontAsk, so the other tools must not exist.
		return []string{"--permission-mode", "dontAsk", "--tools", "Read,Glob,Grep", "--strict-mcp-config"}
	}
	// An ask rule beats an allow rule, and one that is about all of Bash gives way only to Claude Code's own sandbox.
	extra.Permissions.Ask = []string{"Bash", "Edit", "Write"}
	extra.Sandbox = map[string]bool{"autoAllowBashIfSandboxed": false}
	return []string{"--permission-mode", "default", "--tools", "Read,Glob,Grep,Bash,Edit,Write", "--strict-mcp-config"}
}

// readRules open folders for reading. --add-dir would also let the run change them, and load their skills and plugins.
func readRules(dirs []string) (rules []string, err error) {
	// A path is spelled as a gitignore pattern, inside a rule that has escapes of its own.
	escape := strings.NewReplacer(`\`, `\\\\`, "(", `\(`, ")", `\)`, "[", `\[`, "]", `\]`, "*", `\*`)
	for _, dir := range dirs {
		// A file is checked both by the name that the model gives and by its real one.
		// The folder itself is not followed: one that has become a link since an earlier turn could lead anywhere.
		resolved := filepath.Join(settings.RealPath(filepath.Dir(dir)), filepath.Base(dir))
		for _, path := range slices.Compact([]string{dir, resolved}) {
			if strings.Contains(path, "?") || strings.ContainsFunc(path, unicode.IsControl) {
				return nil, fmt.Errorf("claude has no rule that opens %q and no other folder; rename it without ? and control characters", path)
			}
			rules = append(rules, "Read(/"+escape.Replace(path)+"/**)")
		}
	}
	return rules, nil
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
