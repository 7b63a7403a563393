package acp

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/plugins/internal/needs"
	"github.com/apx-runtimes/apx/plugins/internal/settings"
	"github.com/apx-runtimes/apx/sdk"
)

// What Copilot runs of a repository's. It runs the hooks in the first even in a folder that the user does not trust.
var (
	copilotCode     = []string{".github/hooks", ".github/extensions", ".github/lsp.json"}
	copilotSettings = []string{
		".github/copilot/settings.json", ".github/copilot/settings.local.json", ".claude/settings.json", ".claude/settings.local.json",
	}
	copilotServers   = []string{".mcp.json", ".github/mcp.json"}
	copilotProtected = slices.Concat(copilotCode, copilotSettings, copilotServers, []string{".github/agents", ".claude/agents", ".copilot"})
)

// copilotMode is the one that asks.
func copilotMode(r sdk.Request) string {
	if r.Permission == sdk.Full {
		return ""
	}
	return "https://agentclientprotocol.com/protocol/session-modes#agent"
}

func confineCopilot(command *sdk.Command, c sdk.Context, r sdk.Request) error {
	if err := refuseCopilotCode(c, r.Permission); err != nil {
		return err
	}
	if err := refuseSavedApprovals(c, r); err != nil {
		return err
	}
	command.UnsetEnv = []string{"COPILOT_ALLOW_ALL", "COPILOT_ASSISTED_APPROVAL"}
	// Its sub-agents can be a repository's, with MCP servers of their own.
	command.Args = append(command.Args, "--disallow-temp-dir", "--excluded-tools=task")
	// A rule wins over every approval. It also lets the model go on, where a refused request ends the turn.
	if !r.Options.Ask && len(r.Options.Allow) == 0 {
		command.Args = append(command.Args, "--deny-tool=shell")
	}
	if !r.Options.Ask && r.Permission == sdk.ReadOnly {
		command.Args = append(command.Args, "--deny-tool=write")
	}
	for _, server := range r.Options.MCPServers {
		if slices.Contains([]string{"shell", "read", "write", "url", "memory"}, strings.ToLower(server.Name)) {
			return fmt.Errorf("to copilot, allowing the MCP server %s is allowing its own tools of that kind; rename the server", server.Name)
		}
		command.Args = append(command.Args, "--allow-tool="+server.Name)
	}
	return disableCopilotServers(command, c, r)
}

func refuseCopilotCode(c sdk.Context, level sdk.Permission) error {
	repository, err := filesWith(inRepository(c, copilotSettings...), "hooks", "enabledPlugins")
	if err != nil {
		return err
	}
	user, err := filesWith(needs.In(copilotHome(c), "settings.json", "config.json"), "hooks")
	if err != nil {
		return err
	}
	repository = append(repository, filled(inRepository(c, copilotCode...))...)
	user = append(user, filled(needs.In(copilotHome(c), "hooks", "extensions", "installed-plugins"))...)
	return refuseCode(c, "copilot", level, repository, user)
}

// refuseSavedApprovals is for read-only with no rule to deny, where Copilot would skip the question.
func refuseSavedApprovals(c sdk.Context, r sdk.Request) error {
	if r.Permission != sdk.ReadOnly || !r.Options.Ask || c.Sandboxed {
		return nil
	}
	var saved struct {
		Locations map[string]struct {
			ToolApprovals []any `json:"tool_approvals"`
		}
	}
	if err := settings.ReadJSON(filepath.Join(copilotHome(c), "permissions-config.json"), &saved); err != nil {
		return err
	}
	approves := slices.ContainsFunc(r.ExtraArgs, isApprovalFlag)
	for _, location := range saved.Locations {
		approves = approves || len(location.ToolApprovals) > 0
	}
	if approves {
		return errors.New("copilot does not ask about what its args or its permissions-config.json allow, so it cannot keep to read-only; " +
			"drop --ask, or use --sandbox")
	}
	return nil
}

func isApprovalFlag(arg string) bool {
	return len(settings.WithoutFlag([]string{arg}, "--allow-all", "--allow-all-tools", "--allow-tool", "--yolo", "--assisted-approval")) == 0
}

// disableCopilotServers turns off a repository's MCP servers, and at read-only the user's too.
func disableCopilotServers(command *sdk.Command, c sdk.Context, r sdk.Request) error {
	files := visible(c, inRepository(c, copilotServers...))
	if r.Permission == sdk.ReadOnly {
		files = append(files, filepath.Join(copilotHome(c), "mcp-config.json"))
		command.Args = append(command.Args, "--disable-builtin-mcps")
	}
	var names []string
	for _, file := range files {
		var tree object
		if err := settings.ReadJSON(file, &tree); err != nil {
			return err
		}
		for key, value := range tree {
			if key != "mcpServers" && key != "servers" { // the servers may be at the top
				value = object{key: nil}
			}
			servers, _ := value.(object)
			for name := range servers {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		// The run's own server of that name takes the other's place.
		if !slices.ContainsFunc(r.Options.MCPServers, func(server sdk.MCPServer) bool { return server.Name == name }) {
			command.Args = append(command.Args, "--disable-mcp-server="+name)
		}
	}
	return nil
}

// correctCopilot is for its question about a path outside the working folder, which is of the kind read whatever the tool does there.
func correctCopilot(a action, _, earlier toolCall) action {
	if a.kind == kindRead && earlier.Kind != kindRead && earlier.Kind != kindSearch {
		return action{tool: "a path outside the working folder", kind: kindOutside, paths: a.paths}
	}
	return a
}
