package cursoragent

import (
	"testing"
	"time"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

const started = `{"type":"system","subtype":"init","session_id":"s"}` + "\n"

func TestEveryReportedError(t *testing.T) {
	errors := map[sdk.FailureKind][]string{
		sdk.KindAuth: {
			"Error: Authentication required. Please run 'agent login' first.",
			"ActionRequiredError: not logged in",
			"⚠ Warning: The provided API key is invalid.",
			"ConnectError: [unauthenticated] Error",
			"ConnectError: [permission_denied] Error",
		},
		sdk.KindRateLimit: {
			"Error: You've hit your usage limit",
			"Error: You've hit your free requests limit.",
			"ActionRequiredError: Weekly usage limit reached.",
			"ActionRequiredError: Increase limits for faster responses You're out of usage.",
			"ActionRequiredError: some-model is not included in your weekly usage",
			"Error: RetriableError: [resource_exhausted] Error",
		},
		sdk.KindUnavailable: {
			"RetriableError: Connection stalled",
			"RetriableError: something new",
			"RetriableError: [canceled] http/2 stream closed with error code CANCEL (0x8)",
			"ConnectError: [unavailable] Error",
			"ConnectError: [deadline_exceeded] Error",
			"ConnectError: [aborted] Error",
			"ConnectError: [internal] Error",
			"ConnectError: [data_loss] Error",
		},
		sdk.KindInvalidRequest: {
			"Cannot use this model: x. Available models: auto",
			"error: unknown option '--api-keys'",
			"ConnectError: [invalid_argument] Error",
			"ConnectError: [failed_precondition] Error",
			"ConnectError: [out_of_range] Error",
			"ConnectError: [not_found] Error",
			"ConnectError: [already_exists] Error",
			"ConnectError: [unimplemented] Error",
		},
		sdk.KindRuntime: {"NonRetriableError: something new", "ConnectError: [unknown] Error"},
	}
	for kind, messages := range errors {
		for _, message := range messages {
			o := sdktest.Output{Stdout: started, Stderr: message + "\n  See the help.\n", Exit: 1}
			sdktest.CheckOutput(t, Runtime{}, sdktest.Context(t), o, sdktest.Want{Kind: kind, Message: message, Events: "session"})
		}
	}
}

func TestResetTimes(t *testing.T) {
	o := sdktest.Output{Exit: 1, Stderr: "Error: You've hit your usage limit\n  chatMessage: *Limits reset when your monthly cycle \n  ends on 11/17/2027.*\n"}
	sdktest.Equal(t, sdktest.Parse(t, Runtime{}, sdktest.Context(t), o).Failure.ResetsAt, time.Date(2027, 11, 18, 0, 0, 0, 0, time.UTC))

	printed := time.Date(2027, 1, 1, 9, 0, 0, 0, time.UTC)
	sdktest.Equal(t, resetsAt("Weekly usage limit reached. It resets in 5 days.", printed), printed.AddDate(0, 0, 5))
	sdktest.Equal(t, resetsAt("It resets in 1 hour.", printed), printed.Add(time.Hour))
	sdktest.Equal(t, resetsAt("You're out of usage.", printed), time.Time{})
}

func TestAnAnswerAboutLimitsStaysAnAnswer(t *testing.T) {
	const answer = "Error: You've hit your usage limit"
	o := sdktest.Output{Stdout: started + `{"type":"result","result":"` + answer + `"}`, Stderr: "RetriableError: Connection stalled"}
	sdktest.CheckOutput(t, Runtime{}, sdktest.Context(t), o, sdktest.Want{Reply: answer, Events: "session done"})
}
