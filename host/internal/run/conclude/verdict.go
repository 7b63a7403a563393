package conclude

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/sdk"
)

// evidence is all that a verdict rests on.
type evidence struct {
	end sdk.End
	// unstarted tells that the attempt was still waiting, or being set up.
	unstarted bool
	// exitCode is -1 if the CLI did not end by itself.
	exitCode int
	// ignoreExitCode is the plugin's word that the exit status means nothing.
	ignoreExitCode bool
	timeout        time.Duration
	// seen is the failure that the supervisor saw, and read the one that the plugin found in the output.
	seen, read *sdk.Failure
	// stderr is the end of what the CLI wrote there, and folder is where all of its output is.
	stderr, folder string
}

// verdict weighs what the supervisor saw against what the plugin read.
func (e evidence) verdict() (session.Status, sdk.Failure) {
	switch {
	case e.end == sdk.EndTimeout:
		return session.TimedOut, e.late()
	case e.end == sdk.EndCancel:
		return session.Cancelled, sdk.Failure{Message: "it was cancelled"}
	case e.end == sdk.EndLost && e.seen == nil && e.unstarted:
		return session.Interrupted, sdk.Failure{Message: "its supervisor died before its CLI had started", Hint: "go on with `apx session retry`"}
	case e.end == sdk.EndLost && e.seen == nil && e.read != nil:
		return session.Interrupted, e.lost()
	case e.seen == nil && e.read == nil && (e.exitCode <= 0 || e.ignoreExitCode):
		return session.Completed, sdk.Failure{}
	}
	return session.Failed, e.failure()
}

func (e evidence) late() sdk.Failure {
	message := fmt.Sprintf("it did not finish in %s", e.timeout)
	if e.seen == nil && e.read != nil && e.read.Kind == sdk.KindInvalidRequest && e.read.Hint != "" { // more time would not help
		return sdk.Failure{Message: message + ": " + e.read.Message, Hint: e.read.Hint}
	}
	if e.seen == nil {
		return sdk.Failure{Message: message, Hint: "give it longer with --timeout"}
	}
	if e.seen.Kind == sdk.KindPlugin {
		return sdk.Failure{Kind: sdk.KindPlugin, Message: message + ": " + e.seen.Message, Hint: e.seen.Hint}
	}
	retrying := e.failure()
	return sdk.Failure{
		Message:  fmt.Sprintf("%s, and was still retrying (%s): %s", message, e.seen.Kind, e.seen.Message),
		Hint:     e.usualHint(e.seen.Kind),
		ResetsAt: retrying.ResetsAt,
	}
}

func (e evidence) lost() sdk.Failure {
	hint := "what it printed is in " + e.folder
	if e.read.Kind == sdk.KindPlugin {
		return sdk.Failure{Kind: sdk.KindPlugin, Message: "its supervisor died, and " + e.read.Message, Hint: hint}
	}
	return sdk.Failure{Message: "its supervisor died before it had finished", Hint: hint}
}

// failure always has a known kind, a message and a hint.
func (e evidence) failure() sdk.Failure {
	failure := *cmp.Or(e.seen, e.read, &sdk.Failure{})
	if failure.Kind == sdk.KindAuth && e.read != nil && e.read.Kind == sdk.KindAuth {
		failure = *e.read // which knows how to log in
	}
	if e.read != nil && e.read.Kind == failure.Kind {
		failure.ResetsAt = e.read.ResetsAt // which no event carries
	}
	isSetup := e.seen != nil && e.seen.Kind == session.KindSetup
	if !isSetup && !slices.Contains(pluginclient.FailureKinds, failure.Kind) {
		failure.Kind = sdk.KindRuntime
	}
	if strings.TrimSpace(failure.Message) == "" {
		failure.Message = e.lastWords()
	}
	if failure.Hint == "" {
		failure.Hint = e.usualHint(failure.Kind)
	}
	return failure
}

func (e evidence) usualHint(kind sdk.FailureKind) string {
	switch kind {
	case sdk.KindAuth:
		return "log in to that CLI or set its API key, then run this again"
	case sdk.KindRateLimit:
		return "wait for the limit to reset, or use another --runtime"
	case sdk.KindUnavailable:
		return "check the network and try again, or use another --runtime"
	case sdk.KindBudget:
		return "go on with `apx session send`, or raise --max-turns or --max-cost"
	}
	return "all that it printed is in " + e.folder
}

// lastWords describes a failure by the exit status and the end of stderr.
func (e evidence) lastWords() string {
	const linesShown = 3
	message := "it ended without a reply"
	if e.exitCode > 0 {
		message = fmt.Sprintf("exit status %d", e.exitCode)
	}
	lines := strings.Split(strings.TrimSpace(e.stderr), "\n")
	last := strings.Join(lines[max(0, len(lines)-linesShown):], " ")
	if last == "" {
		return message
	}
	return message + ": " + last
}
