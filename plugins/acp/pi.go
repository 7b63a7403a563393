package acp

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// pi is the coding agent pi, behind the adapter pi-acp.
type pi struct{ client }

func newPi() pi {
	return pi{client{login: "run pi and then /login, or set the provider's API key", sortText: sortPiText, readLog: readPiLog}}
}

// Describe has only full: pi never asks, and the adapter passes it no flags and no MCP servers.
func (pi) Describe() sdk.Description {
	return describe("pi", "pi-acp", []sdk.Permission{sdk.Full}, sdk.OptionModel, sdk.OptionImages, sdk.OptionRawPrompt)
}

// Detect gives pi's version, since the adapter tells none.
func (pi) Detect(ctx context.Context, c sdk.Context) (sdk.Detection, error) {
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

func (a pi) BuildArgs(_ context.Context, c sdk.Context, r sdk.Request) (sdk.Command, error) {
	command, err := a.command(c, r, r.ExtraArgs)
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

func sortPiText(text string) textKind {
	switch {
	case text == "Retrying..." || strings.HasPrefix(text, "Retrying (attempt ") && strings.HasSuffix(text, ")..."):
		return retryText
	case text == "Retry finished, resuming.",
		text == "Context nearing limit, running automatic compaction...",
		text == "Automatic compaction finished; context was summarized to continue the session.":
		return noticeText
	}
	return modelText
}

func piHome(c sdk.Context) string { return settings.Home(c, "PI_CODING_AGENT_DIR", ".pi/agent") }

// readPiLog is the only way to learn of an error: the adapter ends every turn with end_turn.
func readPiLog(c sdk.Context, sessionID string) sessionLog {
	var log sessionLog
	path := settings.FindSession(filepath.Join(piHome(c), "sessions"), sessionID, "*/*_%s.jsonl")
	entries := decodeLog[struct {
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
		log.totals.add(m.Usage.Input+m.Usage.CacheRead+m.Usage.CacheWrite, m.Usage.Output, m.Usage.Cost.Total)
		switch {
		case m.StopReason == "error":
			log.lastError = cmp.Or(m.ErrorMessage, "the model's answer was an error")
		case m.Role != "" && m.StopReason != "aborted": // a stop among retries leaves their error standing
			log.lastError = ""
		}
	}
	return log
}
