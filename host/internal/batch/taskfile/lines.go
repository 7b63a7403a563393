package taskfile

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
)

const notText = "this is not text; save the file as UTF-8"

// readLines reads JSON lines if isJSON is set or the first task is an object, and otherwise one prompt a line.
func readLines(text string, isJSON bool, tasks *collector) {
	number, begun := 0, false
	for typed := range strings.Lines(text) {
		number++
		typed = strings.TrimSpace(strings.TrimPrefix(typed, "\uFEFF")) // Files that were joined have this mark in the middle.
		if typed == "" || strings.HasPrefix(typed+" ", "# ") {
			continue
		}
		isObject := strings.HasPrefix(typed, "{")
		isJSON = isJSON || !begun && isObject
		begun = true
		switch {
		case isJSON:
			readJSONLine(number, typed, tasks)
		case isObject && json.Valid([]byte(typed)):
			tasks.refuse(number, "this line is JSON, but the first task is plain text; make them all one or the other, or put # before a title")
		case strings.HasPrefix(typed, "```"):
			tasks.refuse(number, "this is a Markdown fence, and would be run as a prompt; take it out")
		case strings.ContainsRune(typed, 0):
			tasks.refuse(number, notText)
		default:
			tasks.addPrompt(number, "", typed)
		}
		if tasks.isFull() {
			return
		}
	}
}

func readJSONLine(number int, typed string, tasks *collector) {
	var object files.Object
	err := json.Unmarshal([]byte(typed), &object)
	if err == nil && object != nil {
		tasks.addObject(number, object)
		return
	}
	cause := "it is no JSON object"
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		cause = "not valid JSON: " + syntax.Error()
	}
	tasks.refuse(number, `%s; write each task on one line, as {"name": "…", "prompt": "…"}`, cause)
}
