// Package report collects what a plugin learns from a run's output, in bounded memory.
package report

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/apx-runtimes/apx/sdk"
)

const (
	maxReply   = sdk.MaxReply + 1024 // just over what apx keeps, so that it can tell that a reply was cut
	maxMessage = 2000
	maxDenied  = 100
	maxPending = 256
)

// Report collects a run's result as its output is read. The zero value is ready to use.
// A method that returns events returns those that Watch should pass on.
type Report struct {
	// Finished tells that the output, if it ends here, shows a run that went well.
	Finished bool

	result         sdk.Result
	reply          strings.Builder
	pending        map[string]sdk.ToolCall
	lastRetry      *sdk.Failure
	errorLine      string
	lastStderr     string
	resetsAt       time.Time
	pendingSession string
}

// SetSession notes the CLI's id for the session. The first one counts.
func (r *Report) SetSession(id string) []sdk.Event {
	if id == "" || r.result.SessionID != "" {
		return nil
	}
	r.result.SessionID = id
	return []sdk.Event{{Type: sdk.EventSession, SessionID: id}}
}

// SetModel notes the model that the CLI names. The last one counts.
func (r *Report) SetModel(name string) { r.result.Model = cmp.Or(clip(name), r.result.Model) }

// Reply returns the reply so far.
func (r *Report) Reply() string { return r.reply.String() }

// SetReply replaces the reply.
func (r *Report) SetReply(text string) {
	r.reply.Reset()
	r.AddReply(text)
}

// AddReply adds a fragment to the reply.
func (r *Report) AddReply(text string) {
	r.reply.WriteString(text[:min(len(text), maxReply-r.reply.Len())])
}

// AddParagraph adds a whole message to the reply.
func (r *Report) AddParagraph(text string) {
	if text != "" && r.reply.Len() > 0 {
		r.AddReply("\n\n")
	}
	r.AddReply(text)
}

// AddTokens adds the tokens of one request, or of several, to the run's.
func (r *Report) AddTokens(input, output int64) {
	add(&r.result.InputTokens, input)
	add(&r.result.OutputTokens, output)
}

// AddCost adds dollars to the run's cost.
func (r *Report) AddCost(usd float64) { add(&r.result.CostUSD, usd) }

// CostEvent returns the event for the dollars counted so far, if any were.
func (r *Report) CostEvent() []sdk.Event {
	if r.result.CostUSD == nil {
		return nil
	}
	return []sdk.Event{{Type: sdk.EventCost, CostUSD: *r.result.CostUSD}}
}

func add[T int64 | float64](sum **T, amount T) {
	if *sum == nil {
		*sum = new(T)
	}
	**sum += amount
}

// Increase returns a run's share of a session's running total. A total that went down was started afresh.
func Increase[T int64 | float64](before, total T) T {
	if total < before {
		return total
	}
	return total - before
}

// Deny notes an action that the permission level stopped.
func (r *Report) Deny(call sdk.ToolCall) {
	if line := clip(call.String()); len(r.result.Denied) < maxDenied && !slices.Contains(r.result.Denied, line) {
		r.result.Denied = append(r.result.Denied, line)
	}
}

// StartCall remembers a call for a CLI that reports a refusal by the call's id alone.
func (r *Report) StartCall(id string, call sdk.ToolCall) {
	if r.pending == nil {
		r.pending = map[string]sdk.ToolCall{}
	}
	if len(r.pending) < maxPending {
		r.pending[id] = call
	}
}

// EndCall returns the call that [Report.StartCall] remembered, and forgets it. A refused call is noted as denied.
func (r *Report) EndCall(id string, refused bool) sdk.ToolCall {
	call, known := r.pending[id]
	if known && refused {
		r.Deny(call)
	}
	delete(r.pending, id)
	return call
}

// Retry notes a failed request that the CLI will send again. It explains a run that ends with no verdict.
func (r *Report) Retry(kind sdk.FailureKind, message string) []sdk.Event {
	if kind == sdk.KindRuntime { // a CLI retries only what it expects to pass
		kind = sdk.KindUnavailable
	}
	r.lastRetry = &sdk.Failure{Kind: kind, Message: clip(message)}
	return []sdk.Event{{Type: sdk.EventRetry, Kind: kind, Text: r.lastRetry.Message}}
}

// ClearErrors forgets earlier errors, because the model has answered since.
func (r *Report) ClearErrors() {
	r.lastRetry = nil
	r.result.Failure = nil
}

// SetResetTime notes when a quota comes back. It counts if the run ends on a rate limit.
func (r *Report) SetResetTime(t time.Time) { r.resetsAt = t }

// LastOutputTime is when a run last printed anything. A plugin has no clock, so a wait that a CLI names is counted from this.
func LastOutputTime(o sdk.Outcome) time.Time {
	var last time.Time
	for _, path := range []string{o.StdoutFile, o.StderrFile} {
		info, err := os.Stat(path)
		if err == nil && info.Size() > 0 && info.ModTime().After(last) {
			last = info.ModTime()
		}
	}
	return last
}

// Fail notes the CLI's own verdict.
func (r *Report) Fail(kind sdk.FailureKind, message string) {
	r.result.Failure = &sdk.Failure{Kind: kind, Message: clip(message)}
}

var ansi = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x1b\[[0-9;]*[A-Za-z]`) })

// missingInterpreter is what env or a package manager's shell wrapper says when the program behind a CLI is missing.
var missingInterpreter = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(node|bun|python[\d.]*)['’"]?: (No such file or directory|(command )?not found|bad interpreter.*)$`)
})

// AddStderr notes a line that may explain a CLI that failed to start, and returns it as plain text.
func (r *Report) AddStderr(line sdk.Line) string {
	text := string(line.Text[:min(len(line.Text), maxMessage)])
	if strings.Contains(text, "\x1b") {
		text = ansi().ReplaceAllString(text, "")
	}
	text = strings.TrimSpace(text)
	if r.errorLine == "" && (strings.HasPrefix(text, "Error:") || strings.HasPrefix(text, "error:")) {
		r.errorLine = text
	}
	r.lastStderr = cmp.Or(text, r.lastStderr)
	return text
}

// Result returns the run's result, which is a failure unless Finished is set. login is the hint for missing or rejected credentials.
func (r *Report) Result(end sdk.End, login string) sdk.Result {
	result := r.result
	result.Reply = r.Reply()
	if result.Failure == nil && !r.Finished {
		result.Failure = r.unfinished(end)
	}
	if failure := result.Failure; failure != nil {
		switch failure.Kind {
		case sdk.KindAuth:
			failure.Hint = login
		case sdk.KindRateLimit:
			failure.ResetsAt = r.resetsAt
		case sdk.KindNotInstalled:
			failure.Hint = "install what it needs, or put that on PATH"
		}
	}
	return result
}

func (r *Report) unfinished(end sdk.End) *sdk.Failure {
	switch {
	case r.lastRetry != nil:
		return r.lastRetry
	case end != sdk.EndExit: // it was stopped, so stderr is not the reason
		return &sdk.Failure{Kind: sdk.KindRuntime}
	case r.result.SessionID == "" && missingInterpreter().MatchString(r.lastStderr):
		return &sdk.Failure{Kind: sdk.KindNotInstalled, Message: r.lastStderr}
	}
	return &sdk.Failure{Kind: sdk.Classify(0, cmp.Or(r.errorLine, r.lastStderr)), Message: r.errorLine}
}

// clip copies, so that the start of a huge line does not keep the rest alive.
func clip(text string) string { return strings.Clone(text[:min(len(text), maxMessage)]) }
