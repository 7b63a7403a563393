package opencode

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/runoption"
)

const serversFile = "apx-mcp.json"

// optionArgs returns the arguments for the run options, followed by the user's own.
func optionArgs(r sdk.Request) ([]string, error) {
	var args []string
	for _, image := range r.Options.Images {
		args = append(args, "--file="+image.Path)
	}
	model := r.Options.Model
	if model != "" && !strings.Contains(model, "/") { // OpenCode would say only "Unexpected server error"
		return nil, fmt.Errorf("opencode names a model as PROVIDER/MODEL, and %q has no provider; `opencode models` lists them", model)
	}
	return append(args, runoption.ModelAndExtraArgs(r, "-m")...), nil
}

// server is an entry of OpenCode's "mcp" setting.
type server struct {
	Type        string            `json:"type"`
	Command     []string          `json:"command,omitempty"`
	Environment map[string]string `json:"environment,omitempty"`
	URL         string            `json:"url,omitempty"`
	Headers     map[string]string `json:"headers,omitempty"`
}

// encodeServers makes the file that the companion adds to the settings. In the inline settings, a server would be merged with
// any other of its name, and its secrets would be in the environment of every command.
func encodeServers(servers []sdk.MCPServer) ([]byte, error) {
	byName := map[string]server{}
	for _, s := range servers {
		if s.URL != "" { // OpenCode tries streamable HTTP, and then SSE
			byName[s.Name] = server{Type: "remote", URL: s.URL, Headers: s.Headers}
		} else {
			byName[s.Name] = server{Type: "local", Command: slices.Concat([]string{s.Command}, s.Args), Environment: s.Env}
		}
	}
	encoded, err := json.Marshal(byName)
	if err != nil {
		return nil, fmt.Errorf("encode the MCP servers: %w", err)
	}
	return encoded, nil
}

// serverRules let the servers' tools run though the user's rules would ask. They go first, so that the level's own rules win
// over a server named "external".
func serverRules(servers []sdk.MCPServer) string {
	var rules strings.Builder
	for _, s := range servers {
		rules.WriteString(`"` + s.Name + `_*":"allow",`)
	}
	return rules.String()
}

// commandPatterns spells the allowed commands as OpenCode's rules do, where a last " *" also matches no argument.
func commandPatterns(allowed []sdk.AllowedCommand) []string {
	var patterns []string
	for _, command := range allowed {
		pattern := strings.Join(command.Words, " ")
		if command.More {
			pattern += " *"
		}
		patterns = append(patterns, pattern)
	}
	return patterns
}
