package geminicli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

const reportLine = "Error when talking to Gemini API Full report available at: /tmp/a.json "

func failure(t *testing.T, class, message, stderr string) sdk.Failure {
	t.Helper()
	stdout := fmt.Sprintf(`{"type":"result","status":"error","error":{"type":%q,"message":%q}}`, class, message)
	return *sdktest.Parse(t, Runtime{}, sdktest.Context(t), sdktest.Output{Stdout: stdout, Stderr: stderr, Exit: 1}).Failure
}

func TestEveryClassOfError(t *testing.T) {
	for kind, classes := range map[sdk.FailureKind]string{
		sdk.KindRateLimit:      "TerminalQuota RetryableQuota",
		sdk.KindAuth:           "FatalAuthentication Unauthorized AccountSuspended ValidationRequired ValidationCancelled IneligibleTier ProjectIdRequired InvalidNumericProjectId",
		sdk.KindInvalidRequest: "ModelNotFound FatalInput",
		sdk.KindRuntime:        "FatalSandbox FatalConfig FatalTurnLimited FatalToolExecution FatalUntrustedWorkspace FatalCancellation",
	} {
		for class := range strings.FieldsSeq(classes) {
			const message = "the class outranks being overloaded"
			sdktest.Equal(t, failure(t, class+"Error", message, "").Kind, kind)
			sdktest.Equal(t, failure(t, "Error", message, reportLine+class+"Error: No.").Kind, kind)
		}
	}
	sdktest.Equal(t, failure(t, "Error", "No.", reportLine+"RetryableQuotaError: No.\n  status: 503\n}").Kind, sdk.KindUnavailable)
}

func TestErrorsWithOnlyWords(t *testing.T) {
	for kind, messages := range map[sdk.FailureKind][]string{
		sdk.KindRateLimit:      {"You have exhausted your capacity on this model.", "Capacity exceeded", "over its monthly spending cap", "spend cap"},
		sdk.KindAuth:           {"invalid_grant", "Could not load the default credentials.", "This account requires setting the GOOGLE_CLOUD_PROJECT", "API key not valid."},
		sdk.KindUnavailable:    {"[API Error: terminated]", "Premature close", "socket hang up", "connect ETIMEDOUT", "fetch failed"},
		sdk.KindInvalidRequest: {"The input token count exceeds the maximum number of tokens allowed"},
	} {
		for _, message := range messages {
			sdktest.Equal(t, failure(t, "Error", message, "").Kind, kind)
		}
	}
}

func TestFailuresBeforeAnyOutput(t *testing.T) {
	c := sdktest.Context(t)
	for exit, kind := range map[int]sdk.FailureKind{41: sdk.KindAuth, 42: sdk.KindInvalidRequest, 44: sdk.KindRuntime, 52: sdk.KindRuntime, 53: sdk.KindRuntime, 54: sdk.KindRuntime, 55: sdk.KindRuntime} {
		sdktest.CheckOutput(t, Runtime{}, c, sdktest.Output{Stderr: "the exit status outranks a quota", Exit: exit}, sdktest.Want{Kind: kind})
	}
	sdktest.CheckOutput(t, Runtime{}, c, sdktest.Output{Stderr: "Unknown argument: x\nUsage: gemini\n--help", Exit: 1}, sdktest.Want{Kind: sdk.KindInvalidRequest, Message: "Unknown argument: x"})

	o := sdktest.Output{Stderr: "Error authenticating: IneligibleTierError: No longer supported.\n    at setupUser", Exit: 1}
	sdktest.CheckOutput(t, Runtime{}, c, o, sdktest.Want{Kind: sdk.KindAuth, Message: "No longer supported"})
	sdktest.Equal(t, strings.HasPrefix(sdktest.Parse(t, Runtime{}, c, o).Failure.Hint, "set GEMINI_API_KEY"), true)
}

func TestResetTimes(t *testing.T) {
	const quota = reportLine + "TerminalQuotaError: No.\n"
	for _, test := range []struct {
		message, stderr string
		wait            time.Duration
	}{
		{"No.", quota + "  retryDelayMs: 7200000.5,", 2 * time.Hour},
		{"Your quota will reset after 3h20m0s.", quota + "  retryDelayMs: undefined,", 200 * time.Minute},
		{"No.\nSuggested retry after 600s.", quota, 10 * time.Minute},
	} {
		sdktest.Equal(t, time.Until(failure(t, "Error", test.message, test.stderr).ResetsAt).Round(time.Minute), test.wait)
	}
	sdktest.Equal(t, failure(t, "Error", "No.", "  retryDelayMs: 5000,\n"+quota).ResetsAt.IsZero(), true)
}

func TestTalkOfLimitsIsAnAnswer(t *testing.T) {
	const answer = "TerminalQuotaError: You have exhausted your daily quota"
	stdout := `{"type":"init","session_id":"s"}
{"type":"message","role":"assistant","content":"` + answer + `"}
{"type":"result","status":"success"}`
	sdktest.CheckOutput(t, Runtime{}, sdktest.Context(t), sdktest.Output{Stdout: stdout}, sdktest.Want{Reply: answer, Events: "text session done"})
}
