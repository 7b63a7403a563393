package publish

// A pull request's title and description. People may edit those, so apx only adds tasks, and rewrites the table between its two marks.

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/describe"
	"github.com/apx-runtimes/apx/host/internal/forge/pulls"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// Each mark starts a line, which no quoted text can.
const (
	evidenceStart = "\n<!-- apx:evidence -->"
	evidenceEnd   = "\n<!-- apx:end -->"
	// roomForTasks leaves room for the rest, within the 65,536 characters that GitHub takes.
	roomForTasks = 40_000
	titleLength  = 200
)

// account is all that apx has to say of a pull request. It has sections only for the tasks that are new.
type account struct {
	title    string
	issues   []int
	sections []section
	evidence string
}

// section tells of one task, under a mark by which it is known to be there.
type section struct {
	mark, text string
	issue      int
}

// Describe brings a pull request's description up to its last push. The caller has the record's lock.
func (c *Connection) Describe(ctx context.Context, r *pulls.Record) error {
	if r.Described == r.Commit {
		return nil
	}
	pull, err := c.Client.Pull(ctx, r.Number)
	if err != nil {
		return err
	}
	account := c.accountOf(ctx, r)
	if text := account.into(pull.Description, r.Described == ""); text != pull.Description {
		if err := c.Client.SetDescription(ctx, r.Number, text); err != nil {
			return fmt.Errorf("%.12s is pushed, but the description of %s does not say so yet: %w", r.Commit, r.URL, err)
		}
	}
	r.Title, r.Issues, r.Described, r.Told = cmp.Or(r.Title, account.title), account.issues, r.Commit, len(r.Parts)
	return c.Store().Save(r)
}

// into adds to a description what that lacks. Unless it is the first time, one whose marks a person has taken out stays as it is.
func (a account) into(description string, isFirstTime bool) string {
	before, rest, hasStart := strings.Cut("\n"+description, evidenceStart)
	_, after, hasEnd := strings.Cut(rest, evidenceEnd)
	if !isFirstTime && (!hasStart || !hasEnd) {
		return description
	}
	for _, s := range a.sections {
		if !strings.Contains(before+after, s.mark) && len(before)+len(s.text) < roomForTasks {
			before += s.mark + "\n" + s.text
		}
	}
	for _, s := range a.sections {
		if closes := fmt.Sprintf("\nCloses #%d.", s.issue); s.issue != 0 && !strings.Contains(before+after, closes) {
			before += closes + "\n"
		}
	}
	return strings.TrimLeft(before, "\r\n") + evidenceStart + "\n\n" + a.evidence + evidenceEnd + after
}

func (c *Connection) accountOf(ctx context.Context, r *pulls.Record) account {
	a := account{issues: append([]int{}, r.Issues...)}
	redact := c.Redactor(r.Parts)
	var turns []session.Record
	hasGaps := false
	for i, part := range r.Parts {
		task, err := c.Task(ctx, part.Session)
		hasGaps = hasGaps || err != nil
		if err == nil {
			turns = append(append(turns, task.Earlier...), task.Record)
		}
		issue := c.issueOf(task.Record)
		if issue != 0 && !slices.Contains(a.issues, issue) {
			a.issues = append(a.issues, issue)
		}
		if i >= r.Told {
			work := describe.WorkOf(task, part.Subject)
			a.title = describe.Inert(plain.Line(redact(work.Heading), titleLength))
			a.sections = append(a.sections, section{mark: "\n<!-- apx:task " + part.Session + " -->", text: sectionText(part.Name, work, redact), issue: issue})
		}
	}
	if r.Batch != "" {
		a.title = "The tasks of " + describe.Inert(r.Batch)
	}
	a.evidence = evidenceOf(r, turns, hasGaps, redact)
	return a
}

// sectionText has all that a model or an issue has written as inert code.
func sectionText(name string, work describe.Work, redact func(string) string) string {
	var text strings.Builder
	if name != "" {
		text.WriteString("### " + describe.Code(describe.Inert(name)) + "\n\n")
	}
	for _, quote := range work.Quotes() {
		text.WriteString(quote[0] + "\n\n" + describe.Inert(redact(quote[1])) + "\n\n")
	}
	if files := work.Last.ProtectedFiles; work.Last.Outcome == session.NeedsReview {
		text.WriteString("It passes only with its own edits to " + describe.Code(describe.Inert(strings.Join(files, ", "))) + ", which a person has accepted.\n\n")
	}
	return text.String()
}

// evidenceOf takes every attempt of every part. hasGaps tells that some have been deleted.
func evidenceOf(r *pulls.Record, turns []session.Record, hasGaps bool, redact func(string) string) string {
	list := func(values []string) string {
		values = slices.Compact(slices.Sorted(slices.Values(values)))
		for i, value := range values {
			values[i] = describe.Code(describe.Inert(redact(value)))
		}
		return plain.Line(strings.Join(values[:min(len(values), 10)], ", "), 4000)
	}
	var runtimes, plugins []string
	var cost *float64
	confined, isComputed := 0, false
	for _, turn := range turns {
		runtimes = append(runtimes, strings.TrimSpace(turn.Runtime+" "+turn.Model))
		plugins = append(plugins, strings.TrimSpace(turn.Plugin+" "+turn.PluginVersion))
		cost, isComputed, hasGaps = session.AddCosts(cost, turn.CostUSD), isComputed || turn.CostComputed, hasGaps || turn.CostUSD == nil
		if turn.Sandbox {
			confined++
		}
	}
	check := "None was run."
	if len(r.Checks) > 0 {
		check = list(r.Checks) + " passed on this tree."
	}
	sandbox := fmt.Sprintf("For %d of %d turns", confined, len(turns))
	switch confined {
	case 0:
		sandbox = "No"
	case len(turns):
		sandbox = "Yes"
	}
	return describe.TableRow("Made by apx", "") + "|---|---|\n" + describe.TableRow("Check", check) +
		describe.TableRow("Tree", fmt.Sprintf("`%s`, of the commit `%s`", r.Tree, r.Commit)) +
		describe.TableRow("Runtime", list(runtimes)) + describe.TableRow("Plugin", list(plugins)) +
		describe.TableRow("Sandbox", sandbox) + describe.TableRow("Cost", costText(cost, isComputed, hasGaps))
}

func costText(cost *float64, isComputed, hasGaps bool) string {
	if cost == nil {
		return "Not reported"
	}
	text := run.Dollars(*cost)
	if hasGaps {
		text = "At least " + text
	}
	if isComputed {
		text += ", computed from tokens"
	}
	return text
}
