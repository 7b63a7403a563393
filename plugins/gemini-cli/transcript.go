package geminicli

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

func (Runtime) LocateTranscript(_ context.Context, c sdk.Context, sessionID string) (sdk.Location, error) {
	return sdk.Location{Path: transcriptPath(c, sessionID)}, nil
}

func transcriptPath(c sdk.Context, sessionID string) string {
	return transcriptIn(home(c), "tmp/*/chats/", sessionID)
}

// liveTranscriptPath is transcriptPath for a run that has not ended.
func liveTranscriptPath(c sdk.Context, sessionID string) (path string) {
	if !c.Sandboxed {
		return transcriptPath(c, sessionID)
	}
	for _, folder := range settings.LiveSessionFolders(c) {
		path = cmp.Or(path, transcriptIn(folder, "", sessionID))
	}
	return path
}

// transcriptIn checks each candidate's first line, because a file's name has only the start of the id.
func transcriptIn(root, folders, sessionID string) string {
	const idInName = 8
	if len(sessionID) < idInName {
		return ""
	}
	for _, path := range sdk.FindFiles(root, folders+"session-*-"+sessionID[:idInName]+".jsonl") {
		if sessionOf(path) == sessionID {
			return path
		}
	}
	return ""
}

func sessionOf(path string) string {
	file, err := settings.OpenPlain(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	var header struct{ SessionID string }
	_ = json.NewDecoder(file).Decode(&header) // a damaged file names no session
	return header.SessionID
}

// holdsPrompt tells whether a transcript has a prompt that gemini has not taken back. It cannot resume one without.
func holdsPrompt(path string) bool { return len(readHistory(path).kept) > 0 }

// lastModel is the model of a transcript's last answer. gemini's output has only the name that it was given, such as "auto".
func lastModel(path string) string {
	model := ""
	// A transcript that cannot be read names no model.
	_ = sdk.ReadLines(path, func(line sdk.Line) {
		var entry struct{ Type, Model string }
		if line.JSON(&entry) && entry.Type == "gemini" {
			model = cmp.Or(entry.Model, model)
		}
	})
	return model
}

// isSpoken leaves out the message with which gemini describes the machine.
func isSpoken(text string) bool { return text != "" && !strings.HasPrefix(text, "<session_context>") }

// ReadTranscript skips what it has emitted before: gemini writes a message again when it gains tool calls or a token count.
func (Runtime) ReadTranscript(_ context.Context, _ sdk.Context, path string, emit func(sdk.Message)) error {
	roles := map[string]sdk.Role{"user": sdk.RoleUser, "gemini": sdk.RoleAssistant}
	emitted := map[string]bool{}
	once := func(id string, message sdk.Message) {
		if !emitted[id] {
			emitted[id] = true
			emit(message)
		}
	}
	return sdk.ReadLines(path, func(line sdk.Line) {
		var entry struct {
			ID, Type  string
			Content   json.RawMessage
			ToolCalls []loggedCall
		}
		if !line.JSON(&entry) || roles[entry.Type] == "" {
			return
		}
		if text := textOf(entry.Content); isSpoken(text) {
			once(entry.ID, sdk.Message{Role: roles[entry.Type], Text: text})
		}
		for _, call := range entry.ToolCalls {
			tool := sdk.NewToolCall(call.Name, call.Args)
			once(call.ID, sdk.Message{Role: sdk.RoleTool, Tool: tool})
			if call.ended() {
				once("end of "+call.ID, sdk.Message{Role: sdk.RoleToolResult, Tool: tool, Text: call.output(), Outcome: call.outcome()})
			}
		}
	})
}

// textOf reads content that is a string or a list of parts.
func textOf(content json.RawMessage) string {
	var whole string
	if json.Unmarshal(content, &whole) == nil {
		return whole
	}
	var parts []struct {
		Text    string
		Thought bool
	}
	_ = json.Unmarshal(content, &parts) // any other shape has no text
	var text strings.Builder
	for _, part := range parts {
		if !part.Thought {
			text.WriteString(part.Text)
		}
	}
	return text.String()
}
