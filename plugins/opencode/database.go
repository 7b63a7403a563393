package opencode

// A session that starts in the sandbox has a database of its own. The user's has every other session, and what they have approved.

import (
	"errors"
	"path/filepath"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

const databaseVariable = "OPENCODE_DB"

func ownDatabase(c sdk.Context) string { return filepath.Join(c.SessionDir, "opencode.db") }

// databaseEnv returns the variables that lead OpenCode to a session's database.
func databaseEnv(c sdk.Context) map[string]string {
	if c.Sandboxed || c.SessionDir != "" && settings.IsPlainFile(ownDatabase(c)) {
		return map[string]string{databaseVariable: ownDatabase(c)}
	}
	return map[string]string{}
}

func checkDatabase(c sdk.Context, r sdk.Request) error {
	if c.Sandboxed && r.Mode == sdk.ModeFollowUp && !settings.IsPlainFile(ownDatabase(c)) {
		return errors.New("this session is in opencode's own database, which the sandbox hides; pass --no-sandbox, or start a new session with apx run")
	}
	return nil
}
