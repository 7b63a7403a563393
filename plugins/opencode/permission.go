package opencode

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// An agent's rules come after the user's, and the last match wins.
// Inside the project they only deny, which leaves the user's own limits on reading and editing in force.
// Sub-agents ("task") have rules of their own; "*_*" is every MCP tool, and paths outside the project.
const (
	readOnlyRules = `"edit":"deny","bash":"deny","task":"deny","*_*":"deny"`
	// No rule for apx session close: once the shell is offered at all, a redirection can write any file.
	// For Options.Allow the companion opens the shell, and checks each command itself.
	editRules = `"bash":"deny","task":"deny"`
)

// confine runs an agent of apx's own, since any of the user's may have been given wider rules.
func confine(command *sdk.Command, inline config, c sdk.Context, r sdk.Request, readDirs []string) error {
	level := r.Permission
	if err := refuseCode(c, level); err != nil {
		return err
	}
	if level == sdk.ReadOnly {
		if err := inline.disableServers(c); err != nil {
			return err
		}
	}
	// Formatters and language servers are often the repository's own programs.
	inline["formatter"] = json.RawMessage("false")
	inline["lsp"] = json.RawMessage("false")
	rules, err := agentRules(c, level, readDirs)
	if err != nil {
		return err
	}
	rules = serverRules(r.Options.MCPServers) + rules
	agent := agentName(level)
	if err := inline.put("agent", agent, `{"mode":"primary","permission":{`+rules+`}}`); err != nil {
		return err
	}
	command.Args = append(command.Args, "--agent", agent)
	command.SetEnv["OPENCODE_DISABLE_PROJECT_CONFIG"] = "1"
	return inline.keepInstructions(c)
}

func agentName(level sdk.Permission) string { return "apx-" + string(level) }

func agentRules(c sdk.Context, level sdk.Permission, readDirs []string) (string, error) {
	root := settings.RepositoryFolders(c)[0]
	outside := map[string]string{"*": "deny"} // encoded first, since "*" sorts before "/"
	unchanged := map[string]string{}
	for _, dir := range readDirs {
		outside[dir+"/*"] = "allow"
		// An edit is named from the repository's root, or from "/" outside a repository.
		fromRoot, err := filepath.Rel(root, dir)
		if err != nil {
			return "", fmt.Errorf("open %s for reading: %w", dir, err)
		}
		unchanged[fromRoot+"/*"] = "deny"
		unchanged[strings.TrimPrefix(dir, "/")+"/*"] = "deny"
	}
	outsideRules, err := literal(outside)
	if err != nil {
		return "", err
	}
	rules := `,"external_directory":` + string(outsideRules)
	if level == sdk.ReadOnly {
		return readOnlyRules + rules, nil
	}
	if len(unchanged) == 0 {
		return editRules + rules, nil
	}
	unchangedRules, err := literal(unchanged)
	if err != nil {
		return "", err
	}
	return editRules + rules + `,"edit":` + string(unchangedRules), nil
}

// foldersToOpen returns those of Request.ReadDirs that need a rule.
func foldersToOpen(c sdk.Context, r sdk.Request) (dirs []string, err error) {
	if r.Permission == sdk.Full {
		return nil, nil
	}
	root := settings.RepositoryFolders(c)[0]
	for _, dir := range r.ReadDirs {
		_, inRepository := settings.Relative(root, dir)
		switch {
		case inRepository && root != "/": // all of the repository is open already
		case strings.ContainsAny(dir, `*?\`):
			return nil, fmt.Errorf("opencode cannot read %s, whose name it would take for a pattern; rename it", dir)
		default:
			dirs = append(dirs, dir)
		}
	}
	return dirs, nil
}

// keepInstructions puts back the instruction files, which are skipped along with the project's settings.
func (cfg config) keepInstructions(c sdk.Context) error {
	paths := instructionFiles(c)
	if len(paths) == 0 {
		return nil
	}
	entries, err := cfg.list("instructions")
	if err != nil {
		return err
	}
	for _, path := range paths {
		entry, err := literal(path)
		if err != nil {
			return err
		}
		entries = append(entries, entry)
	}
	return cfg.set("instructions", entries)
}

// instructionFiles chooses as OpenCode does: all the files, up to the repository's root, of the first name that has any.
func instructionFiles(c sdk.Context) (paths []string) {
	names := []string{"AGENTS.md", "CLAUDE.md", "CONTEXT.md"}
	if isOn(c.Env["OPENCODE_DISABLE_CLAUDE_CODE"]) || isOn(c.Env["OPENCODE_DISABLE_CLAUDE_CODE_PROMPT"]) {
		names = []string{"AGENTS.md", "CONTEXT.md"}
	}
	for _, name := range names {
		for _, folder := range settings.RepositoryFolders(c) {
			if path := filepath.Join(folder, name); settings.IsPlainFile(path) {
				paths = append(paths, path)
			}
		}
		if len(paths) > 0 {
			break
		}
	}
	return paths
}

func (cfg config) disableServers(c sdk.Context) error {
	var user struct{ MCP config }
	if err := settings.DecodeJSON(inlineConfig, cfg["mcp"], &user.MCP); err != nil {
		return err
	}
	for _, file := range userFiles(c) {
		if err := settings.ReadJSON(file, &user); err != nil {
			return err
		}
	}
	for name := range user.MCP {
		if err := cfg.put("mcp", name, `{"enabled":false}`); err != nil {
			return err
		}
	}
	return nil
}
