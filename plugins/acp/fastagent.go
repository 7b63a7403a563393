package acp

// fast-agent needs no preset, but keeps its sessions in the working folder, where they would be part of the run's change.

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// moveFastAgentsHome gives a new session a home in apx's folder, unless the user has named one or has settings in the usual one.
func moveFastAgentsHome(command *sdk.Command, c sdk.Context, r sdk.Request) {
	const variable = "FAST_AGENT_HOME"
	namesIt := func(word string) bool { return strings.Contains(filepath.Base(word), "fast-agent") }
	if !namesIt(c.Binary) && !slices.ContainsFunc(r.ExtraArgs, namesIt) || c.Env[variable] != "" {
		return
	}
	home := filepath.Join(c.SessionDir, "fast-agent")
	if settings.Exists(home) || r.Mode == sdk.ModeNew && !hasFastAgentSettings(c.Dir) {
		command.SetEnv[variable] = home
	}
}

// hasFastAgentSettings tells whether its usual home has more than what it leaves there by itself.
func hasFastAgentSettings(dir string) bool {
	entries, _ := os.ReadDir(filepath.Join(dir, ".fast-agent")) // What cannot be read has no settings for it either.
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		return !slices.Contains([]string{"sessions", "processes", "fast-agent-log.jsonl"}, entry.Name())
	})
}
