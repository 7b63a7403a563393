package copilot

import (
	"path/filepath"

	"github.com/apx-runtimes/apx/plugins/acp/internal/client"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// readLog finds the model's own last words. Over the protocol, Copilot sends its errors and notices as it sends those.
func readLog(c sdk.Context, sessionID string) client.SessionLog {
	var log client.SessionLog
	path := settings.FindSession(filepath.Join(homeFolder(c), "session-state"), sessionID, "%s/events.jsonl")
	events := client.DecodeLog[struct {
		Type string
		Data struct{ Content string }
	}](path)
	for _, event := range events {
		switch event.Type {
		case "assistant.message":
			log.Reply = event.Data.Content
		case "user.message", "assistant.turn_start", "session.error":
			log.Reply = ""
		}
	}
	return log
}
