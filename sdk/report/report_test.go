package report

import (
	"strconv"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
)

func TestAReportStaysSmall(t *testing.T) {
	var r Report
	megabyte := strings.Repeat("x", 1<<20)
	for n := range 200 {
		r.AddParagraph(megabyte)
		r.Deny(sdk.ToolCall{Name: strconv.Itoa(n), Detail: megabyte})
	}
	result := r.Result(sdk.EndExit, "")
	if len(result.Reply) != maxReply || len(result.Denied) != maxDenied || len(result.Denied[0]) != maxMessage {
		t.Errorf("kept a reply of %d bytes and %d denials", len(result.Reply), len(result.Denied))
	}
}

func TestOnlyAnUnansweredRetryExplainsAStoppedRun(t *testing.T) {
	var r Report
	r.AddStderr(sdk.Line{Text: []byte("warning: using the API key from the environment")})
	r.Retry(sdk.KindRateLimit, "slow down")
	if kind := r.Result(sdk.EndTimeout, "").Failure.Kind; kind != sdk.KindRateLimit {
		t.Errorf("while retrying: %s", kind)
	}
	r.ClearErrors()
	if kind := r.Result(sdk.EndTimeout, "").Failure.Kind; kind != sdk.KindRuntime {
		t.Errorf("after an answer: %s", kind)
	}
}
