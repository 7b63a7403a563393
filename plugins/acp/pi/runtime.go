// Package pi adapts the coding agent pi, behind the adapter pi-acp.
package pi

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/plugins/acp/internal/client"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// Runtime is the preset pi. Make one with [New].
type Runtime struct{ client.Client }

// New returns the preset.
func New() Runtime {
	return Runtime{client.Client{Login: "run pi and then /login, or set the provider's API key", SortText: sortText, ReadLog: readLog}}
}

// Describe has only full: pi never asks, and the adapter passes it no flags and no MCP servers.
func (Runtime) Describe() sdk.Description {
	description := client.Describe("pi", "pi-acp", []sdk.Permission{sdk.Full}, sdk.OptionModel, sdk.OptionImages, sdk.OptionRawPrompt)
	description.Keys = true
	description.Cost = true
	return description
}

// Detect gives pi's version, since the adapter tells none.
func (Runtime) Detect(ctx context.Context, c sdk.Context) (sdk.Detection, error) {
	const installHint = "npm install -g pi-acp @earendil-works/pi-coding-agent"
	adapter, err := sdk.FindBinary(c)
	if err != nil {
		return sdk.Detection{Reason: err.Error(), InstallHint: installHint}, nil
	}
	c.Binary = cmp.Or(c.Env["PI_ACP_PI_COMMAND"], "pi")
	detection := sdk.DetectVersion(ctx, c, installHint)
	detection.Path = adapter
	return detection, nil
}

func (a Runtime) BuildArgs(_ context.Context, c sdk.Context, r sdk.Request) (sdk.Command, error) {
	command, err := a.Command(c, r, r.ExtraArgs)
	if err != nil {
		return sdk.Command{}, err
	}
	if c.Sandboxed { // stops the downloads that the sandbox would refuse
		command.SetEnv["PI_OFFLINE"] = "1"
		command.SetEnv["npm_config_offline"] = "true"
		// The adapter runs npm, which looks for its own next version even when it is offline.
		command.SetEnv["npm_config_update_notifier"] = "false"
	}
	return command, nil
}

func sortText(text string) client.TextKind {
	switch {
	case text == "Retrying..." || strings.HasPrefix(text, "Retrying (attempt ") && strings.HasSuffix(text, ")..."):
		return client.RetryText
	case text == "Retry finished, resuming.",
		text == "Context nearing limit, running automatic compaction...",
		text == "Automatic compaction finished; context was summarized to continue the session.":
		return client.NoticeText
	}
	return client.ModelText
}

func homeFolder(c sdk.Context) string { return settings.Home(c, "PI_CODING_AGENT_DIR", ".pi/agent") }

// readLog is the only way to learn of an error: the adapter ends every turn with end_turn.
func readLog(c sdk.Context, sessionID string) client.SessionLog {
	var log client.SessionLog
	path := settings.FindSession(filepath.Join(homeFolder(c), "sessions"), sessionID, "*/*_%s.jsonl")
	entries := client.DecodeLog[struct {
		Message struct {
			Role, StopReason, ErrorMessage string
			Usage                          struct {
				Input, Output, CacheRead, CacheWrite int64
				Cost                                 struct{ Total float64 }
			}
		}
	}](path)
	for _, entry := range entries {
		m := entry.Message
		log.Totals.Add(m.Usage.Input+m.Usage.CacheRead+m.Usage.CacheWrite, m.Usage.Output, m.Usage.Cost.Total)
		switch {
		case m.StopReason == "error":
			log.LastError = cmp.Or(m.ErrorMessage, "the model's answer was an error")
		case m.Role != "" && m.StopReason != "aborted": // a stop among retries leaves their error standing
			log.LastError = ""
		}
	}
	return log
}
