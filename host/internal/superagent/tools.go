package superagent

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/apx-runtimes/apx/host/internal/engine"
	"github.com/apx-runtimes/apx/host/internal/fault"
)

// Tool is something that a model can ask apx to do.
type Tool struct {
	engine.Tool
	// Acts tells that it starts or stops a run.
	Acts    bool
	prepare func(context.Context, Scope, json.RawMessage) (action, error)
}

// action is a call whose names have been resolved, so that what the user agrees to is what is done.
type action interface {
	// question asks for consent to it.
	question(context.Context) (string, error)
	do(context.Context) (any, error)
}

// Tools lists them all.
func Tools() []Tool {
	return []Tool{
		acting("call_runtime", "Run a task on a coding CLI, which can read and change a project's files.", Scope.newRun),
		acting("send_to_session", "Send a follow-up to a session. The runtime remembers that session. One that is running needs queue or interrupt.", Scope.followUp),
		acting("retry_session", "Go on with the task of a session that failed, was stopped, or did not pass its check.", Scope.retry),
		acting("cancel_session", "Stop a session that is running.", Scope.cancellation),
		acting("run_batch", "Start many tasks with the same settings, a few at a time. It returns at once.", Scope.newBatch),
		acting("cancel_batch", "Stop a batch, and those of its tasks that are running.", Scope.batchCancellation),
		reading("get_batch", "Read how a batch and each of its tasks stand. A queued task's detail says what it waits for.", Scope.getBatch),
		reading("get_session", "Read a session's status, prompt and reply.", Scope.getSession),
		reading("list_sessions", "List the newest sessions.", Scope.listSessions),
		reading("list_projects", "List the projects that runs can be in.", Scope.listProjects),
		reading("list_agents", "List a project's agents.", Scope.listAgents),
		reading("list_runtimes", "List the coding CLIs, and whether each is installed.", Scope.listRuntimes),
	}
}

// Call uses the tool, and asks nobody.
func (t Tool) Call(ctx context.Context, s Scope, arguments json.RawMessage) (any, error) {
	prepared, err := t.prepare(ctx, s, arguments)
	if err != nil {
		return nil, err
	}
	return prepared.do(ctx)
}

func acting[Arguments any, Action action](name, description string, prepare func(Scope, context.Context, Arguments) (Action, error)) Tool {
	return Tool{
		Tool: engine.Tool{Name: name, Description: description, Schema: schemaOf[Arguments]()},
		Acts: true,
		prepare: func(ctx context.Context, s Scope, raw json.RawMessage) (action, error) {
			arguments, err := decode[Arguments](name, raw)
			if err != nil {
				return nil, err
			}
			return prepare(s, ctx, arguments)
		},
	}
}

func reading[Arguments any](name, description string, read func(Scope, context.Context, Arguments) (any, error)) Tool {
	tool := acting(name, description, func(s Scope, _ context.Context, arguments Arguments) (lookup, error) {
		return lookup{tool: name, arguments: arguments, read: func(ctx context.Context) (any, error) { return read(s, ctx, arguments) }}, nil
	})
	tool.Acts = false
	return tool
}

// lookup is the action of a tool that only reads.
type lookup struct {
	tool      string
	arguments any
	read      func(context.Context) (any, error)
}

func (l lookup) do(ctx context.Context) (any, error) { return l.read(ctx) }

func decode[Arguments any](tool string, raw json.RawMessage) (Arguments, error) {
	var arguments Arguments
	if len(raw) == 0 {
		return arguments, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&arguments); err != nil {
		return arguments, fault.Usage.Errorf("the arguments do not fit the schema of %s: %w", tool, err)
	}
	return arguments, nil
}

// schemaOf keeps to the part of JSON Schema that every provider takes: properties even if there are none,
// one type for each, and no additionalProperties.
func schemaOf[Arguments any]() *jsonschema.Schema {
	schema, err := jsonschema.For[Arguments](nil)
	if err != nil {
		panic(err) // the types are this package's own
	}
	simplify(schema)
	return schema
}

// simplify changes the schema of an object, and those of the objects in its lists.
func simplify(schema *jsonschema.Schema) {
	schema.AdditionalProperties = nil
	if schema.Properties == nil {
		schema.Properties = map[string]*jsonschema.Schema{}
	}
	for _, property := range schema.Properties {
		if len(property.Types) == 2 { // null, and the type that a pointer points to
			property.Type = property.Types[1]
			property.Types = nil
		}
		if property.Items != nil && property.Items.Type == "object" {
			simplify(property.Items)
		}
	}
}
