package cursoragent

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
)

// toolCall finds the call under the key that names its tool, such as shellToolCall.
func toolCall(fields map[string]json.RawMessage) (sdk.ToolCall, toolResult) {
	for key, value := range fields {
		var body struct {
			Name, Arguments string
			Args            json.RawMessage
			Result          toolResult
		}
		name, named := strings.CutSuffix(key, "ToolCall")
		if !named && key != "function" || !(sdk.Line{Text: value}).JSON(&body) {
			continue
		}
		if !named {
			name = body.Name
			body.Args = json.RawMessage(body.Arguments)
		}
		return sdk.NewToolCall(name, body.Args), body.Result
	}
	return sdk.ToolCall{Name: "tool"}, nil
}

// toolResult has its details under a key that tells how the call ended, such as success or rejected.
type toolResult map[string]json.RawMessage

func (r toolResult) has(key string) bool { return r[key] != nil && string(r[key]) != "null" }

func (r toolResult) refused() bool {
	return r.has("rejected") || r.has("permissionDenied") || r.has("writePermissionDenied")
}

// read takes any ending but success for a failure, since Cursor does not list them.
func (r toolResult) read() (output string, outcome sdk.ToolOutcome) {
	var details struct {
		ExitCode                                             int
		Stdout, Stderr, Content, Reason, Error, ErrorMessage string
	}
	for _, value := range r {
		sdk.Line{Text: value}.JSON(&details) // a key beside the ending holds no object, and adds nothing
	}
	output = cmp.Or(details.Stdout+details.Stderr, details.Content, details.Reason, details.Error, details.ErrorMessage)
	failed := len(r) > 0 && !r.has("success")
	return output, sdk.ToolOutcome{Failed: failed || details.ExitCode != 0, ExitCode: details.ExitCode}
}
