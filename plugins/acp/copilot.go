package acp

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/plugins/internal/needs"
	"github.com/apx-runtimes/apx/plugins/internal/runoption"
	"github.com/apx-runtimes/apx/plugins/internal/scripted"
	"github.com/apx-runtimes/apx/plugins/internal/settings"
	"github.com/apx-runtimes/apx/sdk"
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

func (copilot) Redirect(_ context.Context, c sdk.Context, m sdk.ScriptedModel) (sdk.Redirection, error) {
	return sdk.Redirection{
		Env: map[string]string{
			"COPILOT_OFFLINE":           "true",
			"COPILOT_AUTO_UPDATE":       "false",
			"COPILOT_PROVIDER_BASE_URL": m.URL + scripted.BriefWaits + "/v1",
			"COPILOT_PROVIDER_API_KEY":  scripted.Key,
			"COPILOT_MODEL":             "scripted",
		},
		Writes: []sdk.Answer{
			scripted.Call("create", "path", filepath.Join(c.Dir, m.File), "file_text", m.Text),
			scripted.Call("bash", "command", scripted.Echo(m), "description", "Write a file"),
		},
	}, nil
}

// SandboxNeeds leaves out GH_TOKEN and GITHUB_TOKEN, which are for much more than a model.
func (copilot) SandboxNeeds(_ context.Context, c sdk.Context, _ sdk.NeedsRequest) (sdk.Needs, error) {
	home := copilotHome(c)
	list := needs.New(c)
	list.AddHome(home, "copilot-instructions.md", "instructions", "agents", "skills", "hooks", "extensions", "installed-plugins",
		"mcp-config.json", "lsp-config.json", "permissions-config.json")
	list.Copy = needs.In(home, "config.json", "settings.json")
	list.WriteDirs = needs.In(home, "session-state")
	// The program that it has unpacked there, which otherwise takes seconds at each start.
	list.AddHome(filepath.Join(settings.Home(c, "XDG_CACHE_HOME", ".cache"), "copilot"), "pkg")
	list.Guard = []string{".github", ".claude", ".agents", ".mcp.json"}
	list.AddVariables("COPILOT_*", "GH_HOST")
	if !list.AddURLVariables("COPILOT_PROVIDER_BASE_URL") {
		list.AddHosts("api.github.com", "*.githubcopilot.com")
	}
	var servers any
	if err := settings.ReadJSON(filepath.Join(home, "mcp-config.json"), &servers); err != nil {
		return sdk.Needs{}, err
	}
	list.AddServers(servers, "url")
	return list.Needs, nil
}
