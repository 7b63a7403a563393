package telegram

import (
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
func Direct(outcome run.Outcome) string {
	r := outcome.Record
	r.AddWarnings(outcome.Warnings...)
	heading := fmt.Sprintf("✅ %s finished %s%s", who(r), sessionMark, r.Name())
	if r.Status != session.Completed {
		heading = fmt.Sprintf("⚠️ %s %s %s%s", who(r), strings.ReplaceAll(string(r.Status), "_", " "), sessionMark, r.Name())
	}
	sections := []string{heading, strings.Join(outcome.Switches(), "\n"), r.Error, outcome.Hint}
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
	if len(r.Denied) > 0 {
		sections = append(sections, fmt.Sprintf("The permission %s denied %d of its actions.", r.Permission, len(r.Denied)))
	}
	return strings.Join(slices.DeleteFunc(sections, func(s string) bool { return strings.TrimSpace(s) == "" }), "\n\n") + warningLines(r.Warnings)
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
		return Direct(started.Outcome)
	}
	r := started.Record
	return fmt.Sprintf("Started %s as session %s, with the permission %s. The result will come here.", r.Runtime, r.ID, r.Permission)
}

func who(r session.Record) string {
	if r.Agent == "" {
		return r.Runtime
	}
	return r.Runtime + " (agent " + r.Agent + ")"
}
