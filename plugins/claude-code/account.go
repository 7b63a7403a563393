package claudecode

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

const billedByToken = "ANTHROPIC_API_KEY is set, so Claude Code bills this run by the token and not to your subscription; " +
	"unset it to use the subscription (the super-agent's key belongs in config.json, as engines.anthropic.api_key)"

// billingWarnings tells a subscriber that their key wins. Claude Code asks first on a terminal, but not with -p.
func billingWarnings(c sdk.Context) []string {
	if c.Env["ANTHROPIC_API_KEY"] == "" || cloudProvider(c.Env) != "" || !subscribed(c) {
		return nil
	}
	return []string{billedByToken}
}

// cloudProvider is "" for Anthropic's own service.
func cloudProvider(env map[string]string) string {
	for _, provider := range []string{"BEDROCK", "VERTEX", "FOUNDRY"} {
		value := strings.ToLower(env["CLAUDE_CODE_USE_"+provider])
		if slices.Contains([]string{"1", "true", "yes", "on"}, value) {
			return provider
		}
	}
	return ""
}

func subscribed(c sdk.Context) bool {
	if c.Env["CLAUDE_CODE_OAUTH_TOKEN"] != "" {
		return true
	}
	var stored struct {
		Login *struct{} `json:"claudeAiOauth"`
	}
	err := settings.ReadJSON(filepath.Join(home(c), ".credentials.json"), &stored)
	if err == nil && stored.Login != nil {
		return true
	}
	// macOS keeps the login in the keychain, so only the account's description shows it.
	var config struct {
		Account struct{ BillingType string } `json:"oauthAccount"`
	}
	err = settings.ReadJSON(configPath(c), &config)
	return err == nil && strings.Contains(config.Account.BillingType, "subscription")
}

func configPath(c sdk.Context) string {
	return filepath.Join(settings.Home(c, "CLAUDE_CONFIG_DIR", ""), ".claude.json")
}

func home(c sdk.Context) string { return settings.Home(c, "CLAUDE_CONFIG_DIR", ".claude") }
