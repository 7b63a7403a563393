package cli

import (
	"fmt"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

type sessionExportCmd struct {
	sessionArg
	NoDiff bool `help:"Leave out the diff, in which only known secrets are blanked."`
	jsonFlag
}

func (sessionExportCmd) Help() string {
	return "It has every run of the chain with its prompt, reply, tool calls and cost, and the diff of a worktree. It is Markdown unless you pass --json." +
		example("apx session export last >review.md")
}

func (cmd *sessionExportCmd) Run(a *app) error {
	ctx, stop := interruptible()
	defer stop()
	r, err := cmd.find(ctx, a)
	if err != nil {
		return err
	}
	export, err := a.service.Export(ctx, r, !cmd.NoDiff)
	if err != nil {
		return err
	}
	a.warn(export.Warnings...)
	if cmd.JSON {
		return a.printJSON(export)
	}
	a.printText(markdownOf(export))
	return nil
}

// document is Markdown in which every text of a user's or a runtime's is code, so that it can add no link, image or heading.
type document struct{ strings.Builder }

// fenceFor returns more backticks than text has in a row, and at least so many.
func fenceFor(text string, least int) string {
	inARow := 0
	for _, r := range text {
		inARow++
		if r != '`' {
			inARow = 0
		}
		least = max(least, inARow+1)
	}
	return strings.Repeat("`", least)
}

func inlineCode(text string) string {
	text = plain.Line(text, session.MaxResult)
	fence := fenceFor(text, 1)
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}

func (d *document) block(heading, language, text string) {
	text = strings.TrimSuffix(plain.Text(text), "\n")
	if strings.TrimSpace(text) != "" {
		fence := fenceFor(text, 3)
		fmt.Fprintf(d, "\n%s\n\n%s%s\n%s\n%[2]s\n", heading, fence, language, text)
	}
}

// facts takes pairs of name and value, and leaves out those with no value.
func (d *document) facts(pairs ...string) {
	d.WriteString("\n")
	for i := 0; i < len(pairs); i += 2 {
		if strings.TrimSpace(pairs[i+1]) != "" {
			fmt.Fprintf(d, "- %s: %s\n", pairs[i], inlineCode(pairs[i+1]))
		}
	}
}

func markdownOf(export service.Export) string {
	var d document
	last := export.Runs[len(export.Runs)-1]
	fmt.Fprintf(&d, "# Session %s\n", inlineCode(export.ID))
	d.facts("Task", export.Runs[0].Subject(200), "Outcome", outcomeOf(last.Record), "Result", last.Result, "Total cost", totalCost(export.Total))
	d.block("## Left out", "text", strings.Join(export.Warnings, "\n"))
	for i, r := range export.Runs {
		fmt.Fprintf(&d, "\n## Run %d: %s\n", i+1, inlineCode(r.Name()))
		d.addRun(r)
	}
	d.block("## Diff", "diff", export.Diff)
	return d.String()
}

func (d *document) addRun(r service.ExportedRun) {
	d.facts("Status", ownStanding(r.Record), "Error", r.Error, "Blocked", r.Blocked, "Protected files", strings.Join(r.ProtectedFiles, ", "), "Result", r.Result, "Check", verdictOf(r.Record), "Goes on from", parentOf(r.Record),
		"Agent", r.Agent, "Runtime", r.Runtime, "Model", r.Model, "Permission", permissionOf(r.Record), "Labels", strings.Join(r.LabelList(), " "),
		"Started", r.Started.UTC().Format(timeLayout), "Time", elapsed(r.Record), "By", starterOf(r.Record), "Worker", r.Worker, "Commit", r.Commit,
		"Tokens", tokensOf(r.Record), "Cost", costOf(r.CostUSD, r.CostComputed))
	var steps []string
	for _, event := range r.Events {
		if event.Type != sdk.EventText && event.Type != sdk.EventSession && event.Type != sdk.EventDone {
			steps = append(steps, plain.Line(describe(event), 500))
		}
	}
	d.block("### Warnings", "text", strings.Join(r.Warnings, "\n"))
	d.block("### Prompt", "text", r.Prompt)
	d.block("### Steps", "text", strings.Join(steps, "\n"))
	d.block("### Denied", "text", strings.Join(r.Denied, "\n"))
	d.block("### Reply", "text", r.Output)
	d.block("### Files", "text", strings.Join(r.Files, "\n"))
	d.block("### The end of the check's output", "text", r.CheckOutput)
}
