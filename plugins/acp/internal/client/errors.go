package client

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/needs"
)

const checkCommand = "check its binary and args in runtimes.toml, since most agents need a flag such as --acp"

func (c *conversation) onError(e rpcError) {
	text := e.text()
	kind := e.kind()
	// The protocol's codes do not tell an unknown session or model from any other error.
	isRefusal := kind == sdk.KindRuntime || kind == sdk.KindInvalidRequest
	switch {
	case c.step == stepInitialize && isRefusal:
		c.fail(sdk.KindInvalidRequest, fmt.Sprintf("it does not speak ACP (%s); %s", text, checkCommand))
	case c.step == stepOpen && c.plan.SessionID != "" && isRefusal:
		c.fail(sdk.KindInvalidRequest, fmt.Sprintf("the agent cannot continue this session (%s); start a new one with apx run", text))
	case c.step == stepMode:
		c.fail(sdk.KindRuntime, fmt.Sprintf("the agent cannot be held to %s (%s); use --sandbox with --permission full, or another --runtime",
			c.plan.Policy.Level, text))
	case c.step == stepModel && isRefusal:
		c.fail(sdk.KindInvalidRequest, fmt.Sprintf("the agent refuses the model %s (%s); give --model a name that it lists", c.plan.Model, text))
	default:
		c.fail(kind, text)
	}
}

// text has the cause too, where the message is only "Internal error".
func (e rpcError) text() string {
	text := e.Message
	for _, detail := range needs.Strings(Decode[any](e.Data), "", "details", "message") {
		if !strings.Contains(text, detail) {
			text += ": " + detail
		}
	}
	return oneLine(text)
}

func (e rpcError) kind() sdk.FailureKind {
	if e.Code >= 400 && e.Code < 600 { // Gemini CLI passes the HTTP status on
		return sdk.Classify(e.Code, e.text())
	}
	data := Decode[struct{ ErrorKind, ErrorName string }](e.Data)
	kind := classify(e.text() + " " + data.ErrorKind)
	if data.ErrorName == "ProviderAuthError" || e.Code == codeAuthRequired && kind == sdk.KindRuntime {
		return sdk.KindAuth
	}
	return kind
}

// bareStatus is one that agents pass on with no word before it, as in "Last error: 429 Too Many Requests".
var bareStatus = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:^|[ (])(40[0-38]|429|50[0234]|529)(?:$|[ ):"])`)
})

func classify(text string) sdk.FailureKind {
	status := 0
	if match := bareStatus().FindStringSubmatch(text[:min(len(text), 4096)]); match != nil {
		status, _ = strconv.Atoi(match[1]) // it is all digits
	}
	return sdk.Classify(status, text)
}

// onRefusal knows that fast-agent also gives that reason for a provider's error, which it tells of in the reply.
func (c *conversation) onRefusal() {
	const errorStart = "I hit an internal error while calling the model"
	reply, cause, isError := strings.Cut(c.report.Reply(), errorStart)
	if !isError {
		c.report.Fail(sdk.KindInvalidRequest, "the model refused the request")
		return
	}
	c.report.SetReply(reply)
	c.report.Fail(classify(cause), oneLine(errorStart+cause))
}

// onLog finds the retries that agents leave out of the protocol. fast-agent prints them, and Kilo and OpenCode log them
// under --print-logs. An error that they do not retry comes as the answer to the prompt.
func (c *conversation) onLog(line string) {
	if cause, found := strings.CutPrefix(line, "▲ Provider Error: "); found {
		c.retry(classify(cause), cause)
		return
	}
	head, cause, found := strings.Cut(line, " error.error=")
	if !found || !strings.Contains(head, ` message="stream error" `) || !strings.Contains(head, " small=false ") {
		return
	}
	cause = strings.Trim(cause, `"`)
	if kind := classify(cause); kind == sdk.KindRateLimit || kind == sdk.KindUnavailable {
		c.retry(kind, cause)
	}
}
