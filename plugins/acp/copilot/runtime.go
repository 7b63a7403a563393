// Package copilot adapts GitHub Copilot CLI.
package copilot

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/plugins/acp/internal/client"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/runoption"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// Runtime is the preset copilot. Make one with [New].
type Runtime struct{ client.Client }

// New returns the preset.
func New() Runtime {
	return Runtime{client.Client{
		Login:     "run copilot login, or check the key of your own provider",
		HasFlags:  true,
		Mode:      mode,
		Protected: protected,
		Correct:   correct,
		SortText:  sortText,
		ReadLog:   readLog,
	}}
}

func (Runtime) Describe() sdk.Description {
	description := client.Describe("copilot", "copilot", client.EveryLevel,
		sdk.OptionModel, sdk.OptionImages, sdk.OptionMCP, sdk.OptionAllow, sdk.OptionRawPrompt, sdk.OptionAsk)
	description.Keys = true
	return description
}

func (Runtime) Detect(ctx context.Context, c sdk.Context) (sdk.Detection, error) {
	return sdk.DetectVersion(ctx, c, "npm install -g @github/copilot"), nil
}

func (a Runtime) BuildArgs(_ context.Context, c sdk.Context, r sdk.Request) (sdk.Command, error) {
	command, err := a.Command(c, r, []string{"--acp"})
	if err != nil {
		return sdk.Command{}, err
	}
	if c.Sandboxed {
		command.Args = append(command.Args, "--no-auto-update")
	}
	if r.Permission != sdk.Full {
		if err := confine(&command, c, r); err != nil {
			return sdk.Command{}, err
		}
	}
	addServers(&command, c, r.Options.MCPServers)
	command.Args = append(command.Args, runoption.ModelAndExtraArgs(r)...)
	return command, nil
}

// addServers uses a file, since Copilot starts no command that the protocol gives it.
func addServers(command *sdk.Command, c sdk.Context, servers []sdk.MCPServer) {
	if len(servers) == 0 {
		return
	}
	entries := client.Object{}
	for _, server := range servers {
		entry := client.Object{"type": client.Transport(server), "tools": []string{"*"}}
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
	runoption.AddFile(command, file, client.Encode(client.Object{"mcpServers": entries}))
	command.Args = append(command.Args, "--additional-mcp-config=@"+filepath.Join(c.RunDir, file))
}

func addTable(entry client.Object, key string, table map[string]string) {
	if len(table) > 0 {
		entry[key] = table
	}
}

func sortText(text string) client.TextKind {
	switch {
	case strings.HasPrefix(text, "Info: ") && strings.HasSuffix(text, "Retrying..."):
		return client.RetryText
	case strings.HasPrefix(text, "Info: "), strings.HasPrefix(text, "Warning: "):
		return client.LikelyNotice
	case strings.HasPrefix(text, "Error: "):
		return client.LikelyError
	}
	return client.ModelText
}

func homeFolder(c sdk.Context) string { return settings.Home(c, "COPILOT_HOME", ".copilot") }
