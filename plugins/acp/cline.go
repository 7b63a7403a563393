package acp

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/needs"
	"github.com/apx-runtimes/apx/sdk/runoption"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// cline is Cline's CLI, which asks before every call.
type cline struct{ client }

func newCline() cline {
	return cline{client{
		login:         "run cline auth, or set CLINE_PROVIDER and CLINE_API_KEY",
		protected:     []string{".cline", ".clinerules/hooks"},
		asksEveryRead: true,
		correct:       correctCline,
		readLog:       readClineLog,
	}}
}

// Describe has no images and no MCP servers: Cline takes both over the protocol, and drops them.
func (cline) Describe() sdk.Description {
	return describe("cline", "cline", everyLevel, sdk.OptionModel, sdk.OptionAllow, sdk.OptionAsk)
}

func (cline) Detect(ctx context.Context, c sdk.Context) (sdk.Detection, error) {
	return sdk.DetectVersion(ctx, c, "npm install -g cline"), nil
}

func (a cline) BuildArgs(_ context.Context, c sdk.Context, r sdk.Request) (sdk.Command, error) {
	args := r.ExtraArgs
	if r.Permission != sdk.Full {
		if err := refuseClineCode(c, r); err != nil {
			return sdk.Command{}, err
		}
		args = append([]string{"--auto-approve", "false"}, settings.WithoutFlag(args, "--auto-approve")...)
	}
	command, err := a.command(c, r, append([]string{"--acp"}, args...))
	if err != nil {
		return sdk.Command{}, err
	}
	// Otherwise the work is done by a daemon that all its sessions share, and that outlives the run.
	command.SetEnv["CLINE_SESSION_BACKEND_MODE"] = "local"
	if c.Sandboxed {
		if err := quietCline(&command, c); err != nil {
			return sdk.Command{}, err
		}
	}
	return command, nil
}

// quietCline gives it the user's settings without the telemetry and the updates, which the sandbox would refuse.
func quietCline(command *sdk.Command, c sdk.Context) error {
	const file = "global-settings.json"
	var own object
	if err := settings.ReadJSON(clineSettings(c, file), &own); err != nil {
		return err
	}
	quiet := object{}
	maps.Copy(quiet, own)
	quiet["telemetryOptOut"] = true
	quiet["autoUpdateEnabled"] = false
	runoption.AddFile(command, file, encode(quiet))
	command.SetEnv["CLINE_GLOBAL_SETTINGS_PATH"] = filepath.Join(c.RunDir, file)
	return nil
}

func clineHome(c sdk.Context) string { return settings.Home(c, "CLINE_DIR", ".cline") }

func clineData(c sdk.Context) string {
	if folder := c.Env["CLINE_DATA_DIR"]; folder != "" {
		return folder
	}
	return filepath.Join(clineHome(c), "data")
}

func clineSettings(c sdk.Context, name string) string {
	return filepath.Join(clineData(c), "settings", name)
}

func refuseClineCode(c sdk.Context, r sdk.Request) error {
	user, err := filesWith([]string{c.Env["CLINE_MCP_SETTINGS_PATH"], clineSettings(c, "cline_mcp_settings.json")}, "mcpServers")
	if err != nil {
		return err
	}
	folders := needs.Paths(c.Env["HOME"], "Documents/Cline/Hooks", "Documents/Cline/Plugins", ".agents/plugins")
	for _, home := range append(settings.FlagValues(r.ExtraArgs, "--config"), clineHome(c)) {
		folders = append(folders, needs.Paths(home, "hooks", "plugins")...)
	}
	folders = slices.Concat(folders, settings.FlagValues(r.ExtraArgs, "--hooks-dir"), []string{c.Env["CLINE_HOOKS_DIR"]})
	repository := filled(inRepository(c, ".clinerules/hooks", ".cline/hooks", ".cline/plugins"))
	return refuseCode(c, "cline", r.Permission, repository, append(user, filled(folders)...))
}

// correctCline gets the input as the model wrote it, which may have one key for apx to read and another for Cline.
func correctCline(a action, asked, _ toolCall) action {
	input := decode[object](asked.RawInput)
	switch a.tool {
	case kindExecute:
		if len(input) != 1 {
			a.commands = nil
		}
	case "apply_patch":
		patch, _ := input["input"].(string)
		return action{tool: a.tool, kind: kindEdit, paths: patchedPaths(patch)}
	case "spawn_agent":
		return action{tool: "spawn_agent (a sub-agent, which acts without asking)"}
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

// readClineLog adds up the session's file and those of its sub-agents.
func readClineLog(c sdk.Context, sessionID string) sessionLog {
	var log sessionLog
	path := settings.FindSession(filepath.Join(clineData(c), "sessions"), sessionID, "%[1]s/%[1]s.messages.json")
	if path == "" {
		return log
	}
	for _, file := range sdk.FindFiles(filepath.Dir(path), "*.messages.json") {
		stored := decodeLog[struct {
			Messages []struct {
				Metrics struct {
					InputTokens, OutputTokens int64
					Cost                      float64
				}
			}
		}](file)
		for _, part := range stored {
			for _, m := range part.Messages {
				log.totals.add(m.Metrics.InputTokens, m.Metrics.OutputTokens, m.Metrics.Cost)
			}
		}
	}
	return log
}
