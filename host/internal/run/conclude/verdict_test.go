package conclude

import (
	"testing"
	"time"

	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

func TestVerdict(t *testing.T) {
	const (
		printed = "all that it printed is in DIR"
		later   = "wait for the limit to reset, or use another --runtime"
		logIn   = "log in to that CLI or set its API key, then run this again"
	)
	failure := func(kind sdk.FailureKind, message, hint string) *sdk.Failure {
		return &sdk.Failure{Kind: kind, Message: message, Hint: hint}
	}
	unfinished := failure(sdk.KindRuntime, "", "")
	limited := failure(sdk.KindRateLimit, "429", "")
	resetting := &sdk.Failure{Kind: sdk.KindRateLimit, Message: "429", Hint: later, ResetsAt: time.Unix(2e9, 0)}
	for _, c := range []struct {
		name     string
		evidence evidence
		status   session.Status
		want     *sdk.Failure
	}{
		{"a clean exit", evidence{end: sdk.EndExit, stderr: "noise"}, session.Completed, nil},
		{"stopped after done", evidence{end: sdk.EndDone, exitCode: -1}, session.Completed, nil},
		{"finished output that nobody saw end", evidence{end: sdk.EndLost, exitCode: -1}, session.Completed, nil},
		{"an exit status that the plugin knows to be wrong", evidence{end: sdk.EndExit, exitCode: 1, ignoreExitCode: true}, session.Completed, nil},

		{"a failure counts even then", evidence{end: sdk.EndExit, exitCode: 1, ignoreExitCode: true, read: limited}, session.Failed, failure(sdk.KindRateLimit, "429", later)},
		{"only the plugin knows when a quota resets", evidence{end: sdk.EndDone, seen: limited, read: resetting}, session.Failed, resetting},
		{"an exit status that the plugin missed", evidence{end: sdk.EndExit, exitCode: 3}, session.Failed, failure(sdk.KindRuntime, "exit status 3", printed)},
		{"only the end of stderr is quoted", evidence{end: sdk.EndExit, exitCode: 1, stderr: "a\nb\nc\nd\n"}, session.Failed, failure(sdk.KindRuntime, "exit status 1: b c d", printed)},
		{"exit 0 with no reply", evidence{end: sdk.EndExit, read: unfinished}, session.Failed, failure(sdk.KindRuntime, "it ended without a reply", printed)},
		{"exit 0 with a failure", evidence{end: sdk.EndExit, read: limited}, session.Failed, failure(sdk.KindRateLimit, "429", later)},
		{"a kind that apx does not know", evidence{end: sdk.EndExit, read: failure("novel", "x", "y")}, session.Failed, failure(sdk.KindRuntime, "x", "y")},
		{"a service that is down", evidence{end: sdk.EndExit, read: &sdk.Failure{Kind: sdk.KindUnavailable, Message: "503"}}, session.Failed, failure(sdk.KindUnavailable, "503", "check the network and try again, or use another --runtime")},
		{"the plugin's own hint", evidence{end: sdk.EndExit, read: &sdk.Failure{Kind: sdk.KindRateLimit, Message: "429", Hint: "buy credits"}}, session.Failed, failure(sdk.KindRateLimit, "429", "buy credits")},
		{"what was seen comes first", evidence{end: sdk.EndDone, exitCode: -1, seen: limited, read: unfinished}, session.Failed, failure(sdk.KindRateLimit, "429", later)},
		{"a limit on output beats a good reply", evidence{end: sdk.EndLimit, seen: failure(sdk.KindRuntime, "too much", "less")}, session.Failed, failure(sdk.KindRuntime, "too much", "less")},
		{"the plugin knows how to log in", evidence{end: sdk.EndDone, seen: failure(sdk.KindAuth, "401", ""), read: failure(sdk.KindAuth, "bad key", "x login")}, session.Failed, failure(sdk.KindAuth, "bad key", "x login")},
		{"a login failure that only the supervisor saw", evidence{end: sdk.EndDone, seen: failure(sdk.KindAuth, "401", ""), read: unfinished}, session.Failed, failure(sdk.KindAuth, "401", logIn)},

		{"a timeout", evidence{end: sdk.EndTimeout, timeout: time.Minute, read: unfinished}, session.TimedOut, failure("", "it did not finish in 1m0s", "give it longer with --timeout")},
		{
			"a timeout that more time would not mend", evidence{end: sdk.EndTimeout, timeout: time.Second, read: &sdk.Failure{Kind: sdk.KindInvalidRequest, Message: "no agent", Hint: "name one"}},
			session.TimedOut, failure("", "it did not finish in 1s: no agent", "name one"),
		},
		{"a timeout while retrying", evidence{end: sdk.EndTimeout, timeout: time.Second, seen: limited}, session.TimedOut, failure("", "it did not finish in 1s, and was still retrying (rate_limit): 429", later)},
		{"a cancel, whatever else was wrong", evidence{end: sdk.EndCancel, seen: limited, read: unfinished}, session.Cancelled, failure("", "it was cancelled", "")},

		{"unfinished output that nobody saw end", evidence{end: sdk.EndLost, read: unfinished}, session.Interrupted, failure("", "its supervisor died before it had finished", "what it printed is in DIR")},
		{"output that no plugin has read", evidence{end: sdk.EndLost, read: failure(sdk.KindPlugin, "no plugin", "")}, session.Interrupted, failure(sdk.KindPlugin, "its supervisor died, and no plugin", "what it printed is in DIR")},
		{"a CLI that was known to be missing", evidence{end: sdk.EndLost, seen: failure(sdk.KindNotInstalled, "missing", "install"), read: unfinished}, session.Failed, failure(sdk.KindNotInstalled, "missing", "install")},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.evidence.folder = "DIR"
			var want sdk.Failure
			if c.want != nil {
				want = *c.want
			}
			status, got := c.evidence.verdict()
			if status != c.status || got != want {
				t.Errorf("got %s %+v, want %s %+v", status, got, c.status, want)
			}
		})
	}
}
