package aider

import (
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

// started is the context after BuildArgs, with what aider logged of its exchanges.
func started(t *testing.T, exchanges string) sdk.Context {
	c := sdktest.Context(t)
	c.State = sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.Edit)).State
	sdktest.WriteFile(t, c.RunDir, exchangeFile, exchanges)
	return c
}

// exchange is a request that ends with a message, and its answer, as aider logs them.
func exchange(message, answer string) string {
	return "TO LLM 2026-05-22T07:02:20\n-------\n" + message + "\nLLM RESPONSE 2026-05-22T07:02:21\nASSISTANT " + answer + "\n"
}

func TestAFinishedRun(t *testing.T) {
	c := started(t, sdktest.ReadTestdata("ok.llm"))
	o := sdktest.ReadCapture(t, "ok")
	want := sdktest.Want{Reply: "Please add main.go.\n\n" + reply, Usage: "3399/1257/0.02", Events: "session text notice retry:rate_limit text text tool tool_result"}
	sdktest.CheckOutput(t, Runtime{}, c, o, want)
	o.Exit = -1
	o.End = sdk.EndLost
	sdktest.CheckOutput(t, Runtime{}, c, o, want)
	sdktest.Equal(t, sdktest.Parse(t, Runtime{}, c, o).SessionID, sdktest.UUID)
}

func TestFailures(t *testing.T) {
	c := started(t, exchange("USER Fix it.", ""))
	sdktest.CheckOutput(t, Runtime{}, c, sdktest.ReadCapture(t, "auth-error"), sdktest.Want{Kind: sdk.KindAuth, Message: "invalid x-api-key", Events: "session notice"})
	sdktest.CheckOutput(t, Runtime{}, c, sdktest.ReadCapture(t, "no-model"), sdktest.Want{Kind: sdk.KindAuth, Message: "No LLM model", Events: "done"})
	sdktest.CheckOutput(t, Runtime{}, c, sdktest.ReadCapture(t, "ok").Until("litellm", sdk.EndLost), sdktest.Want{Kind: sdk.KindRuntime, Events: "session text"})
	sdktest.CheckOutput(t, Runtime{}, c, sdktest.ReadCapture(t, "ok").Until("Fixed", sdk.EndTimeout),
		sdktest.Want{Kind: sdk.KindRateLimit, Message: "slow down", Events: "session text notice retry:rate_limit"})
	sdktest.CheckOutput(t, Runtime{}, c, sdktest.Output{Stdout: "Error loading aider model settings: no\n", Exit: 1},
		sdktest.Want{Kind: sdk.KindRuntime, Message: "model settings"})
}

func TestALimitOnALaterLineHasItsResetTime(t *testing.T) {
	o := sdktest.Output{Stdout: "Aider v0.86.2\n\nlitellm.RateLimitError: {\n  \"X-RateLimit-Reset\": \"1779494400000\"\n}\n"}
	sdktest.Equal(t, sdktest.Parse(t, Runtime{}, started(t, ""), o).Failure.ResetsAt.Unix(), 1779494400)
}

func TestAnErrorsSecondLineIsNoProgress(t *testing.T) {
	o := sdktest.Output{Stdout: "Aider v0.86.2\n\nlitellm.RateLimitError: no\nThe API provider has rate limited you.\nRetrying in 0.2 seconds...\n"}
	sdktest.Equal(t, sdktest.Events(t, Runtime{}, started(t, ""), o), "session notice notice retry:rate_limit")
}

func TestOnlyWhatFollowsTheLastReplyCountsAgainstARun(t *testing.T) {
	const (
		tokens  = "\nTokens: 1 sent, 1 received.\n"
		block   = "a.go\n```\n<<<<<<< SEARCH\n=======\nb\n>>>>>>> REPLACE\n```\n"
		applied = "Applied edit to a.go\n"
		dropped = "dropped the model's edits"
	)
	for name, test := range map[string]struct{ format, stdout, failure string }{
		"talk of limits":         {"diff", "litellm.RateLimitError: quota\nOnly 3 reflections allowed, stopping.\nCmd('git') failed\n" + tokens, ""},
		"dropped":                {"diff", block + tokens + "Done." + tokens, dropped},
		"sent again":             {"diff", block + tokens + block + tokens + applied, ""},
		"refused":                {"diff", block + tokens + "apx refused the edit to a.go\n", ""},
		"only reasoned about":    {"diff", block + "► **ANSWER**\nNo." + tokens, ""},
		"shown under read-only":  {"ask", block + tokens, ""},
		"dropped whole file":     {"whole", "a.go\n```\nb\n```\n" + tokens + "Done." + tokens, dropped},
		"an example":             {"whole", "Like this:\n```\nb\n```\n" + tokens, ""},
		"dropped udiff":          {"udiff", "```diff\n```\n" + tokens + "Done." + tokens, dropped},
		"dropped patch":          {"patch", "*** Begin Patch\n" + tokens + "Done." + tokens, dropped},
		"one of two skipped":     {"diff", block + tokens + "Skipping edits to b.log that matches gitignore spec.\n" + applied, "b.log"},
		"git error":              {"diff", block + tokens + "Cmd('git') failed due to: exit code(128)\n", "Cmd('git')"},
		"reflections":            {"diff", "Add a.go" + tokens + "Only 3 reflections allowed, stopping.\n", "reflections"},
		"token limit":            {"diff", "Half" + tokens + "Model m has hit a token limit!\n", "token limit"},
		"cut off":                {"diff", "Halflitellm.APIConnectionError: lost\n", "lost"},
		"a summary that is late": {"diff", block + tokens + applied + "litellm.RateLimitError: no\nRetrying in 0.2 seconds...\n", ""},
	} {
		t.Run(name, func(t *testing.T) {
			o := sdktest.Output{Stdout: "Aider v0.86.2\nModel: m with " + test.format + " edit format\n\n" + test.stdout}
			failure := sdktest.Parse(t, Runtime{}, started(t, exchange("USER Go.", "Text.")), o).Failure
			if (failure != nil) != (test.failure != "") || failure != nil && !strings.Contains(failure.Message, test.failure) {
				t.Errorf("got %+v, want %q", failure, test.failure)
			}
		})
	}
}

func TestTheReplyJoinsTheAnswers(t *testing.T) {
	for want, log := range map[string]string{
		"A review.\n\nWhat now?": exchange("USER Go.", "A review.") + exchange("USER I added it.", "What now?"),
		"Said twice.":            exchange("USER Go.", "Said twice.") + exchange("USER I added it.", "Said twice."),
		"Retried.":               exchange("USER Go.", "Retr") + exchange("USER Go.", "Retried."),
		"Continued.":             exchange("USER Go.", "Contin") + exchange("ASSISTANT Contin", "ued."),
	} {
		sdktest.Equal(t, sdktest.Parse(t, Runtime{}, started(t, log), sdktest.Output{}).Reply, want)
	}
}

// A follow-up to a history that lacks the prompt would be refused, or would lose the task in silence.
func TestASessionExistsOnceItsHistoryHasThePrompt(t *testing.T) {
	const banner = "\n# aider chat started at 2026-05-22 07:02:20\n\n> Aider v0.86.2  \n"
	o := sdktest.Output{Stdout: "\nAider v0.86.2\n\n", Exit: -1, End: sdk.EndCancel}
	c := started(t, "")
	sdktest.Equal(t, sdktest.Events(t, Runtime{}, c, o), "")
	sdktest.Equal(t, sdktest.Parse(t, Runtime{}, c, o).SessionID, "")

	sdktest.WriteFile(t, c.SessionDir, "aider-"+sdktest.UUID+".md", banner)
	sdktest.Equal(t, sdktest.Parse(t, Runtime{}, c, o).SessionID, "")

	sdktest.WriteFile(t, c.SessionDir, "aider-"+sdktest.UUID+".md", banner+"\n#### Fix it.  \n")
	sdktest.Equal(t, sdktest.Parse(t, Runtime{}, c, o).SessionID, sdktest.UUID)
}

// apx stops a run at once when it retries with a rejected key.
func TestAnAnswerThatQuotesARejectedKeyIsNoRetry(t *testing.T) {
	o := sdktest.Output{Stdout: "Aider v0.86.2\n\nlitellm.AuthenticationError: bad key\nRetrying in 0.2 seconds...\n"}
	sdktest.Equal(t, sdktest.Events(t, Runtime{}, started(t, ""), o), "session notice notice")
}
