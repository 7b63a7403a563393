package claudecode

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// trusted tells whether the user has accepted Claude Code's own trust dialog for this project. Claude Code records that
// for a repository's main checkout, or for the folder itself outside any repository. A trusted folder above does not count.
func trusted(c sdk.Context) bool {
	var config struct {
		Projects map[string]struct{ HasTrustDialogAccepted bool }
	}
	if err := settings.ReadJSON(configPath(c), &config); err != nil {
		return false
	}
	return config.Projects[settings.MainCheckout(c)].HasTrustDialogAccepted
}

// claudesRoot is the folder under which Claude Code keeps the project's memory and servers. It takes a worktree of apx's for a repository of its own.
func claudesRoot(c sdk.Context) string { return settings.MainCheckout(sdk.Context{Dir: c.Dir}) }

// allowedByCheckout returns the allow rules of a trusted checkout for a worktree of it, where Claude Code would ignore them as untrusted.
func allowedByCheckout(c sdk.Context) (rules []string) {
	if c.CheckoutDir == "" {
		return nil
	}
	for _, name := range []string{"settings.json", "settings.local.json"} {
		var file struct{ Permissions struct{ Allow []string } }
		_ = settings.ReadJSON(filepath.Join(c.CheckoutDir, ".claude", name), &file) // Claude Code skips a broken file too.
		// A rule that looked like a flag would end the list.
		rules = append(rules, slices.DeleteFunc(file.Permissions.Allow, func(rule string) bool { return strings.HasPrefix(rule, "-") })...)
	}
	return rules
}
