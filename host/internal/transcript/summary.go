package transcript

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/internal/wire"
	"github.com/apx-runtimes/apx/sdk"
)

// Bounds on a summary, whatever the length of the transcript.
const (
	summaryItems = 200
	summaryText  = 4000
)

// Summary is what happened in a native session, worked out with no model.
type Summary struct {
	ID     string         `json:"id"`
	Status session.Status `json:"status"`
	Result string         `json:"result"`
	Error  string         `json:"error"`
	// Asked has the first prompt and the latest ones, and Steps the latest tool calls. Omitted counts those between.
	Asked   []string       `json:"asked"`
	Steps   []string       `json:"steps"`
	Omitted int            `json:"omitted"`
	Tools   map[string]int `json:"tools"`
	// Files are those that tools read or changed, relative to the run's folder.
	Files     []string `json:"files"`
	LastReply string   `json:"last_reply"`
	// ByModel is a model's own summary, which a caller may add.
	ByModel string `json:"summary,omitempty"`

	// wholeReply is LastReply before it was cut.
	wholeReply string
}

// Summarize reads a session's transcript; see Messages.
func (t Reader) Summarize(ctx context.Context, r session.Record) (Summary, error) {
	s := Summary{ID: r.Name(), Status: r.Status, Result: r.Result, Error: r.Error, Asked: []string{}, Steps: []string{}, Tools: map[string]int{}, Files: []string{}}
	seen := map[string]bool{"": true}
	err := t.Messages(ctx, r, func(m sdk.Message) {
		text := wire.Clip(strings.TrimSpace(m.Text), summaryText)
		switch m.Role {
		case sdk.RoleUser:
			s.Asked = s.keepLatest(s.Asked, 1, text)
		case sdk.RoleAssistant:
			if text != "" {
				s.LastReply = text
				s.wholeReply = strings.TrimSpace(m.Text)
			}
		case sdk.RoleTool:
			s.Tools[m.Tool.Name]++
			s.Steps = s.keepLatest(s.Steps, 0, m.Tool.String())
			if file := shortened(r.Cwd, m.Tool.File); !seen[file] {
				seen[file] = true
				s.Files = append(s.Files, file)
			}
		case sdk.RoleToolResult:
			s.markFailed(m)
		}
	})
	return s, err
}

// markFailed keeps a step that failed from reading as one that is done.
func (s *Summary) markFailed(result sdk.Message) {
	if !result.Outcome.Failed {
		return
	}
	for i, step := range slices.Backward(s.Steps) {
		if step == result.Tool.String() {
			s.Steps[i] = fmt.Sprintf("%s (%s)", step, run.DescribeOutcome(result.Outcome))
			return
		}
	}
}

// keepLatest adds an item, and drops the oldest after the first few if the list is full.
func (s *Summary) keepLatest(list []string, first int, item string) []string {
	if len(list) == summaryItems {
		list = slices.Delete(list, first, first+1)
		s.Omitted++
	}
	return append(list, item)
}

// shortened names a file from dir if it is in there.
func shortened(dir, path string) string {
	if relative, inside := paths.Relative(dir, path); inside {
		return relative
	}
	return path
}
