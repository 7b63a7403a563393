package telegram

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/wire"
)

// maxDirect keeps a long reply from flooding a chat.
const maxDirect = 16_000

// Direct is the message for a run's outcome that needs no model.
func Direct(outcome run.Outcome) string {
	r := outcome.Record
	heading := fmt.Sprintf("✅ %s finished · session %s", who(r), r.Name())
	if r.Status != session.Completed {
		heading = fmt.Sprintf("⚠️ %s %s · session %s", who(r), strings.ReplaceAll(string(r.Status), "_", " "), r.Name())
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
	return strings.Join(slices.DeleteFunc(sections, func(s string) bool { return strings.TrimSpace(s) == "" }), "\n\n")
}

func who(r session.Record) string {
	if r.Agent == "" {
		return r.Runtime
	}
	return r.Runtime + " (agent " + r.Agent + ")"
}
