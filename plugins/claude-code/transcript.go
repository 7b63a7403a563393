package claudecode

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
	return settings.FindSession(home(c), sessionID, "projects/*/%s.jsonl")
}

func (Runtime) ReadTranscript(_ context.Context, _ sdk.Context, path string, emit func(sdk.Message)) error {
	calls := claudefamily.Calls{Tools: tools}
	return sdk.ReadLines(path, func(line sdk.Line) {
		var entry struct {
			Type                                   sdk.Role
			IsMeta, IsSidechain, IsAPIErrorMessage bool
			Message                                struct{ Content claudefamily.Content }
		}
		if line.JSON(&entry) && !entry.IsMeta && !entry.IsSidechain && !entry.IsAPIErrorMessage {
			calls.Emit(entry.Type, entry.Message.Content, emit)
		}
	})
}
