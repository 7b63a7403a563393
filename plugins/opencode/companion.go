package opencode

import (
	_ "embed"
	"encoding/json"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

const companionFile = "apx-companion.js"

//go:embed companion.js
var companion []byte

type companionOptions struct {
	// ReadDirs are the folders that no patch may move a file into.
	ReadDirs []string `json:"readDirs,omitempty"`
	// StartupEnv are the variables to remove once OpenCode has started.
	StartupEnv []string `json:"startupEnv,omitempty"`
	// Commands are the patterns that Agent may run in the shell.
	Commands []string `json:"commands,omitempty"`
	Agent    string   `json:"agent,omitempty"`
	// ServersFile has the MCP servers to add.
	ServersFile string `json:"serversFile,omitempty"`
	// Images tells that the model must take images. OpenCode would send any other an error in their place, and succeed.
	Images bool `json:"images,omitempty"`
	// No request is sent once MaxTurns or MaxCost is reached.
	MaxTurns int     `json:"maxTurns,omitempty"`
	MaxCost  float64 `json:"maxCost,omitempty"`
	// Slash is the /command that the prompt calls, if any.
	Slash *slashCommand `json:"slash,omitempty"`
	// IDFile is where OpenCode is about to store its id for the repository, and is to be removed again.
	IDFile string `json:"idFile,omitempty"`
}

// newIDFile returns the file in git's folder that OpenCode makes at its start, unless that is there already.
// Without the file it works the same id out again, from the remote or the first commit.
func newIDFile(c sdk.Context) string {
	folder := filepath.Join(settings.MainCheckout(sdk.Context{Dir: c.Dir}), ".git")
	if pointer, _ := settings.Read(folder); len(pointer) > 0 { // A submodule keeps git's folder elsewhere.
		target := strings.TrimSpace(strings.TrimPrefix(string(pointer), "gitdir:"))
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(folder), target)
		}
		folder = target
	}
	file := filepath.Join(folder, "opencode")
	if _, err := os.Lstat(file); err == nil || !settings.Exists(filepath.Join(folder, "HEAD")) {
		return ""
	}
	return file
}

// addCompanion makes OpenCode load companion.js.
func addCompanion(command *sdk.Command, inline config, c sdk.Context, r sdk.Request, readDirs []string) error {
	if isOn(c.Env["OPENCODE_PURE"]) || slices.Contains(r.ExtraArgs, "--pure") {
		return errors.New("with its plugins off, opencode hides a spent quota and what its sub-agents spend, since apx reads those " +
			"through a plugin of its own; drop --pure and OPENCODE_PURE")
	}
	command.Files = map[string][]byte{companionFile: companion}
	options := companionOptions{
		ReadDirs: readDirs,
		Images:   len(r.Options.Images) > 0,
		MaxTurns: r.Options.MaxTurns,
		MaxCost:  r.Options.MaxCostUSD,
		Slash:    findSlashCommand(r),
	}
	if r.Permission != sdk.Full && !c.Sandboxed {
		options.IDFile = newIDFile(c)
	}
	if r.Permission == sdk.Edit && len(r.Options.Allow) > 0 {
		options.Commands = commandPatterns(r.Options.Allow)
		options.Agent = agentName(r.Permission)
	}
	if len(r.Options.MCPServers) > 0 {
		servers, err := encodeServers(r.Options.MCPServers)
		if err != nil {
			return err
		}
		command.Files[serversFile] = servers
		options.ServersFile = filepath.Join(c.RunDir, serversFile)
	}
	// Before it loads any plugin, OpenCode waits for npm to fetch a package that the companion does not need.
	// With npm's own limits, that takes minutes on a machine that cannot reach a registry.
	limits := [][2]string{{"npm_config_fetch_retries", "0"}, {"npm_config_fetch_timeout", "10000"}}
	if c.Sandboxed {
		limits = append(limits, [2]string{"npm_config_offline", "true"})
	}
	for _, limit := range limits {
		name := limit[0]
		if c.Env[name] == "" && c.Env[strings.ToUpper(name)] == "" {
			command.SetEnv[name] = limit[1]
			options.StartupEnv = append(options.StartupEnv, name)
		}
	}
	location := url.URL{Scheme: "file", Path: filepath.Join(c.RunDir, companionFile)}
	entry, err := literal([]any{location.String(), options})
	if err != nil {
		return err
	}
	plugins, err := inline.list("plugin")
	if err != nil {
		return err
	}
	// A run inside another inherits that one's companion, and would count everything twice.
	plugins = slices.DeleteFunc(plugins, func(plugin json.RawMessage) bool {
		return strings.Contains(string(plugin), "/"+companionFile)
	})
	return inline.set("plugin", append(plugins, entry))
}
