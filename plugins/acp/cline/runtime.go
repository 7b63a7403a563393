// Package cline adapts Cline's CLI, which asks before every call.
package cline

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/plugins/acp/internal/client"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/needs"
	"github.com/apx-runtimes/apx/sdk/runoption"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// Runtime is the preset cline. Make one with [New].
type Runtime struct{ client.Client }

// New returns the preset.
func New() Runtime {
	return Runtime{client.Client{
		Login:         "run cline auth, or set CLINE_PROVIDER and CLINE_API_KEY",
		Protected:     []string{".cline", ".clinerules/hooks"},
		AsksEveryRead: true,
		Correct:       correct,
		ReadLog:       readLog,
	}}
}

// Describe has no images and no MCP servers: Cline takes both over the protocol, and drops them.
func (Runtime) Describe() sdk.Description {
	description := client.Describe("cline", "cline", client.EveryLevel, sdk.OptionModel, sdk.OptionAllow, sdk.OptionAsk)
	description.Keys = true
	return description
}

func (Runtime) Detect(ctx context.Context, c sdk.Context) (sdk.Detection, error) {
	return sdk.DetectVersion(ctx, c, "npm install -g cline"), nil
}

func (a Runtime) BuildArgs(_ context.Context, c sdk.Context, r sdk.Request) (sdk.Command, error) {
	args := r.ExtraArgs
	if r.Permission != sdk.Full {
		if err := refuseCode(c, r); err != nil {
			return sdk.Command{}, err
		}
		args = append([]string{"--auto-approve", "false"}, settings.WithoutFlag(args, "--auto-approve")...)
	}
	command, err := a.Command(c, r, append([]string{"--acp"}, args...))
	if err != nil {
		return sdk.Command{}, err
	}
	// Otherwise the work is done by a daemon that all its sessions share, and that outlives the run.
	command.SetEnv["CLINE_SESSION_BACKEND_MODE"] = "local"
	if c.Sandboxed {
		if err := addQuietSettings(&command, c); err != nil {
			return sdk.Command{}, err
		}
	}
	return command, nil
}

// addQuietSettings gives it the user's settings without the telemetry and the updates, which the sandbox would refuse.
func addQuietSettings(command *sdk.Command, c sdk.Context) error {
	const file = "global-settings.json"
	var own client.Object
	if err := settings.ReadJSON(settingsFile(c, file), &own); err != nil {
		return err
	}
	quiet := client.Object{}
	maps.Copy(quiet, own)
	quiet["telemetryOptOut"] = true
	quiet["autoUpdateEnabled"] = false
	runoption.AddFile(command, file, client.Encode(quiet))
	command.SetEnv["CLINE_GLOBAL_SETTINGS_PATH"] = filepath.Join(c.RunDir, file)
	return nil
}

func homeFolder(c sdk.Context) string { return settings.Home(c, "CLINE_DIR", ".cline") }

func dataFolder(c sdk.Context) string {
	if folder := c.Env["CLINE_DATA_DIR"]; folder != "" {
		return folder
	}
	return filepath.Join(homeFolder(c), "data")
}

func settingsFile(c sdk.Context, name string) string {
	return filepath.Join(dataFolder(c), "settings", name)
}

func refuseCode(c sdk.Context, r sdk.Request) error {
	user, err := client.FilesWith([]string{c.Env["CLINE_MCP_SETTINGS_PATH"], settingsFile(c, "cline_mcp_settings.json")}, "mcpServers")
	if err != nil {
		return err
	}
	folders := needs.Paths(c.Env["HOME"], "Documents/Cline/Hooks", "Documents/Cline/Plugins", ".agents/plugins")
	for _, home := range append(settings.FlagValues(r.ExtraArgs, "--config"), homeFolder(c)) {
		folders = append(folders, needs.Paths(home, "hooks", "plugins")...)
	}
	folders = slices.Concat(folders, settings.FlagValues(r.ExtraArgs, "--hooks-dir"), []string{c.Env["CLINE_HOOKS_DIR"]})
	repository := client.Filled(client.InRepository(c, ".clinerules/hooks", ".cline/hooks", ".cline/plugins"))
	return client.RefuseCode(c, "cline", r.Permission, repository, append(user, client.Filled(folders)...))
}

// correct gets the input as the model wrote it, which may have one key for apx to read and another for Cline.
func correct(a client.Action, asked, _ client.ToolCall) client.Action {
	input := client.Decode[client.Object](asked.RawInput)
	switch a.Tool {
	case client.KindExecute:
		if len(input) != 1 {
			a.Commands = nil
		}
	case "apply_patch":
		patch, _ := input["input"].(string)
		return client.Action{Tool: a.Tool, Kind: client.KindEdit, Paths: patchedPaths(patch)}
	case "spawn_agent":
		return client.Action{Tool: "spawn_agent (a sub-agent, which acts without asking)"}
	}
	return a
}

// patchedPaths takes every line that might name a file, as in "*** Update File: PATH" and "*** Move to: PATH".
func patchedPaths(patch string) []string {
	var paths []string
	for _, line := range strings.FieldsFunc(patch, func(r rune) bool { return r == '\n' || r == '\r' }) {
		marker, path, found := strings.Cut(line, ":")
		if found && strings.HasPrefix(strings.TrimSpace(marker), "***") {
			paths = append(paths, strings.TrimPrefix(path, " "))
		}
	}
	return paths
}

// readLog adds up the session's file and those of its sub-agents.
func readLog(c sdk.Context, sessionID string) client.SessionLog {
	var log client.SessionLog
	path := settings.FindSession(filepath.Join(dataFolder(c), "sessions"), sessionID, "%[1]s/%[1]s.messages.json")
	if path == "" {
		return log
	}
	for _, file := range sdk.FindFiles(filepath.Dir(path), "*.messages.json") {
		stored := client.DecodeLog[struct {
			Messages []struct {
				Metrics struct {
					InputTokens, OutputTokens int64
					Cost                      float64
				}
			}
		}](file)
		for _, part := range stored {
			for _, m := range part.Messages {
				log.Totals.Add(m.Metrics.InputTokens, m.Metrics.OutputTokens, m.Metrics.Cost)
			}
		}
	}
	return log
}
