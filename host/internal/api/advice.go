package api

// Every reply to the page passes through here, so that no route can give it advice that only fits a terminal.

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/web"
	"github.com/apx-runtimes/apx/sdk"
)

// worded returns a body as it is for a client with the token, and with its messages reworded for the page.
func (c *call) worded(body any) any {
	if c.hasToken(c.Request) {
		return body
	}
	decoder := json.NewDecoder(bytes.NewReader(oneLine(body)))
	decoder.UseNumber()
	var tree any
	if decoder.Decode(&tree) != nil {
		return body
	}
	var about web.Subject
	if strings.Contains(c.Pattern, "/runtime-sessions/") {
		about = web.Subject{Name: c.PathValue("id"), Failed: strings.HasSuffix(c.Pattern, "/retry")}
	}
	rewordWithin(tree, about)
	return tree
}

func rewordWithin(node any, about web.Subject) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			rewordWithin(item, about)
		}
	case map[string]any:
		id, _ := node["id"].(string)
		if outcome, isRun := node["outcome"].(string); isRun && id != "" {
			about = web.Subject{Name: id, Failed: !session.Outcome(outcome).IsSuccess() && outcome != string(session.Running)}
		}
		for key, value := range node {
			switch key {
			case "labels", "structured": // Their keys are the user's.
			case "hint", "warnings", "waiting_reason", "retry_refusal":
				node[key] = reworded(value, "", about)
			case "denied":
				node[key] = reworded(value, session.RefusalPrefix, about)
			case "error": // That of a record may quote a CLI, which has flags of its own.
				if kind, isRecord := node["error_kind"]; !isRecord || kind == string(sdk.KindBudget) {
					node[key] = reworded(value, "", about)
				}
			default:
				rewordWithin(value, about)
			}
		}
	}
}

// reworded takes a message or a list of them, and leaves alone those that lack the prefix.
func reworded(value any, prefix string, about web.Subject) any {
	switch value := value.(type) {
	case string:
		if strings.HasPrefix(value, prefix) {
			return web.Reword(value, about)
		}
	case []any:
		for i, item := range value {
			value[i] = reworded(item, prefix, about)
		}
	}
	return value
}
