package claudecode

// With --ask, Claude Code sends a request on stdout for each call that its mode would deny, and waits for the response on stdin.

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

func (runtime Runtime) Converse(ctx context.Context, c sdk.Context, _ sdk.Request) (sdk.Conversation, error) {
	return &conversation{dir: c.Dir, watch: runtime.Watch(ctx, c), open: map[string]json.RawMessage{}}, nil
}

func (Runtime) Sample() []byte {
	return []byte(`{"type":"control_request","request_id":"1","request":{"subtype":"can_use_tool","tool_name":"Bash","input":{"command":"make"}}}
{"type":"result","subtype":"success","result":"Done."}
`)
}

type conversation struct {
	dir   string
	watch func(sdk.Line) []sdk.Event
	// open has the input of each call that waits for an answer, by its request's id.
	open map[string]json.RawMessage
}

type control struct {
	Type        string
	ID          string `json:"request_id"`
	QueuedTurns int    `json:"queued_turn_count"`
	Request     controlRequest
}

type controlRequest struct {
	Subtype string
	Tool    string `json:"tool_name"`
	Input   json.RawMessage
	// Target is where a path leads, after any links, if that is why it asks.
	Target string `json:"blocked_path"`
	Reason string `json:"decision_reason_type"`
}

func (c *conversation) Output(line sdk.Line) sdk.Reaction {
	var message control
	if line.Stderr || !line.JSON(&message) {
		return sdk.Reaction{Events: c.watch(line)}
	}
	switch message.Type {
	case "control_request":
		return c.request(message)
	case "control_cancel_request":
		delete(c.open, message.ID)
		return sdk.Reaction{Withdrawn: []string{message.ID}}
	}
	// With its stdin open it would wait for another prompt.
	return sdk.Reaction{Events: c.watch(line), CloseStdin: message.Type == "result" && message.QueuedTurns == 0}
}

func (c *conversation) request(message control) sdk.Reaction {
	call := message.Request
	switch {
	case call.Subtype != "can_use_tool":
		return respond(map[string]any{"subtype": "error", "request_id": message.ID, "error": "apx does not take this request"})
	case call.Tool == "AskUserQuestion" || call.Tool == "ExitPlanMode": // which want more than a yes
		return decide(message.ID, map[string]any{"behavior": "deny", "message": "Nobody can answer this. Go on by your own judgement."})
	}
	c.open[message.ID] = call.Input
	return sdk.Reaction{Questions: []sdk.Question{c.question(message.ID, call)}}
}

// question shows a command or a path alone, and all the arguments of any other call.
func (c *conversation) question(id string, call controlRequest) sdk.Question {
	var known struct {
		Command   string
		Path      string `json:"file_path"`
		Unguarded bool   `json:"dangerouslyDisableSandbox"`
	}
	sdk.Line{Text: call.Input}.JSON(&known)
	tool := call.Tool
	question := sdk.Question{ID: id, Tool: tool, Text: string(call.Input), Needs: sdk.Full}
	switch {
	case tool == "Bash" && known.Command != "":
		question.Text = known.Command
		if known.Unguarded {
			question.Tool = "Bash, outside Claude Code's sandbox"
		}
	case (tool == "Read" || tool == "Edit" || tool == "Write") && known.Path != "":
		question.Text = known.Path
		target := cmp.Or(call.Target, known.Path)
		if target != known.Path {
			question.Text += "\nwhich leads to " + target
		}
		isGuarded := call.Reason == "safetyCheck" // which edit would deny too
		if tool != "Read" && !isGuarded && c.isProjectFile(target) {
			question.Needs = sdk.Edit
		}
	}
	return question
}

// isProjectFile leaves out what is hidden, since Claude Code guards its own settings and git's at edit too.
func (c *conversation) isProjectFile(path string) bool {
	within, inside := settings.Relative(c.dir, path)
	return inside && !strings.Contains("/"+within, "/.")
}

func (c *conversation) Answer(id string, allowed bool) sdk.Reaction {
	input, isOpen := c.open[id]
	if !isOpen {
		return sdk.Reaction{}
	}
	delete(c.open, id)
	if allowed {
		return decide(id, map[string]any{"behavior": "allow", "updatedInput": input})
	}
	return decide(id, map[string]any{"behavior": "deny", "message": "This was not allowed. Do without it, or say what you need."})
}

// Stop has nothing to say: Claude Code saves its session on SIGTERM.
func (*conversation) Stop() sdk.Reaction { return sdk.Reaction{} }

func decide(id string, decision map[string]any) sdk.Reaction {
	return respond(map[string]any{"subtype": "success", "request_id": id, "response": decision})
}

func respond(response map[string]any) sdk.Reaction {
	var line bytes.Buffer
	if err := json.NewEncoder(&line).Encode(map[string]any{"type": "control_response", "response": response}); err != nil {
		// With its stdin closed, it denies the call.
		return sdk.Reaction{Events: []sdk.Event{{Type: sdk.EventNotice, Text: fmt.Sprintf("an answer cannot be encoded: %v", err)}}, CloseStdin: true}
	}
	return sdk.Reaction{Stdin: line.Bytes()}
}
