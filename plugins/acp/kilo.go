package acp

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/plugins/internal/needs"
	"github.com/apx-runtimes/apx/plugins/internal/scripted"
	"github.com/apx-runtimes/apx/plugins/internal/settings"
	"github.com/apx-runtimes/apx/sdk"
)

// kilo is Kilo's CLI, a fork of OpenCode.
type kilo struct{ client }

// kiloProjectNames are what it takes settings and code from in a repository.
var kiloProjectNames = []string{".kilo", ".kilocode", ".kilocodemodes", ".opencode", "kilo.json", "kilo.jsonc", "opencode.json", "opencode.jsonc"}

func newKilo() kilo {
	return kilo{client{
		login:     "run kilo auth login, or set the provider's API key",
		mode:      kiloMode,
		protected: kiloProjectNames,
		correct:   correctKilo,
	}}
}

func (kilo) Describe() sdk.Description {
	return describe("kilo", "kilo", everyLevel,
		sdk.OptionModel, sdk.OptionImages, sdk.OptionMCP, sdk.OptionAllow, sdk.OptionRawPrompt, sdk.OptionAsk)
}

func (kilo) Detect(ctx context.Context, c sdk.Context) (sdk.Detection, error) {
	return sdk.DetectVersion(ctx, c, "npm install -g @kilocode/cli"), nil
}

func (a kilo) BuildArgs(_ context.Context, c sdk.Context, r sdk.Request) (sdk.Command, error) {
	// Only its log tells of a retry.
	args := append([]string{"acp", "--print-logs", "--log-level", "ERROR"}, settings.WithoutFlag(r.ExtraArgs, "--log-level")...)
	command, err := a.command(c, r, args)
	if err != nil {
		return sdk.Command{}, err
	}
	if err := chooseKiloDatabase(&command, c, r); err != nil {
		return sdk.Command{}, err
	}
	if c.Sandboxed { // stops the downloads that the sandbox would refuse
		for _, name := range []string{"KILO_DISABLE_AUTOUPDATE", "KILO_DISABLE_MODELS_FETCH", "KILO_DISABLE_LSP_DOWNLOAD"} {
			command.SetEnv[name] = "1"
		}
		command.SetEnv["KILO_TELEMETRY_LEVEL"] = "off"
	}
	if r.Permission != sdk.Full {
		if err := confineKilo(&command, c, r); err != nil {
			return sdk.Command{}, err
		}
	}
	return command, nil
}

// chooseKiloDatabase gives a session that starts in the sandbox a database of its own. The user's has every other session.
func chooseKiloDatabase(command *sdk.Command, c sdk.Context, r sdk.Request) error {
	own := filepath.Join(c.SessionDir, "kilo.db")
	hasOwn := c.SessionDir != "" && settings.PlainFile(own)
	if c.Sandboxed && r.Mode == sdk.ModeFollowUp && !hasOwn {
		return errors.New("this session is in kilo's own database, which the sandbox hides; pass --no-sandbox, or start a new session with apx run")
	}
	if c.Sandboxed || hasOwn {
		command.SetEnv["KILO_DB"] = own
	}
	return nil
}

func kiloFolder(c sdk.Context, variable, underHome string) string {
	return filepath.Join(settings.Home(c, variable, underHome), "kilo")
}

func kiloUserFolders(c sdk.Context) []string {
	folders := append([]string{kiloFolder(c, "XDG_CONFIG_HOME", ".config")}, needs.In(c.Env["HOME"], ".kilo", ".kilocode")...)
	if extra := c.Env["KILO_CONFIG_DIR"]; extra != "" {
		folders = append(folders, extra)
	}
	return folders
}

func kiloConfigFiles(folder string) []string {
	return needs.In(folder, "config.json", "kilo.json", "kilo.jsonc", "opencode.json", "opencode.jsonc")
}

const kiloInline = "KILO_CONFIG_CONTENT"

// kiloLayers returns the user's own settings.
func kiloLayers(c sdk.Context) ([]object, error) {
	files := []string{c.Env["KILO_CONFIG"]}
	for _, folder := range kiloUserFolders(c) {
		files = append(files, kiloConfigFiles(folder)...)
	}
	layers := make([]object, len(files)+1)
	for i, file := range files {
		if err := settings.ReadJSON(file, &layers[i]); err != nil {
			return nil, err
		}
	}
	if err := settings.DecodeJSON(kiloInline, []byte(c.Env[kiloInline]), &layers[len(files)]); err != nil {
		return nil, err
	}
	return layers, nil
}

func (kilo) Redirect(_ context.Context, c sdk.Context, m sdk.ScriptedModel) (sdk.Redirection, error) {
	config := `{
		"model": "anthropic/scripted",
		"small_model": "anthropic/scripted",
		"enabled_providers": ["anthropic"],
		"provider": {"anthropic": {
			"options": {"baseURL": "` + m.URL + `/v1"},
			"models": {"scripted": {
				"cost": {"input": 2, "output": 10},
				"limit": {"context": 1000000, "output": 8000},
				"modalities": {"input": ["text", "image"], "output": ["text"]}
			}}
		}}
	}`
	return sdk.Redirection{
		Env: map[string]string{
			"ANTHROPIC_API_KEY":            scripted.Key,
			"KILO_DISABLE_AUTOUPDATE":      "1",
			"KILO_DISABLE_MODELS_FETCH":    "1",
			"KILO_DISABLE_DEFAULT_PLUGINS": "1",
			"KILO_DISABLE_LSP_DOWNLOAD":    "1",
			"KILO_TELEMETRY_LEVEL":         "off",
			// It installs a package of its own on a first start, and goes on without it.
			"npm_config_offline":  "true",
			"npm_config_registry": m.URL,
		},
		Files: map[string][]byte{".config/kilo/kilo.json": []byte(config)},
		Writes: []sdk.Answer{
			scripted.Call("write", "filePath", filepath.Join(c.Dir, m.File), "content", m.Text),
			scripted.Call("bash", "command", scripted.Echo(m), "description", "Write a file"),
		},
	}, nil
}

func (kilo) SandboxNeeds(_ context.Context, c sdk.Context, r sdk.NeedsRequest) (sdk.Needs, error) {
	data := kiloFolder(c, "XDG_DATA_HOME", ".local/share")
	list := needs.New(c)
	list.AddHome(data)
	list.AddHome(kiloFolder(c, "XDG_STATE_HOME", ".local/state"), "model.json")
	list.AddHome(kiloFolder(c, "XDG_CACHE_HOME", ".cache"), "models.json", "packages")
	// Not the file itself: an entry there can name a server, whose settings and plugins Kilo then loads at every start.
	list.Copy = needs.In(data, "auth.json")
	// It migrates its settings at a first start.
	list.Copy = append(list.Copy, kiloConfigFiles(kiloUserFolders(c)[0])...)
	// It writes this file into its settings folder at a first start, and fails if it cannot.
	list.Seeds = map[string]string{filepath.Join(kiloUserFolders(c)[0], ".gitignore"): "node_modules\npackage.json\npackage-lock.json\n.gitignore"}
	list.Read = slices.Concat(list.Read, kiloUserFolders(c), needs.In(c.Env["HOME"], ".claude/CLAUDE.md", ".claude/skills", ".agents/skills"))
	list.Guard = append([]string{".claude", ".agents"}, kiloProjectNames...)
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
