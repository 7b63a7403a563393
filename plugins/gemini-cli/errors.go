package geminicli

// What Gemini CLI 0.72.0 can fail with. The classes and exit codes are those of core/src/utils/errors.ts, googleQuotaErrors.ts
// and code_assist/setup.ts, and the sentences those of core/src/utils/errorParsing.ts and retry.ts.

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/report"
)

var kindByExit = map[int]sdk.FailureKind{
	41: sdk.KindAuth,
	42: sdk.KindInvalidRequest, // input
	44: sdk.KindRuntime,        // sandbox
	52: sdk.KindRuntime,        // settings
	53: sdk.KindRuntime,        // the user's limit on turns
	54: sdk.KindRuntime,        // a tool
	55: sdk.KindRuntime,        // an untrusted folder
}

// kindByClass lacks BadRequestError and ForbiddenError, whose words tell a bad key or a spent quota from the rest.
var kindByClass = map[string]sdk.FailureKind{
	"TerminalQuotaError":           sdk.KindRateLimit,
	"RetryableQuotaError":          sdk.KindRateLimit,
	"FatalAuthenticationError":     sdk.KindAuth,
	"UnauthorizedError":            sdk.KindAuth,
	"AccountSuspendedError":        sdk.KindAuth,
	"ValidationRequiredError":      sdk.KindAuth,
	"ValidationCancelledError":     sdk.KindAuth,
	"IneligibleTierError":          sdk.KindAuth,
	"ProjectIdRequiredError":       sdk.KindAuth,
	"InvalidNumericProjectIdError": sdk.KindAuth,
	"ModelNotFoundError":           sdk.KindInvalidRequest,
	"FatalInputError":              sdk.KindInvalidRequest,
	"FatalSandboxError":            sdk.KindRuntime,
	"FatalConfigError":             sdk.KindRuntime,
	"FatalTurnLimitedError":        sdk.KindRuntime,
	"FatalToolExecutionError":      sdk.KindRuntime,
	"FatalUntrustedWorkspaceError": sdk.KindRuntime,
	"FatalCancellationError":       sdk.KindRuntime,
}

var phrases = []report.Phrases{
	{Kind: sdk.KindRateLimit, Words: []string{"exhausted your", "capacity exceeded", "spending cap", "spend cap", "request a quota increase", "possible quota limitations"}},
	{Kind: sdk.KindAuth, Words: []string{"invalid_grant", "could not load the default credentials", "requires setting the google_cloud_project"}},
	{Kind: sdk.KindUnavailable, Words: []string{"[api error: terminated", "premature close", "socket hang up", "etimedout"}},
	{Kind: sdk.KindInvalidRequest, Words: []string{"exceeds the maximum number of tokens"}},
}

var classInReport = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:^| )_?([A-Z]\w+Error): `) })

// lastError is what is known of the error that ended a run. The result has only the service's words, so the rest
// comes from the error's fields, which gemini prints on stderr.
type lastError struct {
	message string
	class   string
	status  int
	wait    time.Duration
	// login is the line that tells why gemini could not sign in.
	login string
}

func (e *lastError) stderr(text string) {
	if strings.HasPrefix(text, "Error authenticating") {
		e.login = text
	}
	if strings.HasPrefix(text, "Error when talking to") { // the last error; an earlier one's fields are stale
		e.status = 0
		e.wait = 0
		if match := classInReport().FindStringSubmatch(text); match != nil && kindByClass[e.class] == "" {
			e.class = match[1]
		}
	}
	name, value, _ := strings.Cut(strings.TrimSuffix(text, ","), ": ")
	number, err := strconv.ParseFloat(value, 64)
	if err != nil {
		return
	}
	switch name {
	case "status":
		e.status = int(number)
	case "retryDelayMs":
		e.wait = time.Duration(number * float64(time.Millisecond))
	}
}

func (e *lastError) kind() sdk.FailureKind {
	kind := kindByClass[e.class]
	if kind == sdk.KindRateLimit && e.status >= 500 { // gemini takes a 503 for a quota
		return sdk.KindUnavailable
	}
	return sdk.Refine(cmp.Or(kind, report.KindOf(e.message, phrases), sdk.Classify(e.status, e.message)), e.message)
}

// resetsAt is when the service said to come back, given when it said so. It is zero if it did not say.
func (e *lastError) resetsAt(said time.Time) time.Time {
	if e.wait > 0 {
		return said.Add(e.wait)
	}
	return report.ResetTime(e.message, said)
}

// retriedAs is the kind of the retry that a line of stderr announces, or "" for any other line.
func retriedAs(text string) sdk.FailureKind {
	if !strings.HasPrefix(text, "Attempt ") || !strings.Contains(text, "Retrying") {
		return ""
	}
	if strings.Contains(text, "Retrying after") || strings.Contains(text, "with 429") || strings.Contains(text, "with status 429") {
		return sdk.KindRateLimit
	}
	return sdk.KindUnavailable
}
