package acp

// Below full, Kilo runs an agent of apx's own, since any of the user's may have been given wider rules.
// An agent's rules come after the user's, and the last match wins.

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/needs"
	"github.com/apx-runtimes/apx/sdk/prompt"
	"github.com/apx-runtimes/apx/sdk/runoption"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// rawConfig keeps values raw, because decoding would reorder the user's rules.
type rawConfig = map[string]json.RawMessage

// kiloMode has a name that nobody can know beforehand. Kilo merges in a repository's .kilocodemodes whatever it is told.
func kiloMode(r sdk.Request) string {
	if r.Permission == sdk.Full {
		return ""
	}
	return ownMode + string(r.Permission) + "-" + r.UUID
}

func confineKilo(command *sdk.Command, c sdk.Context, r sdk.Request) error {
	layers, err := kiloLayers(c)
	if err != nil {
		return err
	}
	if err := refuseCode(c, "kilo", r.Permission, nil, kiloUserCode(c, layers)); err != nil {
		return err
	}
	inline := rawConfig{}
	if err := settings.DecodeJSON(kiloInline, []byte(c.Env[kiloInline]), &inline); err != nil {
		return err
	}
	if err := keepKiloInstructions(command, inline, c); err != nil {
		return err
	}
	putEntry(inline, "agent", kiloMode(r), `{"mode":"primary","permission":{`+kiloRules(r, layers)+`}}`)
	// Formatters and language servers are often the repository's own programs.
	inline["formatter"] = json.RawMessage("false")
	inline["lsp"] = json.RawMessage("false")
	if err := disableKiloServers(inline, c, r.Permission, layers); err != nil {
		return err
	}
	command.SetEnv[kiloInline] = strings.TrimSpace(string(encode(inline)))
	command.SetEnv["KILO_DISABLE_PROJECT_CONFIG"] = "1"
	command.SetEnv["KILO_DISABLE_SKILL_SHELL"] = "1"
	return nil
}

// kiloUserCode finds plugins and custom tools, which Kilo imports at start-up even under --pure.
func kiloUserCode(c sdk.Context, layers []object) []string {
	var code []string
	for _, folder := range kiloUserFolders(c) {
		code = append(code, filled(needs.Paths(folder, "plugin", "plugins", "tool", "tools"))...)
	}
	for _, layer := range layers {
		for _, key := range []string{"plugin", "plugins"} {
			if listed, _ := layer[key].([]any); len(listed) > 0 {
				code = append(code, "the list of plugins in its settings")
			}
		}
	}
	return code
}

// disableKiloServers turns off a repository's MCP servers, and at read-only the user's too.
// Kilo reads the files of its editor extension even with the project's settings off.
func disableKiloServers(inline rawConfig, c sdk.Context, level sdk.Permission, layers []object) error {
	files := visible(c, inRepository(c, ".kilo/mcp.json", ".kilocode/mcp.json"))
	var names []string
	if level == sdk.ReadOnly {
		const inEditor = "Code/User/globalStorage/kilocode.kilo-code/settings/mcp_settings.json"
		files = append(files,
			filepath.Join(settings.Home(c, "XDG_CONFIG_HOME", ".config"), inEditor),
			filepath.Join(c.Env["HOME"], "Library/Application Support", inEditor))
		for _, layer := range layers {
			servers, _ := layer["mcp"].(object)
			names = slices.AppendSeq(names, maps.Keys(servers))
		}
	}
	for _, file := range files {
		listed, err := entriesOf(file, "mcpServers")
		if err != nil {
			return err
		}
		names = append(names, listed...)
	}
	for _, name := range names {
		if strings.Contains(name, "{") { // which Kilo would expand, and so disable another name
			return fmt.Errorf("kilo cannot turn off the MCP server %q, so it cannot keep to %s; rename it", name, level)
		}
		putEntry(inline, "mcp", name, `{"enabled":false}`)
	}
	return nil
}

func putEntry(config rawConfig, table, name, value string) {
	entries := rawConfig{}
	maps.Copy(entries, decode[rawConfig](config[table]))
	entries[name] = json.RawMessage(value)
	config[table] = encode(entries)
}

// kiloRules have it ask only where the answer can be yes: a refused request ends the turn, and a rule lets the model go on.
// Sub-agents ("task") have rules of their own. "*_*" is every MCP tool, and those of Kilo's that start programs.
func kiloRules(r sdk.Request, layers []object) string {
	askIf := func(mayBeAllowed bool) string {
		if mayBeAllowed || r.Options.Ask {
			return "ask"
		}
		return "deny"
	}
	rules := []string{
		`"task":"deny","question":"deny","suggest":"deny"`,
		kiloRule("*_*", askIf(false), nil),
		kiloRule("external_directory", askIf(len(r.ReadDirs) > 0), layers),
		kiloRule("edit", askIf(r.Permission == sdk.Edit), layers),
		kiloRule("bash", askIf(len(r.Options.Allow) > 0), layers),
	}
	for _, server := range r.Options.MCPServers {
		rules = append(rules, kiloRule(server.Name+"_*", "allow", nil))
	}
	return strings.Join(rules, ",")
}

// kiloRule repeats what the user denies, which the rule would otherwise lift.
func kiloRule(name, verdict string, layers []object) string {
	patterns := []string{fmt.Sprintf(`"*":%q`, verdict)}
	for _, layer := range layers {
		permissions, _ := layer["permission"].(object)
		if permissions[name] == "deny" {
			return fmt.Sprintf(`%q:"deny"`, name)
		}
		own, _ := permissions[name].(object)
		for _, pattern := range slices.Sorted(maps.Keys(own)) {
			if own[pattern] == "deny" && pattern != "*" { // which is followed by exceptions
				patterns = append(patterns, string(encode(pattern))+`:"deny"`)
			}
		}
	}
	return fmt.Sprintf(`%q:{%s}`, name, strings.Join(patterns, ","))
}

// keepKiloInstructions puts back AGENTS.md, which is skipped along with the project's settings.
func keepKiloInstructions(command *sdk.Command, inline rawConfig, c sdk.Context) error {
	text, err := prompt.Instructions(c, "AGENTS.md")
	if err != nil || text == "" {
		return err
	}
	const file = "instructions.md"
	runoption.AddFile(command, file, []byte(text))
	inline["instructions"] = encode(append(decode[[]string](inline["instructions"]), filepath.Join(c.RunDir, file)))
	return nil
}

// correctKilo is for its question about a folder outside the project. That is as much as a read, for a change is asked about next.
func correctKilo(a action, asked, _ toolCall) action {
	input := decode[struct{ Filepath, ParentDir string }](asked.RawInput)
	if asked.Kind == "other" && filepath.IsAbs(asked.Title) && asked.Title == input.ParentDir {
		return action{tool: "a path outside the working folder", kind: kindRead, paths: []string{input.Filepath}}
	}
	return a
}
