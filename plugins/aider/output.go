package aider

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/apx-runtimes/apx/plugins/internal/report"
	"github.com/apx-runtimes/apx/sdk"
)

const loginHint = "set the API key of aider's model, such as ANTHROPIC_API_KEY or OPENAI_API_KEY"

func (Runtime) Watch(_ context.Context, c sdk.Context) func(sdk.Line) []sdk.Event {
	return (&reader{sessionID: string(c.State)}).line
}

// ParseResult takes the reply from aider's log of its exchanges: stdout mixes it with notices, and errors exit 0.
func (Runtime) ParseResult(_ context.Context, c sdk.Context, o sdk.Outcome) (sdk.Result, error) {
	r := reader{sessionID: string(c.State)}
	r.Session(r.sessionID)
	err := errors.Join(report.Replay(o, r.line), readLastReply(filepath.Join(c.RunDir, exchangeFile), &r.Report))
	r.SetReply(strings.TrimSpace(r.Reply()))
	r.Finished = r.answered && r.Reply() != ""
	if r.Finished && !r.gaveUp { // then any error text on stdout was retried, or was the model's own words
		r.Recover()
	}
	result := r.Result(o.End, loginHint)
	result.CostUSD = r.cost
	result.TranscriptPath = transcriptPath(c, r.sessionID)
	return result, err
}

type reader struct {
	report.Report
	sessionID string
	// inBody tells that the banner is over, answered that the last request has its Tokens line.
	inBanner, inBody, answered, gaveUp bool
	lastError                          string
	cost                               *float64
}

func (r *reader) line(line sdk.Line) []sdk.Event {
	if line.Stderr {
		r.Stderr(line)
		return nil
	}
	return append(r.Session(r.sessionID), r.stdout(string(line.Text))...)
}

func (r *reader) stdout(text string) []sdk.Event {
	if file, found := strings.CutPrefix(text, "Applied edit to "); found {
		return report.Tool(editCall(file))
	}
	if file, found := strings.CutPrefix(text, "Did not apply edit to "); found {
		r.Deny(editCall(strings.TrimSuffix(file, " (--dry-run)")))
		return nil
	}
	switch {
	case !r.inBody && strings.HasPrefix(text, "No LLM model was specified and no API keys"):
		r.Fail(sdk.KindAuth, text)
		return report.Done() // it goes on to wait five minutes for a login in a browser
	case strings.HasPrefix(text, "litellm.") && strings.Contains(text, "Error"), strings.HasPrefix(text, "Empty response received from LLM"):
		r.answered, r.lastError = false, text
		r.Fail(classify(text), text)
		return report.Notice(text)
	case strings.HasPrefix(text, "Retrying in ") && r.lastError != "":
		return r.Retry(classify(r.lastError), r.lastError)
	case strings.HasPrefix(text, "Model ") && strings.HasSuffix(text, "has hit a token limit!"):
		r.gaveUp = true
		r.Fail(sdk.KindInvalidRequest, text)
	case strings.HasPrefix(text, "Only ") && strings.HasSuffix(text, "reflections allowed, stopping."):
		r.gaveUp = true
		r.Fail(sdk.KindRuntime, text)
	case r.count(text):
	case r.inBody:
		return report.Text(text)
	case strings.HasPrefix(text, "Aider v"):
		r.inBanner = true
	case r.inBanner && text == "":
		r.inBody = true
	}
	return nil
}

func editCall(file string) sdk.ToolCall { return sdk.ToolCall{Name: "edit", Detail: file, File: file} }

// classify goes by the exception's name first, which says more than the provider's words after it.
func classify(text string) sdk.FailureKind {
	name, _, _ := strings.Cut(text, ":")
	switch name {
	case "litellm.NotFoundError", "litellm.ContextWindowExceededError":
		return sdk.KindInvalidRequest
	case "litellm.AuthenticationError", "litellm.PermissionDeniedError":
		return sdk.KindAuth
	}
	return sdk.Classify(0, text)
}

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
	tokens, cost := tokensLine().FindStringSubmatch(text), sessionCost().FindStringSubmatch(text)
	if tokens != nil {
		r.answered, r.lastError = true, ""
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

// readLastReply sets the reply to the answer to the last request in the log, without its reasoning.
func readLastReply(path string, r *report.Report) error {
	var inResponse, thinking bool
	err := sdk.ReadLines(path, func(line sdk.Line) {
		text := string(line.Text)
		content, fromModel := strings.CutPrefix(text, "ASSISTANT")
		switch {
		case strings.HasPrefix(text, "TO LLM "), strings.HasPrefix(text, "LLM RESPONSE "):
			inResponse, thinking = strings.HasPrefix(text, "LLM"), false
			r.SetReply("")
		case !inResponse || !fromModel:
		case strings.HasPrefix(content, " <thinking-content-"):
			thinking = true
		case thinking:
			thinking = !strings.Contains(content, "</thinking-content-")
		default:
			r.AddReply(strings.TrimPrefix(content, " ") + "\n")
		}
	})
	if errors.Is(err, fs.ErrNotExist) { // it never reached the model
		return nil
	}
	return err
}
