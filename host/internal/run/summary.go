package run

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/session"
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
}

// Summarize reads a session's transcript; see Messages.
func (l Launcher) Summarize(ctx context.Context, r session.Record, warn func(...string)) (Summary, error) {
	s := Summary{ID: r.Name(), Status: r.Status, Result: r.Result, Error: r.Error, Asked: []string{}, Steps: []string{}, Tools: map[string]int{}, Files: []string{}}
	seen := map[string]bool{"": true}
	err := l.Messages(ctx, r, warn, func(m sdk.Message) {
		switch text := wire.Clip(strings.TrimSpace(m.Text), summaryText); m.Role {
		case sdk.RoleUser:
			s.Asked = s.keepLatest(s.Asked, 1, text)
		case sdk.RoleAssistant:
			if text != "" {
				s.LastReply = text
			}
		case sdk.RoleTool:
			s.Tools[m.Tool.Name]++
			s.Steps = s.keepLatest(s.Steps, 0, m.Tool.String())
			if file := within(r.Cwd, m.Tool.File); !seen[file] {
				seen[file], s.Files = true, append(s.Files, file)
			}
		}
	})
	return s, err
}

// briefSize bounds a Brief, in bytes.
const briefSize = 24 << 10

// Brief is the summary as text for a model. It says what it leaves out.
func (s Summary) Brief() string {
	var text strings.Builder
	list := func(title string, items []string, budget int) {
		if len(items) == 0 {
			return
		}
		// The first item says most about the task, and the latest ones about where it stands.
		first, from := wire.Clip(items[0], budget/2), len(items)
		for left := budget - len(first); from > 1 && left > len(items[from-1])+3; from-- {
			left -= len(items[from-1]) + 3
		}
		fmt.Fprintf(&text, "## %s\n\n- %s\n", title, first)
		if from > 1 {
			fmt.Fprintf(&text, "- (%d left out here)\n", from-1)
		}
		for _, item := range items[from:] {
			text.WriteString("- " + item + "\n")
		}
		text.WriteString("\n")
	}
	list("What was asked", s.Asked, briefSize/2)
	list("Tool calls", s.Steps, briefSize/6)
	list("Files read or changed", s.Files, briefSize/12)
	if s.LastReply != "" {
		text.WriteString("## Last reply\n\n" + s.LastReply + "\n\n")
	}
	fmt.Fprintf(&text, "## Outcome\n\n%s\n\n", strings.TrimSuffix(string(s.Status)+": "+wire.Clip(cmp.Or(s.Error, s.Result), 1000), ": "))
	text.WriteString("Left out: the output of tools, the replies before the last, and the end of any text that stops with an ellipsis.")
	if s.Omitted > 0 {
		fmt.Fprintf(&text, " So are %d older prompts and tool calls.", s.Omitted)
	}
	return text.String()
}

// keepLatest adds an item, and drops the oldest after the first few if the list is full.
func (s *Summary) keepLatest(list []string, first int, item string) []string {
	if len(list) == summaryItems {
		list = slices.Delete(list, first, first+1)
		s.Omitted++
	}
	return append(list, item)
}

func within(dir, path string) string {
	if relative, err := filepath.Rel(dir, path); err == nil && path != "" && filepath.IsLocal(relative) {
		return relative
	}
	return path
}
