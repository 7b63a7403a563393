package geminicli

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestModelWinsOverTheUsersArguments(t *testing.T) {
	r := sdktest.Resume(sdk.ModeFollowUp)
	r.ExtraArgs = []string{"-m", "old", "--debug"}
	sdktest.Build(t, Runtime{}, sdktest.Context(t), r, "-m old --debug")
	r.Options.Model = "new"
	sdktest.Build(t, Runtime{}, sdktest.Context(t), r, "--model=new --debug")
}

func TestArgumentsOfAnAllowedCommand(t *testing.T) {
	pattern := regexp.MustCompile(`^"go test` + anyArguments)
	for rest, want := range map[string]bool{
		``: true, ` ./... -run 'A|B\d$' -tags "a b"`: true,
		`s`: false, ` x; touch y`: false, " x\ntouch y": false, ` x && y`: false, ` x ||y`: false, ` | y`: false, ` > y`: false,
		` $(y)`: false, " `y`": false, ` "$(y)"`: false, ` \'; y; \'`: false, ` "'"; y; "'"`: false,
	} {
		var command strings.Builder
		encoder := json.NewEncoder(&command)
		encoder.SetEscapeHTML(false) // as in JavaScript
		sdktest.Must(t, encoder.Encode("go test"+rest))
		if got := pattern.MatchString(command.String()); got != want {
			t.Errorf("go test%s: allowed is %v", rest, got)
		}
	}
}

func TestABuiltInCommandNeedsFull(t *testing.T) {
	c := sdktest.Context(t)
	r := sdktest.Request(sdk.ReadOnly)
	r.Prompt = " / init now"
	sdktest.Build(t, Runtime{}, c, r)
	r.Options.RawPrompt = true
	sdktest.CheckRefused(t, Runtime{}, c, r, "/init")
	r.Permission = sdk.Full
	sdktest.Build(t, Runtime{}, c, r)
	r.Permission = sdk.ReadOnly
	r.Prompt = "/init-mine"
	sdktest.Build(t, Runtime{}, c, r)
}

// The output calls both commands a success. The second one only prints what looks like a failure.
const (
	callsOutput = `{"type":"init","session_id":"` + sdktest.UUID + `","model":"auto"}
{"type":"tool_use","tool_name":"run_shell_command","tool_id":"1","parameters":{"command":"a"}}
{"type":"tool_use","tool_name":"run_shell_command","tool_id":"2","parameters":{"command":"b"}}
{"type":"tool_use","tool_name":"read_file","tool_id":"3","parameters":{"file_path":"c"}}
{"type":"tool_result","tool_id":"1","status":"success","output":"no"}
{"type":"tool_result","tool_id":"2","status":"success","output":"Exit Code: 1\nyes"}
{"type":"tool_result","tool_id":"3","status":"error","error":{"message":"missing"}}
`
	callsTranscript = `{"sessionId":"` + sdktest.UUID + `"}
{"id":"m","type":"gemini","model":"chosen","toolCalls":[{"id":"1","name":"run_shell_command","args":{"command":"a"},"status":"scheduled"}]}
{"id":"m","type":"gemini","model":"chosen","toolCalls":[` +
		`{"id":"1","name":"run_shell_command","args":{"command":"a"},"status":"success","resultDisplay":"no","result":[{"functionResponse":` +
		`{"response":{"output":"<untrusted_context>\nOutput: no\nExit Code: 3\nProcess Group PGID: 46\n</untrusted_context>"}}}]},` +
		`{"id":"2","name":"run_shell_command","args":{"command":"b"},"status":"success","resultDisplay":"Exit Code: 1\nyes","result":[{"functionResponse":` +
		`{"response":{"output":"<untrusted_context>\nOutput: \nExit Code: 1\nyes\nProcess Group PGID: 47\n</untrusted_context>"}}}]},` +
		`{"id":"3","name":"read_file","args":{"file_path":"c"},"status":"error","result":[{"functionResponse":{"response":{"error":"missing"}}}]}]}
`
)

func TestTheTranscriptGivesExitCodesAndTheModel(t *testing.T) {
	c := sdktest.Context(t)
	o := sdktest.Output{Stdout: callsOutput}
	sdktest.Equal(t, sdktest.Parse(t, Runtime{}, c, o).Model, "auto")

	path := sdktest.WriteFile(t, home(c), "tmp/project/chats/session-0-"+sdktest.UUID[:8]+".jsonl", callsTranscript)
	const want = `run_shell_command: a failed(3) "no"
run_shell_command: b ok(0) "Exit Code: 1\nyes"
read_file: c failed(0) "missing"`
	sdktest.Equal(t, sdktest.ToolResults(t, Runtime{}, c, o), want)
	sdktest.Equal(t, sdktest.TranscriptToolResults(t, Runtime{}, path), want)
	sdktest.Equal(t, sdktest.Events(t, Runtime{}, c, o), "tool tool tool tool_result tool_result tool_result turn")
	sdktest.Equal(t, sdktest.Parse(t, Runtime{}, c, o).Model, "chosen")
	sdktest.Equal(t, sdktest.Parse(t, Runtime{}, c, o.Until("tool_use", sdk.EndCancel)).Model, "auto")
}
