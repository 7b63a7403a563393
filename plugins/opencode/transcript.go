package opencode

import (
	"context"
	"encoding/json"
	"os"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
)

// LocateTranscript gives a command, because OpenCode keeps every session in one database.
func (Runtime) LocateTranscript(_ context.Context, c sdk.Context, sessionID string) (sdk.Location, error) {
	if !strings.HasPrefix(sessionID, "ses") { // with no id, export asks which session
		return sdk.Location{}, nil
	}
	return sdk.Location{Args: []string{"export", sessionID}, SetEnv: databaseEnv(c)}, nil
}

// ReadTranscript decodes one message at a time: an export is a single JSON value of any size.
func (Runtime) ReadTranscript(_ context.Context, _ sdk.Context, path string, emit func(sdk.Message)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	decoder := json.NewDecoder(file)
	if !seekMessages(decoder) {
		return nil
	}
	for decoder.More() {
		var raw json.RawMessage
		if decoder.Decode(&raw) != nil {
			break // cut short
		}
		var message struct {
			Info  struct{ Role sdk.Role }
			Parts []part
		}
		sdk.Line{Text: raw}.JSON(&message)
		for _, p := range message.Parts {
			if p.Type == "tool" {
				emitCall(p, emit)
			} else if p.Type == "text" && !p.Synthetic {
				emit(sdk.Message{Role: message.Info.Role, Text: p.Text})
			}
		}
	}
	return nil
}

func emitCall(p part, emit func(sdk.Message)) {
	call, _ := p.call()
	emit(sdk.Message{Role: sdk.RoleTool, Tool: call})
	if p.State.Status == "completed" || p.State.Status == "error" { // a run that was stopped leaves it running
		output, outcome := p.outcome()
		emit(sdk.Message{Role: sdk.RoleToolResult, Tool: call, Text: output, Outcome: outcome})
	}
}

// seekMessages moves to just inside the "messages" array.
func seekMessages(decoder *json.Decoder) bool {
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return false
	}
	for decoder.More() {
		if key, _ := decoder.Token(); key == "messages" {
			opening, _ := decoder.Token()
			return opening == json.Delim('[')
		}
		if decoder.Decode(new(json.RawMessage)) != nil {
			break
		}
	}
	return false
}
