package client

import (
	"cmp"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk/needs"
)

// The kinds of call that a level below full can allow.
const (
	KindRead    = "read"
	KindSearch  = "search"
	KindEdit    = "edit"
	KindDelete  = "delete"
	KindMove    = "move"
	KindExecute = "execute"
)

// KindOutside is apx's own, for a call that may do anything to a path outside the working folder.
const KindOutside = "outside"

// pathKeys are those under which agents put paths in a call's input.
var pathKeys = []string{"path", "paths", "files", "file_path", "file_paths", "filePath", "filepath", "fileName", "movePath"}

// moveKeys are those for the two ends of a move.
var moveKeys = []string{
	"source", "source_path", "sourcePath", "src", "from", "old_path", "oldPath",
	"destination", "destination_path", "destinationPath", "dest", "dst", "to", "new_path", "newPath", "target", "target_path", "targetPath",
}

// Action is what a call would do.
type Action struct {
	// Tool is for people, and kind for the policy.
	Tool, Kind string
	Commands   []string
	Paths      []string
}

// action reads a call. earlier is that call as it was announced, if it was.
func (cl Client) action(call, earlier ToolCall) Action {
	if cl.Correct == nil {
		return actionOf(call)
	}
	return cl.Correct(actionOf(call), call, earlier)
}

func actionOf(call ToolCall) Action {
	a := Action{Tool: call.Kind, Kind: call.Kind}
	if call.Kind == "" || call.Kind == "other" || call.Kind == "think" {
		name, _, _ := strings.Cut(call.Title, ": ")
		a.Tool = cmp.Or(name, "tool")
	}
	if call.Kind == KindExecute {
		a.Commands = commandsOf(call)
		return a
	}
	var paths []string
	for _, location := range call.Locations {
		paths = append(paths, location.Path)
	}
	input := Decode[any](call.RawInput)
	paths = append(paths, needs.Strings(input, pathKeys...)...)
	if call.Kind == KindMove {
		paths = append(paths, needs.Strings(input, moveKeys...)...)
	}
	for _, path := range paths {
		if !slices.Contains(a.Paths, path) {
			a.Paths = append(a.Paths, path)
		}
	}
	return a
}

// commandsOf is empty unless it has all that would run. Copilot gives both keys, and in the second only the command's parts.
func commandsOf(call ToolCall) []string {
	input := Decode[map[string]any](call.RawInput)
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

func (a Action) isChange() bool {
	return a.Kind == KindEdit || a.Kind == KindDelete || a.Kind == KindMove
}

// text is the whole command or path, or "" if the agent gave neither.
func (a Action) text() string {
	if a.Kind == KindRead || a.isChange() || a.Kind == KindOutside {
		return strings.Join(a.Paths, "\n")
	}
	return strings.Join(a.Commands, "\n")
}
