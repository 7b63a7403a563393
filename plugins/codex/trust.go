package codex

import (
	"fmt"
	"path/filepath"

	"github.com/pelletier/go-toml/v2"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// trustAsCheckout returns the override that gives a worktree the trust that the user has given its checkout.
// Codex takes a worktree for a repository of its own, and would load none of the project's settings.
func trustAsCheckout(c sdk.Context) []string {
	var config struct {
		Projects map[string]struct {
			TrustLevel string `toml:"trust_level"`
		}
	}
	data, err := settings.Read(filepath.Join(home(c), "config.toml"))
	if c.CheckoutDir == "" || err != nil || toml.Unmarshal(data, &config) != nil { // Codex reports a broken file itself.
		return nil
	}
	folders := settings.CheckoutFolders(c)
	for _, folder := range []string{folders[len(folders)-1], folders[0], settings.MainCheckout(c)} {
		level := config.Projects[folder].TrustLevel
		if level == "" {
			continue
		}
		// Trust in a sub-folder does not reach the repository's root.
		trusted := settings.RepositoryFolders(c)[0]
		if folder != folders[0] && folder == folders[len(folders)-1] {
			trusted = settings.RealPath(c.Dir)
		}
		return []string{"-c", fmt.Sprintf("projects={%s={trust_level=%s}}", tomlString(trusted), tomlString(level))}
	}
	return nil
}
