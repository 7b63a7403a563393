// Package conclude gives an attempt that has ended its verdict and its final record. Supervisor and recovery both use it.
package conclude

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/question"
	"github.com/apx-runtimes/apx/host/internal/run/adapter"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/wire"
	"github.com/apx-runtimes/apx/sdk"
)

const (
	maxMessage = 1000
	maxPath    = 4096
	maxDenied  = 100
	// longestReset is past any quota's period, so a later time is a misreading.
	longestReset = 400 * 24 * time.Hour
)

// Concluder concludes one attempt. It changes the record and the journal that it points to.
type Concluder struct {
	Home   home.Home
	Record *session.Record
	// Journal must say how the attempt ended.
	Journal *session.Journal
	Redact  func(string) string
}

func (c Concluder) dir() session.RunDir { return session.Dir(c.Home, c.Record.ID) }

// Unparsed is the result of an attempt whose output the plugin could not read.
func (c Concluder) Unparsed(cause error) sdk.Result {
	failure := adapter.Failure(cause)
	failure.Hint = "the runtime's output is kept in " + home.Abbreviate(c.dir().Stdout()) + "; " + failure.Hint
	return sdk.Result{Failure: failure}
}

// Fill completes the record in memory, from what the plugin read in the output.
func (c Concluder) Fill(result sdk.Result) {
	closedWith, closed := c.dir().Inbox().Closed()
	c.fillReply(c.Redact(result.Reply), c.Redact(closedWith))
	c.fillFacts(result)
	c.fillVerdict(result, closed)
	c.Journal.FinalState = result.State
	c.Record.AddWarnings(c.Journal.Warnings...)
}

func (c Concluder) fillReply(reply, closedWith string) {
	marked := session.ResultOf(reply)
	if len(marked) > session.MaxResult {
		c.warn("the result is over the limit of 64 KiB and was cut; the reply has all of it")
	}
	if len(reply) > sdk.MaxReply {
		c.warn("the reply is over the limit of 16 MiB and was cut; all of it is in " + home.Abbreviate(c.dir().Stdout()))
	}
	c.Record.Result = session.CleanResult(cmp.Or(marked, closedWith, c.Record.Result))
	c.Record.Output = wire.Clip(reply, sdk.MaxReply)
	c.Record.Blocked = session.BlockedOf(reply)
}

func (c Concluder) fillFacts(result sdk.Result) {
	r := c.Record
	r.SessionID = plain.Line(cmp.Or(result.SessionID, r.SessionID), maxMessage)
	r.Model = plain.Line(result.Model, 300)
	r.TranscriptPath = wire.Clip(result.TranscriptPath, maxPath)
	r.InputTokens = Plausible(result.InputTokens)
	r.OutputTokens = Plausible(result.OutputTokens)
	cost := c.Journal.Prices.Of(result)
	r.CostUSD = Plausible(session.RoundCost(cost.USD))
	r.CostComputed = cost.IsComputed && r.CostUSD != nil
	if cost.Remark != "" {
		c.warn(c.line(cost.Remark))
	}
	r.Denied = []string{}
	for _, denied := range result.Denied[:min(len(result.Denied), maxDenied)] {
		r.Denied = append(r.Denied, c.line(denied))
	}
	c.addRefusals()
	c.fillQuestions()
	if c.Journal.ExitCode >= 0 {
		r.ExitCode = new(c.Journal.ExitCode)
	}
}

// fillQuestions also withdraws those that a supervisor has left open.
func (c Concluder) fillQuestions() {
	if !c.Journal.Asks {
		return
	}
	folder := question.In(c.dir())
	folder.WithdrawOpen()
	c.Record.SetQuestions(folder.All())
}

// addRefusals adds what the sandbox has stopped so far.
func (c Concluder) addRefusals() {
	r := c.Record
	if !r.Sandbox {
		return
	}
	for _, refusal := range c.dir().Refusals() {
		if line := c.line(refusal); len(r.Denied) < 2*maxDenied && !slices.Contains(r.Denied, line) {
			r.Denied = append(r.Denied, line)
		}
	}
}

func (c Concluder) fillVerdict(result sdk.Result, closed bool) {
	status, failure := evidence{
		end:            c.Journal.End,
		unstarted:      c.Journal.Phase.IsBeforeCLI(),
		exitCode:       c.Journal.ExitCode,
		timeout:        c.Journal.Timeout,
		seen:           (*sdk.Failure)(c.Journal.Failure),
		read:           result.Failure,
		ignoreExitCode: result.IgnoreExitCode,
		stderr:         c.dir().StderrTail(c.Redact),
		folder:         home.Abbreviate(string(c.dir())),
	}.verdict()
	r := c.Record
	if c.Journal.HasSchema && (status == session.Completed || failure.Kind == sdk.KindSchema) {
		// The CLI's own check is passed over: it may have refused a good answer for coming as text.
		status = session.Completed
		failure = sdk.Failure{}
		if misfit := c.fillStructured(); misfit != nil {
			status = session.Failed
			failure = *misfit
		}
	}
	closeCounts := !c.Journal.HasSchema && !c.Journal.Objected && !c.Journal.Phase.IsBeforeCLI()
	if status != session.Completed && closeCounts && (closed || r.Status == session.Completed) {
		c.warn("the session had been closed, so it counts as completed, but: " + c.line(failure.Message))
		status = session.Completed
		failure = sdk.Failure{}
	}
	r.Status = status
	r.WaitingFor = ""
	r.Completed = new(session.Now())
	r.ErrorKind = failure.Kind
	r.Error = c.line(failure.Message)
	r.ResetsAt = PlausibleReset(failure.ResetsAt, r.Started)
	if status != session.Completed {
		r.Blocked = ""
	}
	if status != session.Completed && r.CostUSD != nil && *r.CostUSD == 0 && !r.CostComputed {
		r.CostUSD = nil // A CLI that is cut off says 0 for a cost that it has not yet counted.
	}
	r.Outcome = r.OwnOutcome()
	c.Journal.Hint = cmp.Or(c.line(failure.Hint), NextStep(c.Home, *r))
}

func (c Concluder) line(text string) string { return plain.Line(c.Redact(text), maxMessage) }

func (c Concluder) warn(warning string) { c.Journal.Warnings = append(c.Journal.Warnings, warning) }

// Plausible drops a number that cannot be true, and that JSON could not hold.
func Plausible[N int64 | float64](number *N) *N {
	if number != nil && *number >= 0 && *number < math.MaxInt64/1024 {
		return number
	}
	return nil
}

// PlausibleReset is the same for the time at which a quota comes back.
func PlausibleReset(reset, runStarted time.Time) *time.Time {
	if reset.After(runStarted.Add(-time.Minute)) && reset.Before(runStarted.Add(longestReset)) {
		return &reset
	}
	return nil
}

// SaveProvisional saves the record, but leaves the attempt for a later recovery to conclude again.
func (c Concluder) SaveProvisional() error {
	// The journal goes first, for a reader that sees the record at once. Without it, that reader only lacks the hint.
	_ = c.dir().SaveJournal(*c.Journal)
	return c.Record.Save()
}

// SaveFinal saves the record for good. After an error, the journal in memory warns of that, and a recovery tries again.
func (c Concluder) SaveFinal() error {
	*c.Record = c.Record.ForJSON()
	c.keepState()
	files.Unreserve(c.dir().Stdout())
	_ = os.Remove(c.dir().Prompt()) // the record has it, with secrets blanked
	if err := adapter.RemoveTransient(c.dir()); err != nil {
		c.warn(fmt.Sprintf("a file with an MCP server's secrets is left: %v; delete it", err))
		c.Record.AddWarnings(c.Journal.Warnings...)
	}
	if err := c.SaveProvisional(); err != nil {
		c.warn(fmt.Sprintf("the record could not be saved: %v; once it can, any `apx session` command completes it", err))
		return err
	}
	c.Journal.Finished = true
	_ = c.dir().SaveJournal(*c.Journal) // without it, a recovery may conclude the attempt again, to the same end
	return nil
}

// keepState lets the plugin's state outlive the pruning of the follow-up that left it.
func (c Concluder) keepState() {
	if c.Journal.Thread == c.Record.ID { // the first of its native session
		return
	}
	thread := session.ThreadOf(c.Home, c.Journal.Thread)
	if latest, err := thread.Latest(); err == nil && latest == c.Record.ID {
		thread.SetState(c.Journal.LatestState())
	}
}
