package geminicli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"regexp"
	"strconv"
	"sync"
	"time"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

const shellTool = "run_shell_command"

// loggedCall is a tool call in a transcript. gemini writes it once when it starts, and again when it has ended.
type loggedCall struct {
	ID, Name, Status string
	Args             json.RawMessage
	Result           []struct {
		FunctionResponse struct {
			Response struct{ Output, Error string }
		}
	}
	// ResultDisplay is the output as a person sees it. For an edit it is no string.
	ResultDisplay string
}

func (c loggedCall) ended() bool {
	return c.Status == "success" || c.Status == "error" || c.Status == "cancelled"
}

// response is what the model was told.
func (c loggedCall) response() string {
	if len(c.Result) == 0 {
		return ""
	}
	response := c.Result[0].FunctionResponse.Response
	return cmp.Or(response.Error, response.Output)
}

func (c loggedCall) output() string {
	if c.Name == shellTool && c.Status == "success" {
		return c.ResultDisplay
	}
	return cmp.Or(c.response(), c.ResultDisplay)
}

// commandEnd matches the lines that gemini puts after the output of a command that failed.
var commandEnd = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:\nExit Code: (\d+)(?:\nSignal: \w+)?|\nSignal: \w+)` +
		`(?:\nBackground PIDs: .*)?(?:\nProcess Group PGID: \d+)?(?:\n</untrusted_context>)?$`)
})

// outcome looks into a command's response, since gemini calls it a success whatever its exit status.
func (c loggedCall) outcome() sdk.ToolOutcome {
	outcome := sdk.ToolOutcome{Failed: c.Status != "success"}
	if c.Name != shellTool {
		return outcome
	}
	if match := commandEnd().FindStringSubmatch(c.response()); match != nil {
		outcome.Failed = true
		outcome.ExitCode, _ = strconv.Atoi(match[1]) // a signal leaves none
	}
	return outcome
}

const (
	// gemini logs a call within milliseconds of printing its result.
	logWait    = time.Second
	logPoll    = 5 * time.Millisecond
	maxLogLine = 64 << 20
)

// callLog follows the transcript of a live run, which alone has the exit status of a command.
type callLog struct {
	path string
	// offset is the start of the line where the last search ended. Calls are logged in the order that they are printed.
	offset int64
	// late tells that a call never appeared, so that waiting for others would only hold the events up.
	late bool
}

// await returns a call once it is logged as ended.
func (l *callLog) await(ctx context.Context, id string) (loggedCall, bool) {
	ctx, cancel := context.WithTimeout(ctx, logWait)
	defer cancel()
	for {
		call, found := l.find(id)
		if found || l.late {
			return call, found
		}
		select {
		case <-ctx.Done():
			l.late = true
		case <-time.After(logPoll):
		}
	}
}

func (l *callLog) find(id string) (loggedCall, bool) {
	file, err := settings.OpenPlain(l.path)
	if err != nil {
		return loggedCall{}, false
	}
	defer file.Close()
	offset, err := file.Seek(l.offset, io.SeekStart)
	if err != nil {
		return loggedCall{}, false
	}
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxLogLine)
	for lines.Scan() {
		if call, found := endedCall(lines.Bytes(), id); found {
			l.offset = offset
			return call, true
		}
		offset += int64(len(lines.Bytes())) + 1
	}
	return loggedCall{}, false
}

func endedCall(line []byte, id string) (loggedCall, bool) {
	var entry struct{ ToolCalls []loggedCall }
	if bytes.Contains(line, []byte(id)) {
		sdk.Line{Text: line}.JSON(&entry)
	}
	for _, call := range entry.ToolCalls {
		if call.ID == id && call.ended() {
			return call, true
		}
	}
	return loggedCall{}, false
}
