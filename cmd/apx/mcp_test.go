package main

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestMCPDelegatesWithinTheScope(t *testing.T) {
	s := newStation(t)
	client := s.connectMCP(t, nil)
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
	listed, err := s.connectMCP(t, nil).ListTools(t.Context(), nil)
	if s.check(err); len(listed.Tools) != 1 || listed.Tools[0].Name != "list_projects" {
		t.Errorf("%+v", listed.Tools)
	}
}

func TestMCPSendsProgressWhileARunIsSilent(t *testing.T) {
	s := newStation(t)
	notes := make(chan *mcp.ProgressNotificationParams, 100)
	client := s.connectMCP(t, &mcp.ClientOptions{ProgressNotificationHandler: func(_ context.Context, note *mcp.ProgressNotificationClientRequest) {
		notes <- note.Params
	}})
	call := &mcp.CallToolParams{Name: "call_runtime", Arguments: object{"runtime": "script", "prompt": waitsForGo}}
	call.SetProgressToken("mine")
	ended := make(chan error, 1)
	go func() {
		_, err := client.CallTool(t.Context(), call)
		ended <- err
	}()
	s.await("three notes", func() bool { return len(notes) >= 3 })
	s.write("go", "")
	s.check(<-ended)

	<-notes
	second := <-notes
	third := <-notes
	s.want(third.Message, "session "+s.sessions()[0].ID)
	if third.ProgressToken != "mine" || third.Progress <= second.Progress {
		t.Errorf("%+v, then %+v", second, third)
	}
}

// plainSchema has the only keys that a tool's schema may use, at any depth.
type plainSchema struct {
	Type, Description string
	Properties        map[string]plainSchema
	Items             *plainSchema
	Required          []string
}

func TestToolSchemasKeepToWhatEveryProviderTakes(t *testing.T) {
	s := newStation(t)
	listed, err := s.connectMCP(t, nil).ListTools(t.Context(), nil)
	s.check(err)
	required := map[string]string{
		"call_runtime": "prompt", "send_to_session": "session prompt", "retry_session": "session", "cancel_session": "session", "get_session": "session",
		"run_batch": "name", "get_batch": "name", "cancel_batch": "name",
	}
	for _, tool := range listed.Tools {
		encoded, err := json.Marshal(tool.InputSchema)
		s.check(err)
		var schema plainSchema
		decoder := json.NewDecoder(bytes.NewReader(encoded))
		decoder.DisallowUnknownFields()
		s.check(decoder.Decode(&schema))
		if schema.Properties == nil || strings.Join(schema.Required, " ") != required[tool.Name] {
			t.Errorf("%s: %s", tool.Name, encoded)
		}
		for name, property := range schema.Properties {
			if property.Type == "" || property.Description == "" || name != strings.ToLower(name) {
				t.Errorf("%s: %s is %+v", tool.Name, name, property)
			}
		}
	}
}

func (s *station) connectMCP(t *testing.T, options *mcp.ClientOptions) *mcp.ClientSession {
	client, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, options).Connect(t.Context(), &mcp.CommandTransport{Command: s.command("mcp")}, nil)
	s.check(err)
	t.Cleanup(func() { client.Close() })
	return client
}
