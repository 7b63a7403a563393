package acp

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/runoption"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// copilot is GitHub Copilot CLI.
type copilot struct{ client }

func newCopilot() copilot {
	return copilot{client{
		login:     "run copilot login, or check the key of your own provider",
		hasFlags:  true,
		mode:      copilotMode,
		protected: copilotProtected,
		correct:   correctCopilot,
		sortText:  sortCopilotText,
	}}
}

func (copilot) Describe() sdk.Description {
	return describe("copilot", "copilot", everyLevel,
		sdk.OptionModel, sdk.OptionImages, sdk.OptionMCP, sdk.OptionAllow, sdk.OptionRawPrompt, sdk.OptionAsk)
}

func (copilot) Detect(ctx context.Context, c sdk.Context) (sdk.Detection, error) {
	return sdk.DetectVersion(ctx, c, "npm install -g @github/copilot"), nil
}

func (a copilot) BuildArgs(_ context.Context, c sdk.Context, r sdk.Request) (sdk.Command, error) {
	command, err := a.command(c, r, []string{"--acp"})
	if err != nil {
		return sdk.Command{}, err
	}
	if c.Sandboxed {
		command.Args = append(command.Args, "--no-auto-update")
	}
	if r.Permission != sdk.Full {
		if err := confineCopilot(&command, c, r); err != nil {
			return sdk.Command{}, err
		}
	}
	addCopilotServers(&command, c, r.Options.MCPServers)
	command.Args = append(command.Args, runoption.ModelAndExtraArgs(r)...)
	return command, nil
}

// addCopilotServers uses a file, since Copilot starts no command that the protocol gives it.
func addCopilotServers(command *sdk.Command, c sdk.Context, servers []sdk.MCPServer) {
	if len(servers) == 0 {
		return
	}
	entries := object{}
	for _, server := range servers {
		entry := object{"type": transport(server), "tools": []string{"*"}}
		if server.URL == "" {
			entry["command"] = server.Command
			entry["args"] = append([]string{}, server.Args...)
			addTable(entry, "env", server.Env)
		} else {
			entry["url"] = server.URL
			addTable(entry, "headers", server.Headers)
		}
		entries[server.Name] = entry
	}
	const file = "mcp.json"
	runoption.AddFile(command, file, encode(object{"mcpServers": entries}))
	command.Args = append(command.Args, "--additional-mcp-config=@"+filepath.Join(c.RunDir, file))
}

func addTable(entry object, key string, table map[string]string) {
	if len(table) > 0 {
		entry[key] = table
	}
}

func sortCopilotText(text string) textKind {
	switch {
	case strings.HasPrefix(text, "Info: ") && strings.HasSuffix(text, "Retrying..."):
		return retryText
	case strings.HasPrefix(text, "Info: "), strings.HasPrefix(text, "Warning: "):
		return likelyNotice
	case strings.HasPrefix(text, "Error: "):
		return likelyError
	}
	return modelText
}

func copilotHome(c sdk.Context) string { return settings.Home(c, "COPILOT_HOME", ".copilot") }
