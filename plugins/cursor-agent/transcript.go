package cursoragent

import (
	"context"

	"github.com/apx-runtimes/apx/plugins/internal/claudefamily"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

func (Runtime) LocateTranscript(_ context.Context, c sdk.Context, sessionID string) (sdk.Location, error) {
	return sdk.Location{Path: transcriptPath(c, sessionID)}, nil
}

func transcriptPath(c sdk.Context, sessionID string) string {
	const folder = "projects/*/agent-transcripts/"
	return settings.FindSession(dataFolder(c), sessionID,
		folder+"%[1]s/%[1]s.jsonl", folder+"%s.jsonl", folder+"%s.txt")
}

func dataFolder(c sdk.Context) string { return settings.Home(c, "CURSOR_DATA_DIR", ".cursor") }

func (Runtime) ReadTranscript(_ context.Context, _ sdk.Context, path string, emit func(sdk.Message)) error {
	var calls claudefamily.Calls
	return sdk.ReadLines(path, func(line sdk.Line) {
		var entry struct {
			Role    sdk.Role
			Message struct{ Content claudefamily.Content }
		}
		if line.JSON(&entry) {
			calls.Emit(entry.Role, entry.Message.Content, emit)
		}
	})
}
