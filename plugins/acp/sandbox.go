package acp

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/needs"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// SandboxNeeds leaves out GH_TOKEN and GITHUB_TOKEN, which are for much more than a model.
func (copilot) SandboxNeeds(_ context.Context, c sdk.Context, _ sdk.NeedsRequest) (sdk.Needs, error) {
	home := copilotHome(c)
	list := needs.New(c)
	list.AddHome(home, "copilot-instructions.md", "instructions", "agents", "skills", "hooks", "extensions", "installed-plugins",
		"mcp-config.json", "lsp-config.json", "permissions-config.json")
	list.Copy = needs.Paths(home, "config.json", "settings.json")
	list.WriteDirs = needs.Paths(home, "session-state")
	// The program that it has unpacked there, which otherwise takes seconds at each start.
	list.AddHome(filepath.Join(settings.Home(c, "XDG_CACHE_HOME", ".cache"), "copilot"), "pkg")
	list.Guard = append(list.Guard, ".github")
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

func (cline) SandboxNeeds(_ context.Context, c sdk.Context, _ sdk.NeedsRequest) (sdk.Needs, error) {
	list := needs.New(c)
	list.AddHome(clineHome(c), "rules", "skills", "workflows", "agents", "hooks", "plugins")
	list.AddHome(clineData(c), "settings/cline_mcp_settings.json")
	list.Read = append(list.Read, needs.Paths(c.Env["HOME"], "Documents/Cline", ".agents/skills", ".agents/AGENTS.md")...)
	// Not the file itself, which also has the address that the key is sent to.
	list.Copy = []string{clineSettings(c, "providers.json")}
	list.WriteDirs = needs.Paths(clineData(c), "sessions")
	list.AddVariables("CLINE_API_KEY", "CLINE_PROVIDER", "CLINE_MODEL", "CLINE_DIR", "CLINE_DATA_DIR", "CLINE_NO_AUTO_UPDATE")
	var saved struct{ Providers object }
	if err := settings.ReadJSON(clineSettings(c, "providers.json"), &saved); err != nil {
		return sdk.Needs{}, err
	}
	name := c.Env["CLINE_PROVIDER"]
	addresses := needs.Strings(saved.Providers[name], "baseUrl")
	list.AddHosts(addresses...)
	if len(addresses) == 0 && !list.AddProvider(name) {
		list.AddHosts("api.cline.bot")
	}
	if saved.Providers["openai-codex"] != nil && (name == "" || name == "openai-codex") {
		list.AddHosts("chatgpt.com", "auth.openai.com")
	}
	return list.Needs, nil
}

func (kilo) SandboxNeeds(_ context.Context, c sdk.Context, r sdk.NeedsRequest) (sdk.Needs, error) {
	data := kiloFolder(c, "XDG_DATA_HOME", ".local/share")
	list := needs.New(c)
	list.AddHome(data)
	list.AddHome(kiloFolder(c, "XDG_STATE_HOME", ".local/state"), "model.json")
	list.AddHome(kiloFolder(c, "XDG_CACHE_HOME", ".cache"), "models.json", "packages")
	// Not the file itself: an entry there can name a server, whose settings and plugins Kilo then loads at every start.
	list.Copy = needs.Paths(data, "auth.json")
	// It migrates its settings at a first start.
	list.Copy = append(list.Copy, kiloConfigFiles(kiloUserFolders(c)[0])...)
	// It writes this file into its settings folder at a first start, and fails if it cannot.
	list.Seeds = map[string]string{filepath.Join(kiloUserFolders(c)[0], ".gitignore"): "node_modules\npackage.json\npackage-lock.json\n.gitignore"}
	list.Read = slices.Concat(list.Read, kiloUserFolders(c), needs.Paths(c.Env["HOME"], ".claude/CLAUDE.md", ".claude/skills", ".agents/skills"))
	list.AddVariables(kiloInline, "KILO_AUTH_CONTENT", "KILO_PERMISSION", "KILO_PURE", "KILO_CONFIG_DIR",
		"KILO_DISABLE_*", "KILO_ENABLE_*", "KILO_EXPERIMENTAL*")
	list.AddPathVariables("KILO_CONFIG", "KILO_MODELS_PATH")
	layers, err := kiloLayers(c)
	if err != nil {
		return sdk.Needs{}, err
	}
	var models []string
	for _, layer := range layers {
		list.AddServers(layer["mcp"], "url")
		models = append(models, needs.Strings(layer, "model", "small_model")...)
	}
	if r.Model != "" {
		models = append(models, r.Model)
	}
	if len(models) == 0 { // so it may choose any provider that has a key
		list.AddProvidersWithKeys()
		models = []string{"kilo"}
	}
	for _, model := range models {
		name, _, _ := strings.Cut(model, "/")
		addKiloService(list, layers, name)
	}
	return list.Needs, nil
}

func addKiloService(list *needs.List, layers []object, name string) {
	for _, layer := range layers {
		providers, _ := layer["provider"].(object)
		list.AddServers(providers[name], "baseURL", "api", "endpoint")
		list.AddVariables(needs.Strings(providers[name], "env")...)
	}
	list.AddProvider(name)
	if name == "kilo" {
		list.AddVariables("KILO_API_KEY", "KILO_ORG_ID")
		list.AddHosts("api.kilo.ai")
	}
}

func (pi) SandboxNeeds(_ context.Context, c sdk.Context, r sdk.NeedsRequest) (sdk.Needs, error) {
	home := piHome(c)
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
	var own struct{ Providers object }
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
