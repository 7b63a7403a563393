package cursoragent

import (
	"cmp"
	"context"
	"crypto/md5"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/needs"
	"github.com/apx-runtimes/apx/sdk/settings"
)

func (Runtime) SandboxNeeds(_ context.Context, c sdk.Context, _ sdk.NeedsRequest) (sdk.Needs, error) {
	own := filepath.Join(c.Env["HOME"], ".cursor")
	login := filepath.Join(settings.Home(c, "XDG_CONFIG_HOME", ".config"), "cursor")
	list := needs.New(c)
	list.AddHome(own, "mcp.json", "hooks.json", "hooks", "rules", "commands", "skills", "agents")
	list.Scratch = append(list.Scratch, login, configFolder(c), dataFolder(c))
	list.Copy = needs.Paths(configFolder(c), "cli-config.json")
	list.WriteFiles = needs.Paths(login, "auth.json")
	list.WriteDirs = sessionFolders(c)
	if filepath.IsAbs(c.Binary) { // a script, with its own Node.js beside it
		if folder := filepath.Dir(settings.RealPath(c.Binary)); filepath.Base(filepath.Dir(folder)) == "versions" {
			list.Read = append(list.Read, folder)
		}
	}
	list.AddVariables("CURSOR_API_KEY", "CURSOR_AUTH_TOKEN", "CURSOR_CONFIG_DIR", "CURSOR_DATA_DIR")
	list.AddURLVariables("CURSOR_API_ENDPOINT")
	list.AddHosts("*.cursor.sh")
	var servers any
	if err := settings.ReadJSON(filepath.Join(own, "mcp.json"), &servers); err != nil {
		return sdk.Needs{}, err
	}
	list.AddServers(servers, "url")
	return list.Needs, nil
}

// sessionFolders has one project's chats and transcripts, but not the approvals beside those.
func sessionFolders(c sdk.Context) []string {
	project := settings.RealPath(c.Dir)
	name := strings.Join(regexp.MustCompile(`[A-Za-z0-9]+`).FindAllString(project, -1), "-")
	return []string{
		filepath.Join(configFolder(c), "chats", fmt.Sprintf("%x", md5.Sum([]byte(project)))),
		filepath.Join(dataFolder(c), "projects", name, "agent-transcripts"),
	}
}

func configFolder(c sdk.Context) string {
	if base := c.Env["XDG_CONFIG_HOME"]; base != "" {
		return cmp.Or(c.Env["CURSOR_CONFIG_DIR"], filepath.Join(base, "cursor"))
	}
	return settings.Home(c, "CURSOR_CONFIG_DIR", ".cursor")
}
