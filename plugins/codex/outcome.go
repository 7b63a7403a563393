package codex

import (
	"cmp"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
)

// ending is how a tool call ended. An event and the transcript spell it alike.
type ending struct {
	Status   string
	Output   string `json:"aggregated_output"`
	ExitCode int    `json:"exit_code"`
	// Stdout and Stderr are a patch's, in the transcript.
	Stdout, Stderr string
	// Result and Error are an MCP tool's.
	Result struct{ Content []struct{ Text string } }
	Error  struct{ Message string }
}

func (e ending) output() string {
	var texts []string
	for _, part := range e.Result.Content {
		texts = append(texts, part.Text)
	}
	return cmp.Or(e.Output, e.Error.Message, strings.Join(texts, "\n"), e.Stdout+e.Stderr)
}

func (e ending) outcome() sdk.ToolOutcome {
	return sdk.ToolOutcome{
		Failed:   e.Status == "failed" || e.Status == "declined" || e.ExitCode != 0,
		ExitCode: max(e.ExitCode, 0), // -1 is for a command that never ran
	}
}
