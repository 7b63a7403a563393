package claudecode

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/plugins/internal/claudefamily"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/runoption"
)

const mcpFile = "claude-mcp.json"

// addOptions must come after the user's arguments, because the last of a repeated flag counts.
func addOptions(command *sdk.Command, c sdk.Context, o sdk.Options) error {
	if o.Model != "" {
		command.Args = append(command.Args, "--model="+o.Model)
	}
	// Claude Code asks again if the model answers in text, which would fail a good answer that was the last allowed.
	if schema := runoption.ToolSchema(o.Schema); schema != nil && o.MaxTurns == 0 {
		command.Args = append(command.Args, "--json-schema", string(schema))
		runoption.MarkUsed(command, sdk.OptionSchema)
	}
	if o.MaxTurns > 0 {
		command.Args = append(command.Args, "--max-turns", strconv.Itoa(o.MaxTurns))
		runoption.MarkUsed(command, sdk.OptionMaxTurns)
	}
	if o.MaxCostUSD > 0 {
		command.Args = append(command.Args, "--max-budget-usd", strconv.FormatFloat(o.MaxCostUSD, 'f', -1, 64))
		runoption.MarkUsed(command, sdk.OptionMaxCost)
	}
	for _, allowed := range o.Allow {
		command.Args = append(command.Args, "--allowedTools", shellRule(allowed))
	}
	return addServers(command, c, o.MCPServers)
}

// shellRule lets no other command through: Claude Code checks each part of a chain, and each redirection, by itself.
func shellRule(allowed sdk.AllowedCommand) string {
	pattern := strings.Join(allowed.Words, " ")
	if allowed.More {
		pattern += " *"
	}
	return "Bash(" + pattern + ")"
}

type mcpServer struct {
	Type    string            `json:"type"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

func addServers(command *sdk.Command, c sdk.Context, servers []sdk.MCPServer) error {
	if len(servers) == 0 {
		return nil
	}
	byName := map[string]mcpServer{}
	for _, s := range servers {
		byName[s.Name] = mcpServer{Type: transport(s), Command: s.Command, Args: s.Args, Env: s.Env, URL: s.URL, Headers: s.Headers}
		command.Args = append(command.Args, "--allowedTools", "mcp__"+s.Name+"__*")
	}
	config, err := json.Marshal(map[string]any{"mcpServers": byName})
	if err != nil {
		return fmt.Errorf("encode the MCP servers: %w", err)
	}
	// apx has expanded the variables already, and Claude Code would do so again. It does not expand what it has put in itself.
	runoption.AddFile(command, mcpFile, bytes.ReplaceAll(config, []byte("${"), []byte("${APX_NEVER_SET:-$}{")))
	claudefamily.NoteServers(command, servers)
	command.Args = append(command.Args, "--mcp-config", filepath.Join(c.RunDir, mcpFile))
	return nil
}

func transport(s sdk.MCPServer) string {
	switch {
	case s.URL == "":
		return "stdio"
	case s.SSE:
		return "sse"
	}
	return "http"
}

// optionEnds are the terminal reasons that an option brings about.
var optionEnds = map[string]struct {
	option sdk.Option
	kind   sdk.FailureKind
}{
	"max_turns":                         {sdk.OptionMaxTurns, sdk.KindBudget},
	"budget_exhausted":                  {sdk.OptionMaxCost, sdk.KindBudget},
	"structured_output_retry_exhausted": {sdk.OptionSchema, sdk.KindSchema},
}
