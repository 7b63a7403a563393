package superagent

// What the user is asked before an action.

import (
	"cmp"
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
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/internal/wire"
)

// preview plans the run to learn what will apply to it. It then holds the run to that level, whatever is configured meanwhile.
func (e *runStart) preview(ctx context.Context) (plan.Preview, error) {
	preview, err := e.scope.Service.Preview(ctx, e.req)
	if err != nil {
		return plan.Preview{}, err
	}
	e.req.Ceiling = e.req.Ceiling.Lowest(run.Ceiling{Level: preview.Permission, Source: "what the user allowed"})
	return preview, nil
}

func (e *runStart) question(ctx context.Context) (string, error) {
	preview, err := e.preview(ctx)
	if err != nil {
		return "", err
	}
	wish := "start a run"
	prompt := e.req.Prompt
	if e.req.Again {
		wish = "retry session " + e.req.From.Name()
		prompt = preview.Prompt // the request has none of its own
	} else if e.req.From != nil {
		wish = "go on from session " + e.req.From.Name()
	}
	q := newQuestion(wish)
	q.run(preview, e.req)
	q.warnings(preview.Warnings)
	q.passage("Prompt", prompt)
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

func (q *question) run(preview plan.Preview, req request.Request) {
	runtime := preview.Runtime
	if len(preview.Spares) > 0 {
		runtime += ", or if that cannot work: " + strings.Join(preview.Spares, ", ")
	}
	q.fact("Project", preview.Project.Label())
	q.fact("Folder", home.Abbreviate(preview.Cwd))
	q.fact("Agent", preview.Agent)
	q.fact("Runtime", runtime)
	q.fact("Permission", string(preview.Permission))
	if preview.Sandbox != nil {
		q.fact("Sandbox", "yes")
	}
	q.fact("Time limit", time.Duration(preview.TimeoutSeconds*float64(time.Second)).String())
	q.task(preview, req)
	q.options(preview.Options, *cmp.Or(req.Files, new(request.Files)))
}

func (q *question) task(preview plan.Preview, req request.Request) {
	if req.WantsWorktree() {
		q.fact("Worktree", "a new one, so your files stay as they are")
	}
	if req.Base != nil {
		q.fact("Base", *req.Base)
	}
	q.fact("Setup", preview.Setup)
	q.fact("Check", preview.Check)
	if preview.Check != "" {
		q.fact("Retries", strconv.Itoa(preview.Retries))
	}
	q.fact("Wait for quota", string(req.WaitForQuota))
	switch {
	case req.Queue:
		q.fact("If it is running", "wait for that turn to end")
	case req.Interrupt:
		q.fact("If it is running", "stop that turn")
	}
}

func (q *question) warnings(warnings []string) {
	for _, warning := range warnings {
		// What a dry run cannot show, the facts have said.
		if !strings.HasPrefix(warning, "a real run would ") {
			q.fact("Warning", warning)
		}
	}
}

// prompts shares out the room, so that a long prompt cannot push another out of sight, and says what it cuts.
func (q *question) tasks(tasks []batchTask) {
	const room = 12_000
	share, total := room, 0
	for _, task := range tasks {
		total += len(task.Prompt)
	}
	if total > room {
		share = room / len(tasks)
	}
	for i, task := range tasks {
		q.fact(fmt.Sprintf("Name of task %d", i+1), task.Name)
		q.fact(fmt.Sprintf("Task %d comes after", i+1), strings.Join(task.After, ", "))
		name := fmt.Sprintf("Prompt %d", i+1)
		if len(task.Prompt) > share {
			name += fmt.Sprintf(" (only the start of its %d bytes)", len(task.Prompt))
		}
		q.passage(name, wire.Clip(task.Prompt, share))
	}
}

func (q *question) options(applied run.Options, asked request.Files) {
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
	if applied.Ask {
		q.fact("Questions", "you are asked about what the permission would deny")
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
