package codex

import (
	"bytes"
	"cmp"
	"regexp"
	"sync"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/report"
)

// Codex's events do not show where one answer of the model ends, and leave out some calls altogether. Its log does show it.

const (
	logVariable = "RUST_LOG"
	defaultLog  = "error,opentelemetry_sdk=off,opentelemetry_otlp=off"
	turnLog     = "codex_core::session::turn=trace,codex_core::session::handlers=debug"
)

// addLog has codex print more of its log, which the model's commands are not to inherit.
func addLog(command *sdk.Command, c sdk.Context, filter string) {
	if command.SetEnv[logVariable] == "" {
		setForCommands(command, logVariable, c.Env[logVariable])
	}
	setEnv(command, logVariable, cmp.Or(command.SetEnv[logVariable], c.Env[logVariable], defaultLog)+","+filter)
}

// In the log a "turn" is all the work on one prompt. A sub-agent's has an id of its own.
var (
	logLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\S+ +(TRACE|DEBUG|INFO|WARN) .*codex_core::session::`)
	})
	promptTaken = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(` submission_id=([\w-]{1,64}) operation="turn_input"`)
	})
	answerLogged = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`: post sampling token usage turn_id=([\w-]{1,64}) `) })
)

type turnCounter struct {
	// ownTurn is the id of the work on this run's prompt.
	ownTurn string
}

// line reads a line of standard error, and tells whether it is one of turnLog.
func (t *turnCounter) line(text []byte) (events []sdk.Event, logged bool) {
	if !logLine().Match(text) {
		return nil, false
	}
	if match := promptTaken().FindSubmatch(text); match != nil {
		t.ownTurn = cmp.Or(t.ownTurn, string(match[1]))
	}
	match := answerLogged().FindSubmatch(text)
	if match == nil {
		return nil, true
	}
	t.ownTurn = cmp.Or(t.ownTurn, string(match[1]))
	if string(match[1]) == t.ownTurn && bytes.Contains(text, []byte(" needs_follow_up=true")) {
		return report.Turn(), true
	}
	return nil, true
}
