package geminicli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/needs"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// ownerFile names the project that one of gemini's folders belongs to.
const ownerFile = ".project_root"

type userSettings struct {
	Security struct {
		Auth struct{ SelectedType string }
	}
	Privacy    struct{ UsageStatisticsEnabled *bool }
	MCPServers any
}

func (Runtime) SandboxNeeds(_ context.Context, c sdk.Context, _ sdk.NeedsRequest) (sdk.Needs, error) {
	list := needs.New(c)
	list.AddHome(home(c), "settings.json", "trustedFolders.json", "GEMINI.md", "system.md", "commands", "skills", "agents", "policies",
		"extensions", "hooks", "acknowledgments", "tmp/bin")
	list.Read = append(list.Read, filepath.Join(filepath.Dir(home(c)), ".agents", "skills"))
	list.Copy = needs.Paths(home(c), "installation_id")
	list.Guard = append(list.Guard, ".env")
	list.AddVariables("GEMINI_CLI_HOME", "GEMINI_MODEL", "GEMINI_CLI_CUSTOM_HEADERS", "GEMINI_CLI_TRUST_WORKSPACE", "GEMINI_DEFAULT_AUTH_TYPE",
		"GEMINI_API_KEY_AUTH_MECHANISM", "GOOGLE_GENAI_*")
	for _, path := range []string{filepath.Join(home(c), ".env"), filepath.Join(filepath.Dir(home(c)), ".env")} {
		if err := list.AddDotEnv(path, "GEMINI_", "GOOGLE_"); err != nil {
			return sdk.Needs{}, err
		}
	}
	list.AddPathVariables("GEMINI_CLI_TRUSTED_FOLDERS_PATH", "GEMINI_CLI_SYSTEM_SETTINGS_PATH", "GEMINI_CLI_SYSTEM_DEFAULTS_PATH", "GEMINI_SYSTEM_MD")
	var user userSettings
	for _, folder := range []string{home(c), systemFolder()} { // the second wins
		if err := settings.ReadJSON(filepath.Join(folder, "settings.json"), &user); err != nil {
			return sdk.Needs{}, err
		}
		list.AddServers(user.MCPServers, "url", "httpUrl")
	}
	addService(list, user)
	if len(list.Keys) == 0 { // A copy of the login will do, since Google keeps a refresh token valid after its use.
		list.Copy = append(list.Copy, needs.Paths(home(c), "oauth_creds.json", "gemini-credentials.json", "google_accounts.json")...)
	}
	if len(list.Keys) > 0 && user.Security.Auth.SelectedType == "" { // With a base URL, gemini would no longer go by the key alone.
		var own any
		_ = settings.ReadJSON(filepath.Join(home(c), "settings.json"), &own) // It has just been read.
		text, _ := json.Marshal(needs.With(own, "gemini-api-key", "security", "auth", "selectedType"))
		list.Replace(filepath.Join(home(c), "settings.json"), text)
	}
	list.HideOtherProviders()
	addSessions(list, c)
	return list.Needs, nil
}

func addService(list *needs.List, user userSettings) {
	switch method := user.Security.Auth.SelectedType; {
	case method == "oauth-personal" || method == "" && list.Env["GOOGLE_GENAI_USE_GCA"] == "true":
		list.AddVariables("GOOGLE_CLOUD_*")
		list.AddHosts("cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com")
	case method == "vertex-ai" || method == "" && list.Env["GOOGLE_GENAI_USE_VERTEXAI"] == "true":
		list.AddVertex()
		list.AddVariables("GOOGLE_API_KEY")
		list.AddURLVariables("GOOGLE_VERTEX_BASE_URL")
	default:
		list.AddProvider("gemini")
		url := cmp.Or(list.Env["GOOGLE_GEMINI_BASE_URL"], "https://generativelanguage.googleapis.com")
		if list.AddKeyVariables(url, needs.ProviderNamed("gemini").KeyVariables...) {
			list.Set("GOOGLE_GEMINI_BASE_URL", url)
		}
	}
	// Only the user's settings can turn these off, and every run would list the refusal.
	if enabled := user.Privacy.UsageStatisticsEnabled; enabled == nil || *enabled {
		list.AddHosts("play.googleapis.com")
	}
}

// addSessions opens one project's chats, but not the memory beside them. gemini finds the folder by its owner file,
// inside the sandbox and later outside it.
func addSessions(list *needs.List, c sdk.Context) {
	project := settings.RealPath(c.Dir)
	folder := filepath.Join(home(c), "tmp", folderName(c, project))
	list.Seeds = map[string]string{filepath.Join(folder, ownerFile): project}
	list.Read = append(list.Read, needs.Paths(folder, ownerFile, "memory")...)
	list.WriteDirs = needs.Paths(folder, "chats")
}

// folderName is the one that a project has already, or else one that no other project can be taking at the same time.
func folderName(c sdk.Context, project string) string {
	var registry struct{ Projects map[string]string }
	_ = settings.ReadJSON(filepath.Join(home(c), "projects.json"), &registry) // gemini also does without a damaged one
	if name := registry.Projects[project]; filepath.IsLocal(name) {
		owner, err := settings.Read(filepath.Join(home(c), "tmp", name, ownerFile))
		if err == nil && (len(owner) == 0 || strings.TrimSpace(string(owner)) == project) {
			return name
		}
	}
	words := regexp.MustCompile(`[a-z0-9]{1,40}`).FindAllString(strings.ToLower(filepath.Base(project)), 4)
	sum := sha256.Sum256([]byte(project))
	return strings.Join(append(words, fmt.Sprintf("%x", sum[:6])), "-")
}

// fitSandbox stops what cannot work there: a container of gemini's own, and the search for a cloud machine's credentials.
func fitSandbox(command *sdk.Command) {
	command.SetEnv["GEMINI_SANDBOX"] = "false"
	command.SetEnv["METADATA_SERVER_DETECTION"] = "none"
}
