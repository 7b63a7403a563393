package copilot

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/plugins/acp/internal/client"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/needs"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// What Copilot runs of a repository's. It runs the hooks in the first even in a folder that the user does not trust.
var (
	codePaths     = []string{".github/hooks", ".github/extensions", ".github/lsp.json"}
	settingsFiles = []string{
		".github/copilot/settings.json", ".github/copilot/settings.local.json", ".claude/settings.json", ".claude/settings.local.json",
	}
	serverFiles = []string{".mcp.json", ".github/mcp.json"}
	protected   = slices.Concat(codePaths, settingsFiles, serverFiles, []string{".github/agents", ".claude/agents", ".copilot"})
)

// mode is the one that asks.
func mode(r sdk.Request) string {
	if r.Permission == sdk.Full {
		return ""
	}
	return "https://agentclientprotocol.com/protocol/session-modes#agent"
}

func confine(command *sdk.Command, c sdk.Context, r sdk.Request) error {
	if err := refuseCode(c, r.Permission); err != nil {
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
	return disableServers(command, c, r)
}

func refuseCode(c sdk.Context, level sdk.Permission) error {
	repository, err := client.FilesWith(client.InRepository(c, settingsFiles...), "hooks", "enabledPlugins")
	if err != nil {
		return err
	}
	user, err := client.FilesWith(needs.Paths(homeFolder(c), "settings.json", "config.json"), "hooks")
	if err != nil {
		return err
	}
	repository = append(repository, client.Filled(client.InRepository(c, codePaths...))...)
	user = append(user, client.Filled(needs.Paths(homeFolder(c), "hooks", "extensions", "installed-plugins"))...)
	return client.RefuseCode(c, "copilot", level, repository, user)
}

// approvals are what the user has told Copilot to stop asking about in one repository.
type approvals struct {
	Tools []approval `json:"tool_approvals"`
}

type approval struct{ Kind string }

// refuseSavedApprovals is for where apx has no rule to deny, and Copilot would skip the question.
func refuseSavedApprovals(c sdk.Context, r sdk.Request) error {
	if c.Sandboxed {
		return nil
	}
	asksAtReadOnly := r.Permission == sdk.ReadOnly && r.Options.Ask
	if asksAtReadOnly && hasFlag(r.ExtraArgs, append(allowsAll, "--allow-tool")...) {
		return errors.New("copilot does not ask about what its args allow, so it cannot keep to read-only; drop --ask, or use --sandbox")
	}
	if r.Permission == sdk.Edit && (hasFlag(r.ExtraArgs, allowsAll...) || allowsWrites(r.ExtraArgs)) {
		return errors.New("copilot does not ask about what its args allow, so it cannot keep to edit; " +
			"take out the flags that allow all tools or writing, or use --sandbox or --permission full")
	}
	file := filepath.Join(homeFolder(c), "permissions-config.json")
	var saved struct{ Locations map[string]approvals }
	if err := settings.ReadJSON(file, &saved); err != nil {
		return err
	}
	// A worktree may have the approvals of its main checkout, which is where its git folder is.
	gitDir, err := linkedGitFolder(c)
	if err != nil {
		return err
	}
	for _, location := range slices.Sorted(maps.Keys(saved.Locations)) {
		a := saved.Locations[location]
		_, isHere := client.Within([]string{settings.RealPath(location)}, settings.RealPath(c.Dir))
		_, isMain := settings.Relative(settings.RealPath(location), gitDir)
		// Leave to write covers .git and the hooks too. Leave to run a command is the user's own rule, which edit honours.
		tooWide := asksAtReadOnly && len(a.Tools) > 0 || r.Permission == sdk.Edit && slices.Contains(a.Tools, approval{Kind: "write"})
		if tooWide && (isHere || isMain) {
			return fmt.Errorf("copilot does not ask about what %s allows, so it cannot keep to %s; "+
				"remove its approvals for %s, or use --sandbox or --permission full", file, r.Permission, location)
		}
	}
	return nil
}

// linkedGitFolder is the one that the repository's file .git names, or "" if there is no such file.
func linkedGitFolder(c sdk.Context) (string, error) {
	root := settings.RepositoryFolders(c)[0]
	content, err := settings.Read(filepath.Join(root, ".git"))
	path, found := strings.CutPrefix(string(content), "gitdir:")
	if !found {
		return "", err
	}
	if path = strings.TrimSpace(path); !filepath.IsAbs(path) {
		path = filepath.Join(root, path)
	}
	return settings.RealPath(path), nil
}

var allowsAll = []string{"--allow-all", "--allow-all-tools", "--yolo", "--assisted-approval"}

func hasFlag(args []string, names ...string) bool {
	return len(settings.WithoutFlag(args, names...)) < len(args)
}

// allowsWrites looks for the kind write among the values of --allow-tool, which takes any number of lists.
func allowsWrites(args []string) bool {
	var flag string
	for _, values := range args {
		if strings.HasPrefix(values, "-") {
			flag, values, _ = strings.Cut(values, "=")
		}
		for rule := range strings.SplitSeq(values, ",") {
			if kind, _, _ := strings.Cut(rule, "("); flag == "--allow-tool" && strings.EqualFold(strings.TrimSpace(kind), "write") {
				return true
			}
		}
	}
	return false
}

// disableServers turns off a repository's MCP servers, and at read-only the user's too.
func disableServers(command *sdk.Command, c sdk.Context, r sdk.Request) error {
	files := client.Visible(c, client.InRepository(c, serverFiles...))
	if r.Permission == sdk.ReadOnly {
		files = append(files, filepath.Join(homeFolder(c), "mcp-config.json"))
		command.Args = append(command.Args, "--disable-builtin-mcps")
	}
	var names []string
	for _, file := range files {
		var tree client.Object
		if err := settings.ReadJSON(file, &tree); err != nil {
			return err
		}
		for key, value := range tree {
			if key != "mcpServers" && key != "servers" { // the servers may be at the top
				value = client.Object{key: nil}
			}
			servers, _ := value.(client.Object)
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

// correct is for its question about a path outside the working folder, which is of the kind read whatever the tool does there.
func correct(a client.Action, _, earlier client.ToolCall) client.Action {
	if a.Kind == client.KindRead && earlier.Kind != client.KindRead && earlier.Kind != client.KindSearch {
		return client.Action{Tool: "a path outside the working folder", Kind: client.KindOutside, Paths: a.Paths}
	}
	return a
}
