package qwencode

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/apx-runtimes/apx/plugins/internal/settings"
	"github.com/apx-runtimes/apx/sdk"
)

func (Runtime) LocateTranscript(_ context.Context, c sdk.Context, sessionID string) (sdk.Location, error) {
	return sdk.Location{Path: transcriptPath(c, sessionID)}, nil
}

func transcriptPath(c sdk.Context, sessionID string) string {
	root := cmp.Or(c.Env["QWEN_RUNTIME_DIR"], home(c))
	return settings.FindSession(root, sessionID, "projects/*/chats/%s.jsonl")
}

func (Runtime) ReadTranscript(_ context.Context, _ sdk.Context, path string, emit func(sdk.Message)) error {
	return sdk.ReadLines(path, func(line sdk.Line) {
		var entry struct {
			Type    sdk.Role
			Message struct {
				Parts []struct {
					Text         string
					Thought      bool
					FunctionCall *struct {
						Name string
						Args json.RawMessage
					}
				}
			}
		}
		if !line.JSON(&entry) || entry.Type != sdk.RoleUser && entry.Type != sdk.RoleAssistant {
			return
		}
		for _, part := range entry.Message.Parts {
			if call := part.FunctionCall; call != nil {
				emit(sdk.Message{Role: sdk.RoleTool, Tool: sdk.NewToolCall(call.Name, call.Args)})
			} else if part.Text != "" && !part.Thought {
				emit(sdk.Message{Role: entry.Type, Text: strings.TrimSuffix(part.Text, "\n\n")}) // which qwen adds to stdin
			}
		}
	})
}
