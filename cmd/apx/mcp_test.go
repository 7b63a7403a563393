package main

import (
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestMCPDelegatesWithinTheScope(t *testing.T) {
	s := newStation(t)
	client := s.connectMCP(t)
	call := func(wantError bool, name string, arguments object) string {
		t.Helper()
		result, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: arguments})
		s.check(err)
		text := result.Content[0].(*mcp.TextContent).Text
		if result.IsError != wantError {
			t.Errorf("%s: %s", name, text)
		}
		return text
	}
	s.want(call(false, "call_runtime", object{"runtime": "script", "agent": "cody", "prompt": "echo @session n1; echo APC_RESULT: 42", "background": true}),
		`"result":"42"`, "this call waited")
	s.want(call(false, "send_to_session", object{"session": "last", "prompt": "echo $SCRIPT_MODE"}), `"output":"follow_up"`)
	s.want(call(false, "get_session", object{"session": "n1"}), `"prompt":"echo $SCRIPT_MODE"`)
	s.want(call(false, "cancel_session", object{"session": "n1"}), `"status":"completed"`)
	s.want(call(false, "list_sessions", nil), `"result":"42"`)
	s.want(call(false, "list_agents", object{"project": 1}), `"agent":"cody"`)
	s.want(call(false, "list_projects", nil), `"name":"Shop"`)
	s.want(call(false, "list_runtimes", nil), `"id":"script"`)
	s.want(call(true, "call_runtime", object{"runtime": "script", "prompt": "exit 1"}), `"next_step"`)
	s.want(call(true, "call_runtime", object{"runtime": "script", "prompt": "true", "args": "-x"}), "do not fit the schema")
}

func TestMCPOffersOnlyTheAllowedTools(t *testing.T) {
	s := newStation(t)
	s.configure(object{"super_agent": object{"permission_mode": "permiso", "allowed_tools": []string{"list_projects"}}})
	listed, err := s.connectMCP(t).ListTools(t.Context(), nil)
	if s.check(err); len(listed.Tools) != 1 || listed.Tools[0].Name != "list_projects" {
		t.Errorf("%+v", listed.Tools)
	}
}

func (s *station) connectMCP(t *testing.T) *mcp.ClientSession {
	client, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: s.command("mcp")}, nil)
	s.check(err)
	t.Cleanup(func() { client.Close() })
	return client
}
