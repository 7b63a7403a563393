package qwencode

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/plugins/internal/claudefamily"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/needs"
	"github.com/apx-runtimes/apx/sdk/settings"
)

func (Runtime) SandboxNeeds(_ context.Context, c sdk.Context, r sdk.NeedsRequest) (sdk.Needs, error) {
	list := needs.New(c)
	list.AddHome(home(c), "trustedFolders.json", "QWEN.md", "AGENTS.md", "output-language.md", "rules", "commands", "skills", "agents", "hooks", "memories")
	list.Read = append(list.Read, filepath.Join(c.Env["HOME"], ".agents", "skills"))
	list.Copy = needs.Paths(home(c), "settings.json", "installation_id")
	list.Guard = append(list.Guard, ".env")
	list.AddVariables("QWEN_HOME", "QWEN_RUNTIME_DIR", "QWEN_MODEL", "QWEN_DEFAULT_AUTH_TYPE", "OPENAI_LOG")
	for _, path := range []string{filepath.Join(home(c), ".env"), filepath.Join(c.Env["HOME"], ".env")} {
		if err := list.AddDotEnv(path, "QWEN_", "OPENAI_", "ANTHROPIC_", "GEMINI_", "DASHSCOPE_", "BAILIAN_"); err != nil {
			return sdk.Needs{}, err
		}
	}
	list.AddPathVariables(trustVariable, "QWEN_CODE_SYSTEM_SETTINGS_PATH", "QWEN_CODE_SYSTEM_DEFAULTS_PATH", "QWEN_SYSTEM_MD")
	if !inheritedIdentity(c) {
		list.AddPathVariables(identityVariable)
	}
	if err := addServices(list, c, r.ExtraArgs); err != nil {
		return sdk.Needs{}, err
	}
	list.HideOtherProviders()
	addSessions(list, c)
	return list.Needs, nil
}

func addServices(list *needs.List, c sdk.Context, args []string) error {
	var method, url string
	var keys []string
	var models []map[string]any
	for _, path := range []string{systemDefaults(c), filepath.Join(home(c), "settings.json"), systemSettings(c)} { // a later one wins
		var found struct {
			Security       struct{ Auth map[string]any }
			ModelProviders map[string]any
			MCPServers     any
			Env            map[string]string
		}
		if err := settings.ReadJSON(path, &found); err != nil {
			return err
		}
		list.AddDefaults(found.Env)
		list.AddServers([]any{found.Security.Auth, found.ModelProviders}, "baseUrl")
		list.AddServers(found.MCPServers, "url", "httpUrl")
		list.AddVariables(needs.Strings(found.ModelProviders, "envKey")...)
		selected, _ := found.Security.Auth["selectedType"].(string)
		method = cmp.Or(selected, method)
		for _, typed := range needs.Strings(found.Security.Auth, "baseUrl") {
			url = list.Expand(typed)
		}
		for _, typed := range needs.Strings(found.Security.Auth, "apiKey") {
			keys = append(keys, list.Expand(typed))
		}
		models = append(models, modelsIn(found.ModelProviders)...)
	}
	addModelKeys(list, models)
	for _, flag := range settings.FlagValues(args, "--auth-type") {
		method = flag
	}
	list.AddHosts(settings.FlagValues(args, "--openai-base-url")...)
	switch method {
	case "anthropic":
		list.AddVariables("ANTHROPIC_MODEL")
		list.AddProvider(method)
		addKeys(list, "ANTHROPIC_BASE_URL", cmp.Or(list.Env["ANTHROPIC_BASE_URL"], url), append(keys, list.Env["ANTHROPIC_API_KEY"]))
	case "gemini":
		list.AddVariables("GEMINI_MODEL")
		list.AddProvider(method)
		url = cmp.Or(url, list.Env["GOOGLE_GEMINI_BASE_URL"], "https://generativelanguage.googleapis.com")
		addKeys(list, "GOOGLE_GEMINI_BASE_URL", url, append(keys, list.Env["GEMINI_API_KEY"]))
	case "vertex-ai":
		list.AddVariables("GOOGLE_MODEL", "GOOGLE_API_KEY")
		list.AddVertex()
	default:
		list.AddVariables("OPENAI_API_KEY", "OPENAI_MODEL")
		if !list.AddURLVariables("OPENAI_BASE_URL") {
			list.AddHosts("dashscope.aliyuncs.com", "api.openai.com")
		}
		url = cmp.Or(list.Env["OPENAI_BASE_URL"], url, defaultURL)
		for _, flag := range settings.FlagValues(args, "--openai-base-url") {
			url = flag
		}
		addKeys(list, "OPENAI_BASE_URL", url, slices.Concat(keys, settings.FlagValues(args, "--openai-api-key"), []string{list.Env["OPENAI_API_KEY"]}))
	}
	return nil
}

// defaultURL is where qwen sends OpenAI's protocol if nothing else is set.
const defaultURL = "https://dashscope.aliyuncs.com/compatible-mode/v1"

// addKeys passes over a key that belongs to one of modelProviders, which says where it goes.
func addKeys(list *needs.List, variable, url string, keys []string) {
	keys = slices.DeleteFunc(keys, func(value string) bool {
		return url == defaultURL && slices.ContainsFunc(list.Keys, func(key sdk.Key) bool { return key.Value == value })
	})
	if url != "" && list.AddKeys(url, keys...) {
		list.Set(variable, url)
	}
}

// modelsIn returns the entries of modelProviders, which has a list of them for each protocol, or an object with such a list.
func modelsIn(tree any) (models []map[string]any) {
	switch tree := tree.(type) {
	case []any:
		for _, entry := range tree {
			if model, isObject := entry.(map[string]any); isObject {
				models = append(models, model)
			}
		}
	case map[string]any:
		for _, inner := range tree {
			models = append(models, modelsIn(inner)...)
		}
	}
	return models
}

// addModelKeys leaves a key inside if any model that uses it has no address to replace.
func addModelKeys(list *needs.List, models []map[string]any) {
	for _, model := range models {
		variable, _ := model["envKey"].(string)
		url, _ := model["baseUrl"].(string)
		hasNoAddress := func(other map[string]any) bool { return other["envKey"] == variable && other["baseUrl"] == nil }
		switch {
		case list.Env[variable] == "":
		case slices.ContainsFunc(models, hasNoAddress):
			list.AddLogin(sdk.Login{})
		default:
			list.AddKeyVariables(list.Expand(url), variable)
		}
	}
}

// addSessions opens one project's chats, but not the memory beside them.
func addSessions(list *needs.List, c sdk.Context) {
	folder := filepath.Join(runtimeFolder(c), "projects", claudefamily.FolderName(settings.RealPath(c.Dir)))
	list.AddHome(runtimeFolder(c))
	list.Read = append(list.Read, filepath.Join(folder, "memory"))
	list.WriteDirs = needs.Paths(folder, "chats")
}

// fitSandbox stops the traffic that the sandbox would refuse, and a container of qwen's own, which cannot start there.
func fitSandbox(command *sdk.Command) {
	command.SetEnv["QWEN_USAGE_STATISTICS_ENABLED"] = "false"
	command.SetEnv["QWEN_SANDBOX"] = "false"
	command.SetEnv["METADATA_SERVER_DETECTION"] = "none"
}
