package opencode

import (
	"encoding/json"
	"errors"
	"path/filepath"

	"github.com/apx-runtimes/apx/plugins/internal/settings"
	"github.com/apx-runtimes/apx/sdk"
)

const inlineConfig = "OPENCODE_CONFIG_CONTENT"

// An agent's rules come after the user's, and the last match wins.
// They only deny, which leaves the user's own limits on reading and editing in force.
// Sub-agents ("task") have rules of their own; "*_*" is every MCP tool, and paths outside the project.
const (
	readOnlyRules = `{"edit":"deny","bash":"deny","task":"deny","*_*":"deny"}`
	// No rule for apx session close: once the shell is offered at all, a redirection can write any file.
	editRules = `{"bash":"deny","task":"deny","external_directory":"deny"}`
)

// config keeps values raw, because decoding would reorder the user's rules.
type config map[string]json.RawMessage

// confine runs an agent of apx's own, since any of the user's may have been given wider rules.
func confine(command *sdk.Command, c sdk.Context, level sdk.Permission) error {
	if err := refuseCode(c, level); err != nil {
		return err
	}
	inline := config{}
	if err := settings.DecodeJSON(inlineConfig, []byte(c.Env[inlineConfig]), &inline); err != nil {
		return err
	}
	if inline == nil {
		inline = config{}
	}
	agent, rules := "apx-"+string(level), editRules
	if level == sdk.ReadOnly {
		rules = readOnlyRules
		if err := inline.disableServers(c); err != nil {
			return err
		}
	}
	// Formatters and language servers are often the repository's own programs.
	inline["formatter"], inline["lsp"] = json.RawMessage("false"), json.RawMessage("false")
	if err := errors.Join(inline.put("agent", agent, `{"mode":"primary","permission":`+rules+`}`), inline.keepInstructions(c)); err != nil {
		return err
	}
	content, err := json.Marshal(inline)
	command.Args = append(command.Args, "--agent", agent)
	command.SetEnv = map[string]string{"OPENCODE_DISABLE_PROJECT_CONFIG": "1", inlineConfig: string(content)}
	return err
}

// put sets one entry of a table.
func (cfg config) put(table, name, value string) (err error) {
	var entries config
	if err := settings.DecodeJSON(inlineConfig, cfg[table], &entries); err != nil {
		return err
	}
	if entries == nil {
		entries = config{}
	}
	entries[name] = json.RawMessage(value)
	cfg[table], err = json.Marshal(entries)
	return err
}

// keepInstructions puts back AGENTS.md, which is skipped along with the project's settings.
func (cfg config) keepInstructions(c sdk.Context) (err error) {
	path := filepath.Join(c.Dir, "AGENTS.md")
	if !settings.PlainFile(path) {
		return nil
	}
	var paths []string
	if err := settings.DecodeJSON(inlineConfig, cfg["instructions"], &paths); err != nil {
		return err
	}
	cfg["instructions"], err = json.Marshal(append(paths, path))
	return err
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
