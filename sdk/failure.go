package sdk

import (
	"net/http"
	"regexp"
	"strconv"
	"sync"
	"time"
)

// Failure says why a run did not finish well.
type Failure struct {
	Kind FailureKind
	// Message is one line, in the CLI's own words. Left empty, apx uses the exit status and the end of stderr.
	Message string
	// Hint is what the user can do about it, such as the command that logs in.
	Hint string
	// ResetsAt is when a spent quota comes back, if the CLI says.
	ResetsAt time.Time
}

// FailureKind sorts failures by what can be done about them. After the first four, another runtime may do better.
type FailureKind string

const (
	// KindNotInstalled means that the CLI is missing.
	KindNotInstalled FailureKind = "not_installed"
	// KindAuth means missing or rejected credentials.
	KindAuth FailureKind = "auth"
	// KindRateLimit means a rate limit or a spent quota.
	KindRateLimit FailureKind = "rate_limit"
	// KindUnavailable means that the model's service is down or out of reach.
	KindUnavailable FailureKind = "unavailable"
	// KindInvalidRequest means that the CLI or the service refused this request.
	KindInvalidRequest FailureKind = "invalid_request"
	// KindRuntime is any other failure of the CLI.
	KindRuntime FailureKind = "runtime"
	// KindPlugin is a failure of the plugin itself.
	KindPlugin FailureKind = "plugin"
	// KindBudget means that the run reached Options.MaxTurns or Options.MaxCostUSD.
	KindBudget FailureKind = "budget"
	// KindSchema means that the reply does not fit Options.Schema. apx then asks for a repair.
	KindSchema FailureKind = "schema"
)

type kindPattern struct {
	kind    FailureKind
	pattern *regexp.Regexp
}

// Compiled on first use, which keeps them out of every plugin's start-up.
var (
	statusInText = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)\b(?:status|error|code|http)\W{1,4}([45]\d\d)\b`)
	})
	// spentAllowance is how services say that a plan, a balance or a cap on spending is used up. They send that with any status.
	spentAllowance = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)out of (extra usage|usage|credits|funds)|draws? from (your )?extra usage|credit.balance|` +
			`insufficient.(account.)?(balance|credit|funds|quota)|(credits?|balance).(\w+ ){0,2}(exhausted|depleted)|` +
			`(more|no usable|all available) credits|spend(ing)?.(limit|cap)|billing.hard.limit|budget has been exceeded|payment required|` +
			`arrearage|api usage limits|(hit|reached) your (\w+ )?(usage|session|daily|weekly|monthly) limit|(hit|reached) your limit|` +
			`(hour|daily|weekly|monthly|usage) limit reached`)
	})
	kindsInText = sync.OnceValue(func() []kindPattern {
		return []kindPattern{
			{KindRateLimit, regexp.MustCompile(`(?i)rate.?limit|usage limit|quota|too many requests|resource.exhausted`)},
			{KindAuth, regexp.MustCompile(`(?i)unauthori[sz]ed|authenticat|not logged in|api.?key|\bauth (method|type)\b`)},
			{KindUnavailable, regexp.MustCompile(`(?i)overloaded|high demand|unavailable|internal.?server|connection.?(error|refused|reset|failed)|` +
				`(unable to|cannot) connect|fetch failed|error sending request|stream disconnected|ECONN|\bENOTFOUND|EAI_AGAIN|timed out`)},
			{KindInvalidRequest, regexp.MustCompile(`(?i)context (window|length|is too large)|too long|bad.?request|invalid.request|unknown (option|argument)|unexpected argument`)},
		}
	})
)

// Refine returns the kind that a CLI's own code or class gives an error, unless the message tells of a spent allowance.
// CLIs file that under the HTTP status that came with it, as a bad request or a bad key.
func Refine(kind FailureKind, message string) FailureKind {
	byStatus := kind == KindInvalidRequest || kind == KindAuth || kind == KindUnavailable
	if byStatus && spentAllowance().MatchString(message[:min(len(message), maxClassified)]) {
		return KindRateLimit
	}
	return kind
}

// maxClassified is how much of a message's start is searched.
const maxClassified = 4096

// Classify gives the kind of a CLI's error from the HTTP status behind it (0 if unknown), else from
// the usual wording of its message. Pass only error text, never a model's reply.
func Classify(status int, message string) FailureKind {
	message = message[:min(len(message), maxClassified)]
	if status == 0 {
		if match := statusInText().FindStringSubmatch(message); match != nil {
			status, _ = strconv.Atoi(match[1])
		}
	}
	switch {
	case spentAllowance().MatchString(message):
		return KindRateLimit
	case status == http.StatusUnauthorized:
		return KindAuth
	case status == http.StatusTooManyRequests || status == http.StatusPaymentRequired:
		return KindRateLimit
	case status >= http.StatusInternalServerError || status == http.StatusRequestTimeout:
		return KindUnavailable
	}
	// Some services report a bad key or a spent quota as 400 or 403, so the words come before those.
	for _, known := range kindsInText() {
		if known.pattern.MatchString(message) {
			return known.kind
		}
	}
	switch {
	case status == http.StatusForbidden:
		return KindAuth
	case status >= http.StatusBadRequest:
		return KindInvalidRequest
	}
	return KindRuntime
}
