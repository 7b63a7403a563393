package telegram

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/superagent"
	"github.com/apx-runtimes/apx/internal/wire"
)

// maxDirect keeps a long reply from flooding a chat.
const maxDirect = 16_000

// Direct is the message for a run's outcome that needs no model.
func Direct(chain run.Chain) string {
	r := chain.Record
	r.AddWarnings(chain.Warnings...)
	heading := fmt.Sprintf("✅ %s finished %s%s", who(r), sessionMark, r.Name())
	if !r.Succeeded() || r.Outcome == session.Unchanged {
		heading = fmt.Sprintf("⚠️ %s %s %s%s", who(r), strings.ReplaceAll(r.Standing(), "_", " "), sessionMark, r.Name())
	}
	sections := []string{heading, strings.Join(chain.Switches(), "\n"), r.Error, chain.Hint, verdictOf(r)}
	if r.ResetsAt != nil {
		sections = append(sections, "The quota resets at "+r.ResetsAt.Local().Format("2006-01-02 15:04 MST")+".")
	}
	if len(r.Output) > maxDirect || session.ResultOf(r.Output) == "" {
		sections = append(sections, wire.Clip(r.Result, maxDirect))
	}
	sections = append(sections, wire.Clip(r.Output, maxDirect))
	if len(r.Output) > maxDirect {
		sections = append(sections, "The rest is in `apx session get "+r.Name()+"`.")
	}
	if r.Worktree != "" {
		sections = append(sections, "It ran in a worktree; `apx session apply "+r.ID+"` brings its change into your files.")
	}
	if len(r.Denied) > 0 {
		by := "The permission " + string(r.Permission)
		if r.Sandbox {
			by += " or the sandbox"
		}
		sections = append(sections, fmt.Sprintf("%s denied %d of its actions.", by, len(r.Denied)))
	}
	return strings.Join(slices.DeleteFunc(sections, func(s string) bool { return strings.TrimSpace(s) == "" }), "\n\n") + warningLines(r.Warnings)
}

// caveatOf says why a run that has completed is not simply a success, or is "".
func caveatOf(r session.Record) string {
	if r.Outcome == session.Unchanged {
		return "The check passed, but the run changed nothing."
	}
	reason := unmarked(run.Reason(r))
	if reason == "" || r.Status != session.Completed {
		return ""
	}
	return strings.ToUpper(reason[:1]) + strings.TrimSuffix(reason[1:], ".") + "."
}

// verdictOf is "" for a run that has nothing to add to its status.
func verdictOf(r session.Record) string {
	if r.Outcome == session.Passed {
		return "The check passed."
	}
	const linesShown = 15
	lines := slices.Collect(strings.Lines(strings.TrimSpace(r.CheckOutput)))
	if len(lines) == 0 || !r.FailedCheck() {
		return caveatOf(r)
	}
	return cmp.Or(caveatOf(r), "The check failed.") + " The end of its output:\n" + unmarked(strings.Join(lines[max(0, len(lines)-linesShown):], ""))
}

// warningLines is to go at the end of a message.
func warningLines(warnings []string) string {
	var lines strings.Builder
	for _, warning := range warnings {
		lines.WriteString("\n\nWarning: " + warning)
	}
	return lines.String()
}

// announcement answers an order that has started a run with no model.
func announcement(started superagent.Started) string {
	if !started.Later {
		return Direct(started.Chain)
	}
	r := started.Record
	if r.WaitingFor != "" {
		return fmt.Sprintf("Queued %s as session %s, with the permission %s. It starts when its turn comes, and the result will come here.", r.Runtime, r.ID, r.Permission)
	}
	return fmt.Sprintf("Started %s as session %s, with the permission %s. The result will come here.", r.Runtime, r.ID, r.Permission)
}

func who(r session.Record) string {
	if r.Agent == "" {
		return r.Runtime
	}
	return r.Runtime + " (agent " + r.Agent + ")"
}
