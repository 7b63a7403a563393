package codex

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

func (Runtime) LocateTranscript(_ context.Context, c sdk.Context, sessionID string) (sdk.Location, error) {
	return sdk.Location{Path: transcriptPath(c, sessionID)}, nil
}

func transcriptPath(c sdk.Context, threadID string) string {
	return settings.FindSession(home(c), threadID, "sessions/*/*/*/rollout-*-%s.jsonl", "archived_sessions/rollout-*-%s.jsonl")
}

// threadTotals is the last count in a transcript, or nil if there is no transcript.
func threadTotals(path string) *totals {
	var last totals
	err := sdk.ReadLines(path, func(line sdk.Line) {
		var entry struct {
			Payload struct {
				Info struct {
					Total *totals `json:"total_token_usage"`
				}
			}
		}
		if bytes.Contains(line.Text, []byte(`"total_token_usage"`)) && line.JSON(&entry) && entry.Payload.Info.Total != nil {
			last = *entry.Payload.Info.Total
		}
	})
	if err != nil {
		return nil
	}
	return &last
}

// lastModel is the model of a transcript's last turn. The events never name it.
func lastModel(path string) (model string) {
	// Without a transcript, it is unknown.
	_ = sdk.ReadLines(path, func(line sdk.Line) {
		var entry struct {
			Type    string
			Payload struct{ Model string }
		}
		if bytes.Contains(line.Text, []byte(`"turn_context"`)) && line.JSON(&entry) && entry.Type == "turn_context" {
			model = entry.Payload.Model
		}
	})
	return model
}

// errorCode is the codex_error_info of the transcript's last turn, if that turn failed with this message.
func errorCode(path, message string) (code json.RawMessage) {
	// Without a transcript, the message alone decides.
	_ = sdk.ReadLines(path, func(line sdk.Line) {
		var entry struct {
			Payload struct {
				Type  string
				Error struct {
					Message string
					Code    json.RawMessage `json:"codex_error_info"`
				}
			}
		}
		if !bytes.Contains(line.Text, []byte(`"task_`)) || !line.JSON(&entry) {
			return
		}
		switch entry.Payload.Type {
		case "task_started":
			code = nil
		case "task_complete":
			if entry.Payload.Error.Message == message {
				code = entry.Payload.Error.Code
			}
		}
	})
	return code
}

// ReadTranscript reads the completed items. The raw messages beside them include context that codex added.
func (Runtime) ReadTranscript(_ context.Context, _ sdk.Context, path string, emit func(sdk.Message)) error {
	return sdk.ReadLines(path, func(line sdk.Line) {
		var entry struct {
			Payload struct {
				Type string
				Item transcriptItem
			}
		}
		if line.JSON(&entry) && entry.Payload.Type == "item_completed" {
			entry.Payload.Item.emit(emit)
		}
	})
}

type transcriptItem struct {
	Type, Server, Tool string
	Content            []struct{ Text string }
	Command            []string
	Changes            map[string]struct{}
	ending
}

func (it transcriptItem) emit(emit func(sdk.Message)) {
	var text strings.Builder
	for _, part := range it.Content {
		text.WriteString(part.Text)
	}
	switch it.Type {
	case "UserMessage":
		emit(sdk.Message{Role: sdk.RoleUser, Text: text.String()})
	case "AgentMessage":
		emit(sdk.Message{Role: sdk.RoleAssistant, Text: text.String()})
	case "CommandExecution":
		it.emitCall(shellCall(strings.Join(it.Command, " ")), emit)
	case "McpToolCall":
		it.emitCall(mcpCall(it.Server, it.Tool), emit)
	case "FileChange":
		for _, path := range slices.Sorted(maps.Keys(it.Changes)) {
			it.emitCall(patchCall(path), emit)
		}
	}
}

func (it transcriptItem) emitCall(call sdk.ToolCall, emit func(sdk.Message)) {
	emit(sdk.Message{Role: sdk.RoleTool, Tool: call})
	emit(sdk.Message{Role: sdk.RoleToolResult, Tool: call, Text: it.output(), Outcome: it.outcome()})
}
