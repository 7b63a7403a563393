package pi

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/plugins/acp/internal/client"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/needs"
	"github.com/apx-runtimes/apx/sdk/settings"
)

func (Runtime) SandboxNeeds(_ context.Context, c sdk.Context, r sdk.NeedsRequest) (sdk.Needs, error) {
	home := homeFolder(c)
	list := needs.New(c)
	list.AddHome(home, "models.json", "trust.json", "AGENTS.md", "SYSTEM.md", "APPEND_SYSTEM.md",
		"extensions", "skills", "prompts", "npm", "git", "bin")
	list.Read = append(list.Read, needs.Paths(c.Env["HOME"], ".agents/skills")...)
	// Not the file of logins itself: a key there can be a command.
	list.Copy = needs.Paths(home, "settings.json", "auth.json")
	project := strings.NewReplacer("/", "-", `\`, "-", ":", "-").Replace(strings.TrimPrefix(settings.RealPath(c.Dir), "/"))
	list.WriteDirs = []string{filepath.Join(home, "sessions", "--"+project+"--")}
	if path := settings.FindSession(filepath.Join(home, "sessions"), r.SessionID, "*/*_%s.jsonl"); path != "" {
		list.WriteDirs = append(list.WriteDirs, filepath.Dir(path))
	}
	list.AddVariables("PI_CODING_AGENT_DIR", "PI_ACP_*", "PI_TELEMETRY")
	var chosen struct{ DefaultProvider string }
	if err := settings.ReadJSON(filepath.Join(home, "settings.json"), &chosen); err != nil {
		return sdk.Needs{}, err
	}
	var own struct{ Providers client.Object }
	if err := settings.ReadJSON(filepath.Join(home, "models.json"), &own); err != nil {
		return sdk.Needs{}, err
	}
	name := chosen.DefaultProvider
	if provider, _, found := strings.Cut(r.Model, "/"); found {
		name = provider
	}
	list.AddServers(own.Providers[name], "baseUrl")
	if name == "" {
		list.AddProvidersWithKeys()
	}
	list.AddProvider(name)
	return list.Needs, nil
}
