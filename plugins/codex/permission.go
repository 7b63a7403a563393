package codex

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

func permissionArgs(c sdk.Context, r sdk.Request) ([]string, error) {
	switch r.Permission {
	case sdk.Full:
		return []string{"--sandbox", "danger-full-access"}, nil
	case sdk.Edit:
		args := []string{"--sandbox", "workspace-write"}
		if r.Inbox != "" {
			args = append(args, "--add-dir", r.Inbox)
		}
		return args, nil
	}
	servers, err := disabledServers(c)
	if err != nil {
		return nil, err
	}
	// Each of these runs outside the sandbox; so does a command that an exec-policy rule allows.
	args := []string{"--sandbox", "read-only", "--ignore-rules"}
	for _, override := range append([]string{
		"notify=[]", "agents.enabled=false",
		"features.hooks=false", "features.plugins=false", "features.apps=false", "features.memories=false",
	}, servers...) {
		args = append(args, "-c", override)
	}
	return args, nil
}

// disabledServers returns the override that turns off every configured MCP server, if there are
// any. Overrides are merged into the files' tables, so each server has to be named.
func disabledServers(c sdk.Context) ([]string, error) {
	servers, err := configuredServers(c)
	if err != nil || len(servers) == 0 {
		return nil, err
	}
	var entries []string
	for name, server := range servers {
		// An entry needs a transport of its own where codex skips the file, as in an untrusted project.
		transport := `command="true"`
		if server.remote {
			transport = `url="http://disabled.invalid"`
		}
		entries = append(entries, fmt.Sprintf("%s={enabled=false,%s}", tomlString(name), transport))
	}
	slices.Sort(entries)
	return []string{"mcp_servers={" + strings.Join(entries, ",") + "}"}, nil
}

type configuredServer struct {
	file   string
	remote bool
}

// configuredServers finds the MCP servers in every file that codex may read, by name.
func configuredServers(c sdk.Context) (map[string]configuredServer, error) {
	files := append(sdk.FindFiles(home(c), "*config.toml"), "/etc/codex/config.toml")
	for _, folder := range settings.FoldersUpward(c) {
		file := filepath.Join(folder, ".codex", "config.toml")
		if settings.OutsideSandbox(c, file) {
			continue
		}
		if err := checkSize(file); err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	servers := map[string]configuredServer{}
	for _, file := range files {
		var config struct {
			Servers map[string]struct{ URL string } `toml:"mcp_servers"`
		}
		data, err := settings.Read(file)
		if err == nil {
			err = toml.Unmarshal(data, &config)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot tell which MCP servers %s starts; fix it: %w", file, err)
		}
		for name, server := range config.Servers {
			if _, seen := servers[name]; !seen {
				servers[name] = configuredServer{file: file, remote: server.URL != ""}
			}
		}
	}
	return servers, nil
}

// maxProjectConfig is many times a real file. The decoder's time grows with the square of the keys, so without a limit
// a cloned repository could hold up a run for minutes.
const maxProjectConfig = 64 << 10

func checkSize(file string) error {
	info, err := os.Stat(file)
	if err == nil && info.Mode().IsRegular() && info.Size() > maxProjectConfig {
		return fmt.Errorf("cannot tell which MCP servers %s starts, because it is over %d KiB; shorten it, or use another --runtime",
			file, maxProjectConfig>>10)
	}
	return nil // reading the file reports any other fault
}

func home(c sdk.Context) string { return settings.Home(c, "CODEX_HOME", ".codex") }
