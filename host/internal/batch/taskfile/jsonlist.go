package taskfile

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// opensJSONList tells a list with a mistake in it from plain text that starts with a bracket, as in "[bug] Fix it".
func opensJSONList(text, extension string) bool {
	first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return strings.TrimSpace(first) == "[" || strings.HasPrefix(first, `[{"`) || extension == ".json" && strings.HasPrefix(first, "[")
}

// readJSONList reads one list of objects and prompts.
func readJSONList(text string, tasks *collector) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok {
		tasks.refuse(1+strings.Count(text[:max(syntax.Offset-1, 0)], "\n"), "not valid JSON: %w", syntax)
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	if _, err := decoder.Token(); err != nil {
		return err
	}
	number, counted := 1, 0
	for decoder.More() && !tasks.isFull() {
		var typed json.RawMessage
		if err := decoder.Decode(&typed); err != nil {
			return err
		}
		start := int(decoder.InputOffset()) - len(typed)
		number += strings.Count(text[counted:start], "\n")
		counted = start
		var prompt string
		var object files.Object
		switch {
		case typed[0] == '"' && json.Unmarshal(typed, &prompt) == nil:
			tasks.addPrompt(number, "", prompt)
		case typed[0] == '{' && json.Unmarshal(typed, &object) == nil:
			tasks.addObject(number, object)
		default:
			tasks.refuse(number, "a task is a prompt in quotes, or an object that has one")
		}
	}
	return nil
}
