package batch

// A report as a page.

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/describe"
	"github.com/apx-runtimes/apx/host/internal/run"
)

// detailedTasks keeps a page well within the 1 MiB that a CI summary may have.
const detailedTasks = 100

// Markdown writes the report as a page. Whatever a user or a model has written is in code, where it cannot link, mention or format.
func (r Report) Markdown() string {
	var page strings.Builder
	verdict := "has not passed"
	switch {
	case r.IsAtWork():
		verdict = "is at work"
	case r.Passed:
		verdict = "has passed"
	}
	fmt.Fprintf(&page, "## The batch %s %s\n\n%d of %d tasks have passed.", describe.Code(r.Name), verdict, r.Counts[Passed], len(r.Tasks))
	if r.Branch != "" {
		fmt.Fprintf(&page, " Landed on %s: %d. Left out: %d.", describe.Code(r.Branch), r.Landed, r.LeftOut)
	}
	if r.CostUSD != nil {
		fmt.Fprintf(&page, " Cost: %s.", run.Dollars(*r.CostUSD))
	}
	if r.CostUSD != nil && r.WithoutCost > 0 {
		fmt.Fprintf(&page, " Tasks whose cost is not known: %d.", r.WithoutCost)
	}
	fmt.Fprintf(&page, " It was started on %s.", r.Started.UTC().Format("2006-01-02 at 15:04 UTC"))
	if r.Stopped != "" {
		fmt.Fprintf(&page, " It stopped early: %s", describe.Code(r.Stopped))
	}
	page.WriteString("\n\n| Task | Outcome | Lines | Commit | Session | Result |\n|---|---|---|---|---|---|\n")
	for _, task := range r.Tasks {
		page.WriteString(describe.TableRow(describe.Code(task.Name), task.Describe(), task.Lines.String(),
			describe.Code(task.Landed[:min(len(task.Landed), 12)]), describe.Code(task.Session), describe.Code(cmp.Or(task.LeftOut, task.Detail))))
	}
	for _, task := range r.Tasks[:min(len(r.Tasks), detailedTasks)] {
		task.writeDetails(&page)
	}
	if len(r.Tasks) > detailedTasks {
		fmt.Fprintf(&page, "\nOnly the first %d tasks are shown in full; `apx batch export --json` has them all.\n", detailedTasks)
	}
	return page.String()
}

func (t ReportedTask) writeDetails(page *strings.Builder) {
	if t.Session == "" {
		return
	}
	fmt.Fprintf(page, "\n### %s: %s\n", describe.Code(t.Name), t.Describe())
	for _, part := range [][2]string{
		{"Asked", t.Subject}, {"Reply", t.Reply}, {"Files", describe.Start(strings.Join(t.Files, "\n"))}, {"Check", t.CheckOutput}, {"Warnings", describe.Start(strings.Join(t.Warnings, "\n"))},
	} {
		if part[1] != "" {
			fmt.Fprintf(page, "\n%s:\n\n%s\n", part[0], describe.Quoted(part[1]))
		}
	}
}
