package acp

import (
	"cmp"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk/needs"
)

// The kinds of call that a level below full can allow.
const (
	kindRead    = "read"
	kindSearch  = "search"
	kindEdit    = "edit"
	kindExecute = "execute"
)

// kindOutside is apx's own, for a call that may do anything to a path outside the working folder.
const kindOutside = "outside"

// pathKeys are those under which agents put paths in a call's input.
var pathKeys = []string{"path", "paths", "files", "file_path", "file_paths", "filePath", "filepath", "fileName", "movePath"}

// action is what a call would do.
type action struct {
	// tool is for people, and kind for the policy.
	tool, kind string
	commands   []string
	paths      []string
}

// action reads a call. earlier is that call as it was announced, if it was.
func (cl client) action(call, earlier toolCall) action {
	if cl.correct == nil {
		return actionOf(call)
	}
	return cl.correct(actionOf(call), call, earlier)
}

func actionOf(call toolCall) action {
	a := action{tool: call.Kind, kind: call.Kind}
	if call.Kind == "" || call.Kind == "other" || call.Kind == "think" {
		name, _, _ := strings.Cut(call.Title, ": ")
		a.tool = cmp.Or(name, "tool")
	}
	if call.Kind == kindExecute {
		a.commands = commandsOf(call)
		return a
	}
	for _, location := range call.Locations {
		a.paths = append(a.paths, location.Path)
	}
	for _, path := range needs.Strings(decode[any](call.RawInput), pathKeys...) {
		if !slices.Contains(a.paths, path) {
			a.paths = append(a.paths, path)
		}
	}
	return a
}

// commandsOf is empty unless it has all that would run. Copilot gives both keys, and in the second only the command's parts.
func commandsOf(call toolCall) []string {
	input := decode[map[string]any](call.RawInput)
	if command, isText := input["command"].(string); isText {
		return []string{command}
	}
	list, _ := input["commands"].([]any)
	var commands []string
	for _, item := range list {
		command, isText := item.(string)
		if !isText {
			return nil
		}
		commands = append(commands, command)
	}
	return commands
}

// text is the whole command or path, or "" if the agent gave neither.
func (a action) text() string {
	if a.kind == kindRead || a.kind == kindEdit || a.kind == kindOutside {
		return strings.Join(a.paths, "\n")
	}
	return strings.Join(a.commands, "\n")
}
