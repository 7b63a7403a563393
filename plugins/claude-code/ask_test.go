package claudecode

import (
	"testing"

	"github.com/apx-runtimes/apx/sdk"
)

func TestAQuestionAboutAFileGoesByWhereItsPathLeads(t *testing.T) {
	for _, test := range []struct {
		name, request, text string
		needs               sdk.Permission
	}{
		{"a file of the project", `"tool_name":"Write","input":{"file_path":"/project/a"}`, "/project/a", sdk.Edit},
		{"a file outside", `"tool_name":"Write","input":{"file_path":"/a"},"blocked_path":"/a"`, "/a", sdk.Full},
		{
			"a link that leads out", `"tool_name":"Write","input":{"file_path":"/project/link/a"},"blocked_path":"/home/a"`,
			"/project/link/a\nwhich leads to /home/a", sdk.Full,
		},
		{
			"a link to git's hooks", `"tool_name":"Edit","input":{"file_path":"/project/hook"},"blocked_path":"/project/.git/hooks/pre-commit"`,
			"/project/hook\nwhich leads to /project/.git/hooks/pre-commit", sdk.Full,
		},
		{
			"a link that is read", `"tool_name":"Read","input":{"file_path":"/project/notes"},"blocked_path":"/home/key"`,
			"/project/notes\nwhich leads to /home/key", sdk.Full,
		},
		{"a file that Claude Code guards", `"tool_name":"Write","input":{"file_path":"/project/a"},"decision_reason_type":"safetyCheck"`, "/project/a", sdk.Full},
		{"a command", `"tool_name":"Bash","input":{"command":"touch a"},"blocked_path":"/project/a"`, "touch a", sdk.Full},
	} {
		t.Run(test.name, func(t *testing.T) {
			talk, err := Runtime{}.Converse(t.Context(), sdk.Context{Dir: "/project"}, sdk.Request{})
			if err != nil {
				t.Fatal(err)
			}
			line := `{"type":"control_request","request_id":"1","request":{"subtype":"can_use_tool",` + test.request + `}}`

			asked := talk.Output(sdk.Line{Text: []byte(line)}).Questions

			if len(asked) != 1 || asked[0].Text != test.text || asked[0].Needs != test.needs {
				t.Errorf("it asked %q, want %q at %s", asked, test.text, test.needs)
			}
		})
	}
}
