package run

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/internal/wire"
	"github.com/apx-runtimes/apx/sdk"
)

const (
	maxMessage = 1000
	maxDenied  = 100
)

func pluginFailure(err error) *sdk.Failure {
	return &sdk.Failure{Kind: sdk.KindPlugin, Message: err.Error(), Hint: "--log-level debug shows the plugin's own log"}
}

// parse asks the plugin what the output means. Nothing calls that off: a cancelled run gets its record too.
func (a *attempt) parse() (result sdk.Result) {
	ctx := context.Background()
	outcome := sdk.Outcome{ExitCode: a.journal.ExitCode, End: a.journal.End, StdoutFile: a.dir.Stdout(), StderrFile: a.dir.Stderr()}
	err := a.runtime.Call(ctx, func(c *pluginclient.Client) (err error) {
		result, err = c.ParseResult(ctx, a.setting, outcome)
		return err
	})
	if err != nil {
		return a.unparsed(err)
	}
	return result
}

func (a *attempt) unparsed(cause error) sdk.Result {
	failure := pluginFailure(cause)
	failure.Hint = "the runtime's output is kept in " + home.Abbreviate(a.dir.Stdout()) + "; " + failure.Hint
	return sdk.Result{Failure: failure}
}

// saveFinal writes the final record. An error means that it could not, and the outcome then warns of that.
func (a *attempt) saveFinal() (Outcome, error) {
	if thread := session.ThreadOf(a.scratch, a.journal.Thread); a.record.Relation == session.FollowUp && thread.Latest() == a.record.ID {
		thread.SetState(a.journal.LatestState())
	}
	a.note() // for a reader that sees the record at once
	files.Unreserve(a.dir.Stdout())
	_ = os.Remove(a.dir.Prompt()) // the record has it, with secrets blanked
	err := a.record.Save()
	if err != nil {
		a.journal.Warnings = append(a.journal.Warnings, fmt.Sprintf("the record could not be saved: %v; once it can, any `apx session` command completes it", err))
	} else {
		a.journal.Finished = true
		a.note()
	}
	return Outcome{Record: a.record, Hint: a.journal.Hint, Warnings: a.journal.Warnings}, err
}

// fillRecord completes the record in memory, and ends the plugin, which has nothing more to do.
func (a *attempt) fillRecord(result sdk.Result) {
	if a.runtime != nil {
		a.runtime.Close()
	}
	a.journal.FinalState = result.State
	r := &a.record
	reply := a.redact(result.Reply)
	closedWith, closed := readClose(a.dir.Inbox())
	marked := session.ResultOf(reply)
	r.Result = cleanResult(cmp.Or(marked, a.redact(closedWith), r.Result))
	a.journal.Warnings, a.journal.Hint = a.carried, ""
	if len(marked) > session.MaxResult {
		a.journal.Warnings = append(a.journal.Warnings, "the result is over the limit of 64 KiB and was cut; the reply has all of it")
	}
	if r.Output = wire.Clip(reply, sdk.MaxReply); len(reply) > sdk.MaxReply {
		a.journal.Warnings = append(a.journal.Warnings, "the reply is over the limit of 16 MiB and was cut; all of it is in "+home.Abbreviate(a.dir.Stdout()))
	}
	r.SessionID, r.TranscriptPath = plain.Line(cmp.Or(result.SessionID, r.SessionID), maxMessage), wire.Clip(result.TranscriptPath, 4096)
	r.InputTokens, r.OutputTokens, r.CostUSD = known(result.InputTokens), known(result.OutputTokens), known(session.RoundCost(result.CostUSD))
	r.Denied = []string{}
	for _, denied := range result.Denied[:min(len(result.Denied), maxDenied)] {
		r.Denied = append(r.Denied, plain.Line(a.redact(denied), maxMessage))
	}
	if a.journal.ExitCode >= 0 {
		r.ExitCode = &a.journal.ExitCode
	}
	status, failure := a.verdict(result.Failure)
	if closed || r.Status == session.Completed {
		if status != session.Completed {
			a.journal.Warnings = append(a.journal.Warnings, "the session had been closed, so it counts as completed, but: "+plain.Line(a.redact(failure.Message), maxMessage))
		}
		status, failure = session.Completed, sdk.Failure{}
	}
	r.Status, r.Completed = status, new(session.Now())
	r.ErrorKind, r.Error = failure.Kind, plain.Line(a.redact(failure.Message), maxMessage)
	a.journal.Hint = plain.Line(a.redact(failure.Hint), maxMessage)
}

func cleanResult(result string) string {
	return wire.Clip(strings.TrimSpace(strings.ReplaceAll(plain.Text(result), "\n", " ")), session.MaxResult)
}

// known drops a number that cannot be true, and that JSON could not hold.
func known[N int64 | float64](number *N) *N {
	if number != nil && *number >= 0 && *number < math.MaxInt64/1024 {
		return number
	}
	return nil
}

// verdict weighs what the supervisor saw against what the plugin read.
func (a *attempt) verdict(read *sdk.Failure) (session.Status, sdk.Failure) {
	seen := a.journal.Failure
	switch a.journal.End {
	case sdk.EndTimeout:
		late := sdk.Failure{Message: fmt.Sprintf("it did not finish in %s", a.journal.Timeout), Hint: "give it longer with --timeout"}
		if seen != nil {
			late.Message += fmt.Sprintf(", and was still retrying (%s): %s", seen.Kind, seen.Message)
			late.Hint = a.usualHint(seen.Kind)
		}
		return session.TimedOut, late
	case sdk.EndCancel:
		return session.Cancelled, sdk.Failure{Message: "it was cancelled"}
	case sdk.EndLost:
		if seen == nil && read != nil {
			lost := sdk.Failure{Message: "its supervisor died before it had finished", Hint: "what it printed is in " + home.Abbreviate(string(a.dir))}
			if read.Kind == sdk.KindPlugin {
				lost.Kind, lost.Message = sdk.KindPlugin, "its supervisor died, and "+read.Message
			}
			return session.Interrupted, lost
		}
	}
	failure := cmp.Or(seen, read)
	if seen != nil && read != nil && seen.Kind == sdk.KindAuth && read.Kind == sdk.KindAuth {
		failure = read // which knows how to log in
	}
	if failure == nil && a.journal.ExitCode <= 0 {
		return session.Completed, sdk.Failure{}
	}
	explained := *cmp.Or(failure, &sdk.Failure{})
	if !slices.Contains(pluginclient.FailureKinds, explained.Kind) {
		explained.Kind = sdk.KindRuntime
	}
	if strings.TrimSpace(explained.Message) == "" {
		explained.Message = a.lastWords()
	}
	explained.Hint = cmp.Or(explained.Hint, a.usualHint(explained.Kind))
	return session.Failed, explained
}

func (a *attempt) usualHint(kind sdk.FailureKind) string {
	switch kind {
	case sdk.KindAuth:
		return "log in to that CLI or set its API key, then run this again"
	case sdk.KindRateLimit, sdk.KindUnavailable:
		return "try again later, or on another runtime"
	}
	return "all that it printed is in " + home.Abbreviate(string(a.dir))
}

// lastWords describes a failure by the exit status and the end of stderr.
func (a *attempt) lastWords() string {
	message := "it ended without a reply"
	if a.journal.ExitCode > 0 {
		message = fmt.Sprintf("exit status %d", a.journal.ExitCode)
	}
	lines := strings.Split(strings.TrimSpace(stderrTail(a.dir, a.redact)), "\n")
	return strings.TrimSuffix(message+": "+strings.Join(lines[max(0, len(lines)-3):], " "), ": ")
}

// StderrTail returns the last 4 KiB that a run's CLI wrote to stderr.
func (l Launcher) StderrTail(r session.Record) string {
	return stderrTail(session.Dir(l.Home, r.ID), l.Redactor())
}

func stderrTail(dir session.RunDir, redact func(string) string) string {
	stderr, err := os.Open(dir.Stderr())
	if err != nil {
		return ""
	}
	defer stderr.Close()
	end := make([]byte, 4096)
	n, _ := stderr.ReadAt(end, max(0, sizeOf(stderr.Name())-int64(len(end))))
	return plain.Text(redact(wire.Text(string(end[:n]))))
}
