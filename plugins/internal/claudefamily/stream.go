// Package claudefamily reads the JSON shapes of Claude Code, which Qwen Code and Cursor also print, and names its folders.
package claudefamily

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/report"
)

// Event has the fields that the three CLIs share. Usage is not among them: each counts it differently.
type Event struct {
	Type, Subtype string
	// Model is in the first event.
	Model     string
	SessionID string `json:"session_id"`
	// ParentToolUseID is set on a sub-agent's messages.
	ParentToolUseID string `json:"parent_tool_use_id"`
	Result          string
	IsError         bool `json:"is_error"`
	// Servers are in the first event.
	Servers []struct{ Name, Status string } `json:"mcp_servers"`
	Denials []struct {
		Name  string          `json:"tool_name"`
		Input json.RawMessage `json:"tool_input"`
	} `json:"permission_denials"`
}

// NoteDenials reports the calls that a result lists as refused.
func (e Event) NoteDenials(r *report.Report) {
	for _, denial := range e.Denials {
		r.Deny(sdk.NewToolCall(denial.Name, denial.Input))
	}
}

// Content is the body of a message.
type Content []block

type block struct {
	Type, Text, ID, Name string
	Input, Content       json.RawMessage
	ToolUseID            string `json:"tool_use_id"`
	IsError              bool   `json:"is_error"`
}

// UnmarshalJSON takes a plain string as one block of text. It never fails, because an error here
// would cost the rest of the line.
func (c *Content) UnmarshalJSON(data []byte) error {
	var text string
	if data[0] == '"' && json.Unmarshal(data, &text) == nil {
		*c = Content{{Type: "text", Text: text}}
	} else {
		_ = json.Unmarshal(data, (*[]block)(c))
	}
	return nil
}

// Text joins the blocks of text.
func (c Content) Text() string {
	var texts []string
	for _, b := range c {
		if b.Type == "text" {
			texts = append(texts, b.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// NoteRefusals follows calls to their results, and reports those that failed with the given words.
func (c Content) NoteRefusals(r *report.Report, words string) {
	for _, b := range c {
		switch b.Type {
		case "tool_use":
			r.StartCall(b.ID, sdk.NewToolCall(b.Name, b.Input))
		case "tool_result":
			r.EndCall(b.ToolUseID, b.IsError && bytes.Contains(b.Content, []byte(words)))
		}
	}
}

// output is the text of a tool's result.
func (b block) output() string {
	var content Content
	_ = json.Unmarshal(b.Content, &content) // a result may have none
	return content.Text()
}
