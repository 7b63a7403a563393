package aider

import (
	"context"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

func (Runtime) LocateTranscript(_ context.Context, c sdk.Context, sessionID string) (sdk.Location, error) {
	return sdk.Location{Path: transcriptPath(c, sessionID)}, nil
}

const historyFile = "aider-%s.md"

func transcriptPath(c sdk.Context, sessionID string) string {
	return settings.FindSession(c.SessionDir, sessionID, historyFile)
}

// lacksPrompt tells that aider ended before it had put a prompt in its history, which takes it seconds.
func lacksPrompt(ctx context.Context, c sdk.Context, history string) bool {
	if history == "" {
		return true
	}
	asked := false
	err := Runtime{}.ReadTranscript(ctx, c, history, func(m sdk.Message) { asked = asked || m.Role == sdk.RoleUser })
	return err == nil && !asked
}

// ReadTranscript reads aider's Markdown history: the user's lines start with "####", its own notices with ">".
func (Runtime) ReadTranscript(_ context.Context, _ sdk.Context, path string, emit func(sdk.Message)) error {
	var role sdk.Role
	var message strings.Builder
	switchTo := func(next sdk.Role) {
		if next == role {
			return
		}
		if text := strings.TrimSpace(message.String()); text != "" {
			emit(sdk.Message{Role: role, Text: text})
		}
		role = next
		message.Reset()
	}
	err := sdk.ReadLines(path, func(line sdk.Line) {
		text := string(line.Text)
		trimmed := strings.TrimSuffix(text, "  ") // a Markdown line break, which aider adds to all but the model's lines
		notice, isNotice := strings.CutPrefix(trimmed, "> ")
		if file, found := strings.CutPrefix(notice, "Applied edit to "); isNotice && found {
			switchTo(sdk.RoleTool)
			emit(sdk.Message{Role: sdk.RoleTool, Tool: editCall(file)})
			emit(sdk.Message{Role: sdk.RoleToolResult, Tool: editCall(file), Text: notice})
			return
		}
		if file, found := refusedFile(notice); isNotice && found {
			switchTo(sdk.RoleTool)
			emit(sdk.Message{Role: sdk.RoleToolResult, Tool: editCall(file), Text: notice, Outcome: sdk.ToolOutcome{Failed: true}})
			return
		}
		switch {
		case strings.HasPrefix(text, "# aider chat started at "), strings.HasPrefix(text, "> "), text == ">":
			switchTo(sdk.RoleTool)
		case strings.HasPrefix(text, "#### "):
			switchTo(sdk.RoleUser)
			message.WriteString(strings.TrimPrefix(trimmed[len("####"):], " ") + "\n")
		default:
			switchTo(sdk.RoleAssistant)
			message.WriteString(text + "\n")
		}
	})
	switchTo(sdk.RoleTool)
	return err
}
