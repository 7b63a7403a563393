package kilo

// Below full, Kilo runs an agent of apx's own, since any of the user's may have been given wider rules.
// An agent's rules come after the user's, and the last match wins.

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/plugins/acp/internal/client"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/needs"
	"github.com/apx-runtimes/apx/sdk/prompt"
	"github.com/apx-runtimes/apx/sdk/runoption"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// mode has a name that nobody can know beforehand. Kilo merges in a repository's .kilocodemodes whatever it is told.
func mode(r sdk.Request) string {
	if r.Permission == sdk.Full {
		return ""
	}
	return client.OwnMode + string(r.Permission) + "-" + r.UUID
}

func confine(command *sdk.Command, inline rawConfig, c sdk.Context, r sdk.Request) error {
	layers, err := readLayers(c)
	if err != nil {
		return err
	}
	if err := client.RefuseCode(c, "kilo", r.Permission, nil, userCode(c, layers)); err != nil {
		return err
	}
	if err := refuseOtherModel(c, r); err != nil {
		return err
	}
	if err := keepInstructions(command, inline, c); err != nil {
		return err
	}
	putEntry(inline, `{"mode":"primary","permission":{`+permissionRules(r, layers)+`}}`, "agent", mode(r))
	// Formatters and language servers are often the repository's own programs.
	inline["formatter"] = json.RawMessage("false")
	inline["lsp"] = json.RawMessage("false")
	putEntry(inline, "true", "experimental", "continue_loop_on_deny")
	if err := disableServers(inline, c, r.Permission, layers); err != nil {
		return err
	}
	command.SetEnv["KILO_DISABLE_PROJECT_CONFIG"] = "1"
	command.SetEnv["KILO_DISABLE_SKILL_SHELL"] = "1"
	return nil
}

// refuseOtherModel is for a repository that chooses its model. Its settings are skipped, so by default the code would go to another.
func refuseOtherModel(c sdk.Context, r sdk.Request) error {
	if r.Permission != sdk.Edit || r.Options.Model != "" {
		return nil
	}
	for _, folder := range client.InRepository(c, ".", ".kilo", ".kilocode") {
		for _, file := range client.Visible(c, needs.Paths(folder, "kilo.json", "kilo.jsonc", "opencode.json", "opencode.jsonc")) {
			var project struct{ Model string }
			if err := settings.ReadJSON(file, &project); err != nil {
				return err
			}
			if project.Model != "" {
				return fmt.Errorf("at edit kilo skips %s, and so the model that it chooses; name a model with --model, or use --permission full", file)
			}
		}
	}
	return nil
}

// userCode finds plugins and custom tools, which Kilo imports at start-up even under --pure.
func userCode(c sdk.Context, layers []client.Object) []string {
	var code []string
	for _, folder := range userFolders(c) {
		code = append(code, client.Filled(needs.Paths(folder, "plugin", "plugins", "tool", "tools"))...)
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

// disableServers turns off a repository's MCP servers, and at read-only the user's too.
// Kilo reads the files of its editor extension even with the project's settings off.
func disableServers(inline rawConfig, c sdk.Context, level sdk.Permission, layers []client.Object) error {
	files := client.Visible(c, client.InRepository(c, ".kilo/mcp.json", ".kilocode/mcp.json"))
	var names []string
	if level == sdk.ReadOnly {
		const inEditor = "Code/User/globalStorage/kilocode.kilo-code/settings/mcp_settings.json"
		files = append(files,
			filepath.Join(settings.Home(c, "XDG_CONFIG_HOME", ".config"), inEditor),
			filepath.Join(c.Env["HOME"], "Library/Application Support", inEditor))
		for _, layer := range layers {
			servers, _ := layer["mcp"].(client.Object)
			names = slices.AppendSeq(names, maps.Keys(servers))
		}
	}
	for _, file := range files {
		listed, err := client.EntriesOf(file, "mcpServers")
		if err != nil {
			return err
		}
		names = append(names, listed...)
	}
	for _, name := range names {
		if strings.Contains(name, "{") { // which Kilo would expand, and so disable another name
			return fmt.Errorf("kilo cannot turn off the MCP server %q, so it cannot keep to %s; rename it", name, level)
		}
		putEntry(inline, `{"enabled":false}`, "mcp", name)
	}
	return nil
}

// permissionRules have it ask only where the answer can be yes.
// Sub-agents ("task") have rules of their own. "*_*" is every MCP tool, and those of Kilo's that start programs.
func permissionRules(r sdk.Request, layers []client.Object) string {
	askIf := func(mayBeAllowed bool) string {
		if mayBeAllowed || r.Options.Ask {
			return "ask"
		}
		return "deny"
	}
	rules := []string{
		`"task":"deny","question":"deny","suggest":"deny"`,
		rule("*_*", askIf(false), nil),
		rule("external_directory", askIf(len(r.ReadDirs) > 0), layers),
		// These two follow a link out of the project without the question above.
		rule("grep", "ask", layers),
		rule("glob", "ask", layers),
		rule("edit", askIf(r.Permission == sdk.Edit), layers),
		rule("bash", askIf(len(r.Options.Allow) > 0), layers),
	}
	for _, server := range r.Options.MCPServers {
		rules = append(rules, rule(server.Name+"_*", "allow", nil))
	}
	return strings.Join(rules, ",")
}

// rule repeats what the user denies, which the rule would otherwise lift.
func rule(name, verdict string, layers []client.Object) string {
	patterns := []string{fmt.Sprintf(`"*":%q`, verdict)}
	for _, layer := range layers {
		permissions, _ := layer["permission"].(client.Object)
		if permissions[name] == "deny" {
			return fmt.Sprintf(`%q:"deny"`, name)
		}
		own, _ := permissions[name].(client.Object)
		for _, pattern := range slices.Sorted(maps.Keys(own)) {
			if own[pattern] == "deny" && pattern != "*" { // which is followed by exceptions
				patterns = append(patterns, string(client.Encode(pattern))+`:"deny"`)
			}
		}
	}
	return fmt.Sprintf(`%q:{%s}`, name, strings.Join(patterns, ","))
}

// keepInstructions puts back AGENTS.md, which is skipped along with the project's settings.
func keepInstructions(command *sdk.Command, inline rawConfig, c sdk.Context) error {
	text, err := prompt.Instructions(c, "AGENTS.md")
	if err != nil || text == "" {
		return err
	}
	const file = "instructions.md"
	runoption.AddFile(command, file, []byte(text))
	inline["instructions"] = client.Encode(append(client.Decode[[]string](inline["instructions"]), filepath.Join(c.RunDir, file)))
	return nil
}

// correct is for its question about a folder outside the project. That is as much as a read, for a change is asked about next.
// A search with no path is one of the working folder.
func correct(a client.Action, asked, _ client.ToolCall) client.Action {
	input := client.Decode[struct {
		Filepath, ParentDir, Path, Pattern string
		// Limit tells grep, which has one, from glob, whose pattern can name a folder.
		Limit *int
	}](asked.RawInput)
	if a.Kind == client.KindSearch {
		a.Paths = []string{cmp.Or(input.Path, ".")}
		if input.Limit == nil && strings.IndexAny(input.Pattern, `/\`) == 0 {
			a.Paths = append(a.Paths, input.Pattern)
		}
	}
	if asked.Kind == "other" && filepath.IsAbs(asked.Title) && asked.Title == input.ParentDir {
		return client.Action{Tool: "a path outside the working folder", Kind: client.KindRead, Paths: []string{input.Filepath}}
	}
	return a
}
