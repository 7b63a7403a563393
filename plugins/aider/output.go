package aider

import (
	"context"
	"math"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/report"
	"github.com/apx-runtimes/apx/sdk/settings"
)

const (
	loginHint    = "set the API key of aider's model, such as ANTHROPIC_API_KEY or OPENAI_API_KEY"
	maxErrorText = 4096
)

func (Runtime) Watch(_ context.Context, c sdk.Context) func(sdk.Line) []sdk.Event {
	return (&reader{sessionID: string(c.State)}).line
}

// ParseResult takes the reply from aider's log of its exchanges: stdout mixes it with notices, and errors exit 0.
func (Runtime) ParseResult(ctx context.Context, c sdk.Context, o sdk.Outcome) (sdk.Result, error) {
	r := reader{sessionID: string(c.State)}
	err := report.Replay(o, r.line)
	if err != nil {
		return sdk.Result{}, err
	}
	typed := settings.Exists(filepath.Join(c.RunDir, schemaFile))
	reply, answered, err := readReply(filepath.Join(c.RunDir, exchangeFile), typed)
	if err != nil {
		return sdk.Result{}, err
	}
	history := transcriptPath(c, r.sessionID)
	if !lacksPrompt(ctx, c, history) {
		r.SetSession(r.sessionID)
	}
	r.SetReply(reply)
	r.conclude(o, answered)
	result := r.Result(o.End, loginHint)
	if r.unguarded {
		result.Failure = unguarded()
	}
	result.CostUSD = r.cost
	result.TranscriptPath = history
	return result, nil
}

// reader follows stdout, where the model's words look like aider's own. Each reply ends with a Tokens line, so only what
// follows the last of those counts against a run.
type reader struct {
	report.Report
	sessionID        string
	inBanner, inBody bool
	edits            edits
	cost             *float64

	// answered tells that a Tokens line came, and no error since.
	answered bool
	// applied tells that the last reply's edits are in. aider then has a long chat summarised, and that may fail harmlessly.
	applied bool
	// errorText is the last exception, which can have several lines; inError tells that more may follow.
	errorText string
	inError   bool
	setback   *sdk.Failure
	// stopped is why the guard ended the run.
	stopped *sdk.Failure
	// unguarded tells that aider has stopped at guardFlag.
	unguarded bool
	// lastLine explains a run in which aider ended for a reason that is not known here.
	lastLine  string
	hasStderr bool
}

// conclude gives the verdict. logged tells that the log has an answer to the last request.
func (r *reader) conclude(o sdk.Outcome, logged bool) {
	switch {
	case r.stopped != nil:
		r.Fail(r.stopped.Kind, r.stopped.Message)
	case r.applied && logged && r.setback == nil:
		r.Finished = true
	case r.errorText != "":
		r.Fail(classify(r.errorText), r.errorText)
		r.SetResetTime(resetTime(r.errorText, report.LastOutputTime(o)))
	case r.setback != nil:
		r.Fail(r.setback.Kind, r.setback.Message)
	case r.answered && logged && r.edits.waiting:
		r.Fail(sdk.KindRuntime, "aider dropped the model's edits, and the model did not send them again")
	case r.answered && logged:
		r.Finished = true
	case o.End != sdk.EndExit:
	case r.answered && o.ExitCode == 0:
		r.Fail(sdk.KindRuntime, "the model's answer was empty")
	case !r.hasStderr:
		r.Fail(sdk.KindRuntime, r.lastLine)
	}
}

func (r *reader) line(line sdk.Line) []sdk.Event {
	if line.Stderr {
		return r.stderr(r.AddStderr(line))
	}
	text := string(line.Text)
	if strings.TrimSpace(text) != "" {
		r.lastLine = text
	}
	if !r.inBody {
		return r.beforeReply(text)
	}
	// Only now is the prompt sure to be in the history, so that a follow-up has something to go on with.
	events := r.SetSession(r.sessionID)
	return append(events, r.body(text)...)
}

// stderr reads aider's complaints about its arguments, and the lines of guard.py, which start with "apx: ".
func (r *reader) stderr(text string) []sdk.Event {
	switch {
	case text == "apx: turn":
		return report.Turn()
	case strings.HasPrefix(text, "apx: cost "):
		return []sdk.Event{{Type: sdk.EventCost, CostUSD: number(strings.TrimPrefix(text, "apx: cost "))}}
	case text == "apx: the run's budget is spent":
		r.stopped = &sdk.Failure{Kind: sdk.KindBudget, Message: strings.TrimPrefix(text, "apx: ")}
	case strings.HasPrefix(text, "apx: aider cannot "):
		r.stopped = &sdk.Failure{Kind: sdk.KindInvalidRequest, Message: strings.TrimPrefix(text, "apx: ")}
	case strings.Contains(text, ": error: unrecognized arguments: ") && strings.Contains(text, guardFlag):
		r.unguarded = true
	case strings.HasPrefix(text, "aider: error: "): // a bad argument or setting
		r.setback = &sdk.Failure{Kind: sdk.KindInvalidRequest, Message: text}
	}
	r.hasStderr = true
	return nil
}

// beforeReply reads the banner, and the warnings before it.
func (r *reader) beforeReply(text string) []sdk.Event {
	switch {
	case wantsLogin(text):
		r.setback = &sdk.Failure{Kind: sdk.KindAuth, Message: text}
		return report.Done()
	case strings.HasPrefix(text, "Aider v"):
		r.inBanner = true
	case r.inBanner && text == "":
		r.inBody = true
	case r.inBanner:
		r.edits.readBanner(text)
		r.SetModel(mainModel(text))
	}
	return nil
}

// mainModel reads a line of the banner such as "Main model: sonnet with diff edit format". It is "" for any other.
func mainModel(line string) string {
	label, rest, _ := strings.Cut(line, ": ")
	if label != "Model" && label != "Main model" {
		return ""
	}
	name, _, _ := strings.Cut(rest, " with ")
	return name
}

func (r *reader) body(text string) []sdk.Event {
	if file, found := strings.CutPrefix(text, "Applied edit to "); found {
		r.edits.waiting = false
		r.applied = r.answered
		return append(report.Tool(editCall(file)), report.ToolResult(editCall(file), text, sdk.ToolOutcome{})...)
	}
	if file, found := refusedFile(text); found {
		r.edits.waiting = false
		r.Deny(editCall(file))
		return report.ToolResult(editCall(file), text, sdk.ToolOutcome{Failed: true})
	}
	if exception := findException(text); exception != "" {
		r.answered = false
		r.errorText = exception[:min(len(exception), maxErrorText)]
		r.inError = true
		if exception == text {
			return report.Notice(text)
		}
		return report.Text(text)
	}
	if r.count(text) {
		return nil
	}
	if strings.HasPrefix(text, "Retrying in ") && mayBeRetried(r.errorText) && !r.applied {
		r.inError = false
		r.edits.forgetReply()
		return r.Retry(classify(r.errorText), r.errorText)
	}
	r.inError = r.inError && text != "" && len(r.errorText)+len(text) < maxErrorText
	if failure := setback(text); failure != nil {
		r.setback = failure
	}
	r.edits.readReply(text)
	if r.inError {
		r.errorText += " " + strings.TrimSpace(text)
		return report.Notice(text) // as text it would count as progress, and no other runtime would take over
	}
	return report.Text(text)
}

// endReply forgets the errors so far: they were retried, or were the model's own words.
func (r *reader) endReply() {
	r.answered = true
	r.applied = false
	r.errorText = ""
	r.inError = false
	r.setback = nil
	r.edits.endReply()
	r.ClearErrors()
}

// refusedFile reads the notice of the guard, or of aider's dry run, that an edit was not allowed.
func refusedFile(text string) (string, bool) {
	if file, found := strings.CutPrefix(text, "Did not apply edit to "); found {
		return strings.TrimSuffix(file, " (--dry-run)"), true
	}
	return strings.CutPrefix(text, "apx refused the edit to ")
}

func editCall(file string) sdk.ToolCall { return sdk.ToolCall{Name: "edit", Detail: file, File: file} }

var (
	tokensLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^Tokens: ([\d.]+k?) sent, (?:.*, )?([\d.]+k?) received\.`)
	})
	sessionCost = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`Cost: \$[\d.,]+ message, \$([\d.,]+) session\.$`)
	})
)

// count reads a line of usage, and tells whether text was one. aider's "session" is this process alone.
func (r *reader) count(text string) bool {
	if !strings.HasPrefix(text, "Tokens: ") && !strings.HasPrefix(text, "Cost: ") {
		return false
	}
	tokens := tokensLine().FindStringSubmatch(text)
	cost := sessionCost().FindStringSubmatch(text)
	if tokens != nil {
		r.endReply()
		r.AddTokens(int64(math.Round(number(tokens[1]))), int64(math.Round(number(tokens[2]))))
	}
	if cost != nil {
		r.cost = new(number(cost[1]))
	}
	return tokens != nil || cost != nil
}

// number reads 57, 2.4k or 1,200.50.
func number(text string) float64 {
	value, _ := strconv.ParseFloat(strings.NewReplacer("k", "e3", ",", "").Replace(text), 64)
	return value
}
