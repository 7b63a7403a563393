package superagent

// What the user is asked before an action.

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/internal/wire"
)

// question plans the run to learn what will apply to it. It then holds the run to that, whatever is configured meanwhile.
func (e *errand) question(ctx context.Context) (string, error) {
	preview, err := e.scope.Service.Preview(ctx, e.request)
	if err != nil {
		return "", err
	}
	e.request.Ceiling = e.request.Ceiling.Lowest(run.Ceiling{Level: preview.Permission, Source: "what the user allowed"})

	wish := "start a run"
	if e.request.From != nil {
		wish = "go on from session " + e.request.From.Name()
	}
	runtime := preview.Runtime
	if len(preview.Spares) > 0 {
		runtime += ", or if that cannot work: " + strings.Join(preview.Spares, ", ")
	}
	q := newQuestion(wish)
	q.fact("Project", preview.Project.Label())
	q.fact("Folder", home.Abbreviate(preview.Cwd))
	q.fact("Agent", preview.Agent)
	q.fact("Runtime", runtime)
	q.fact("Permission", string(preview.Permission))
	q.fact("Time limit", time.Duration(preview.TimeoutSeconds*float64(time.Second)).String())
	q.options(preview.Options, e.request.Options)
	for _, warning := range preview.Warnings {
		q.fact("Warning", warning)
	}
	q.passage("Prompt", e.request.Prompt)
	return q.String(), nil
}

func (c cancellation) question(context.Context) (string, error) {
	q := newQuestion("stop session " + c.record.Name())
	q.fact("Folder", home.Abbreviate(c.record.Cwd))
	q.fact("Runtime", c.record.Runtime)
	q.passage("Its prompt", wire.Clip(c.record.Prompt, 500))
	return q.String(), nil
}

func (l lookup) question(context.Context) (string, error) {
	var values map[string]any
	if err := json.Unmarshal([]byte(Encode(l.arguments)), &values); err != nil {
		return "", err
	}
	q := newQuestion("use " + l.tool)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		q.fact(name, fmt.Sprint(values[name]))
	}
	return q.String(), nil
}

type question struct{ lines []string }

func newQuestion(wish string) *question {
	return &question{lines: []string{"The super-agent wants to " + visible(wish) + "."}}
}

func (q *question) fact(name, value string) {
	if value != "" {
		q.lines = append(q.lines, name+": "+visible(value))
	}
}

func (q *question) options(applied run.Options, asked service.Options) {
	q.fact("Model", applied.Model)
	for _, pattern := range applied.Allow {
		q.fact("May run", pattern)
	}
	for _, name := range slices.Sorted(maps.Keys(applied.MCP)) {
		q.fact("MCP server "+name, Encode(applied.MCP[name]))
	}
	for _, attachment := range asked.Attachments {
		q.fact("Attachment", attachment.Name)
	}
	if applied.Budget.Turns > 0 {
		q.fact("Turns at most", strconv.Itoa(applied.Budget.Turns))
	}
	if applied.Budget.CostUSD > 0 {
		q.fact("Cost at most", fmt.Sprintf("$%g", applied.Budget.CostUSD))
	}
	if applied.RawPrompt {
		q.fact("Raw prompt", "the CLI expands its own /commands and @files")
	}
	q.fact("Schema of the reply", string(asked.Schema))
}

// passage marks each line, so that none can pose as a fact.
func (q *question) passage(name, text string) {
	q.lines = append(q.lines, name+":")
	for line := range strings.Lines(text) {
		q.lines = append(q.lines, "> "+visible(strings.TrimRight(line, "\r\n")))
	}
}

func (q *question) String() string { return strings.Join(q.lines, "\n") + "\nAllow it?" }

// visible spells out what a screen would hide or obey. To drop it would hide a part of what the user agrees to.
func visible(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) || r == '\t' {
			shown.WriteRune(r)
		} else {
			fmt.Fprintf(&shown, "<%U>", r)
		}
	}
	return shown.String()
}
