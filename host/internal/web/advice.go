package web

// apx words its messages for a terminal. This words them for a person at the page.

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/plain"
)

// Subject is the session that a message is about, if any.
type Subject struct {
	Name string
	// Failed tells that the way on is a retry, and not a follow-up.
	Failed bool
}

// fields has the label of each flag that the page has a field for.
var fields = map[string]string{
	"runtime": "Runtime", "permission": "Permission", "project": "Project", "file": "Changed file",
	"name": "Name", "model": "Model", "max-turns": "Most turns", "max-cost": "Most cost, in dollars", "ask": "Ask me before a denial",
	"raw-prompt": "Expand /commands, @files", "allow": "Allowed commands", "label": "Labels", "attach": "Attachments",
	"schema": "Schema of the answer", "mcp": "MCP servers",
}

// checkboxes has the label of each flag that only a new run has a box for.
var checkboxes = map[string]string{"worktree": "Work on a copy of my files", "sandbox": "Hide my other files and the network from it"}

// The commands that take a flag. ID stands for the session, and FLAG for the flag with its value.
const (
	runCommand   = "apx run FLAG PROMPT"
	sendCommand  = "apx session send ID FLAG PROMPT"
	retryCommand = "apx session retry ID FLAG"
	// anyStart is whichever of those three fits the subject.
	anyStart = ""
)

// commands has the other flags, each with what stands for its value, if it takes one.
var commands = map[string]struct{ command, value string }{
	"timeout": {anyStart, "DURATION"}, "wait-for-quota": {anyStart, "DURATION"}, "runtime-arg": {anyStart, "ARG"},
	"check": {anyStart, "COMMAND"}, "protect": {anyStart, "GLOB"}, "retries": {anyStart, "N"},
	"sandbox": {anyStart, ""}, "no-sandbox": {anyStart, ""}, "dry-run": {anyStart, ""}, "log-level": {anyStart, "debug"},
	"allow-host": {anyStart, "HOST"}, "allow-read": {anyStart, "PATH"}, "allow-write": {anyStart, "PATH"}, "allow-env": {anyStart, "NAME"},
	"agent": {runCommand, "SLUG"}, "cwd": {runCommand, "DIR"}, "pool": {runCommand, "NAME"}, "no-worktree": {runCommand, ""},
	"setup": {runCommand, "COMMAND"}, "copy": {runCommand, "GLOB"}, "base": {runCommand, "REF"},
	"queue": {sendCommand, ""}, "interrupt": {sendCommand, ""},
	"from": {"apx plugin pin PLUGIN FLAG", "MANIFEST"},
}

// pieces matches code, quoted input, or a flag with the next word if that looks like a value and not like prose.
var pieces = regexp.MustCompile(`(?:\bwith )?` + "`[^`]*`" + `|"[^"]*"|\B--([a-z]+(?:-[a-z]+)*)( (?:'[^']*'|"[^"]*"|debug\b|[^\s,;` + "`" + `]*(?:[/~\d]|\.\w)[^\s,;)]*))?`)

// sessionCommand matches a command with no flag, and takes the "with" before it, which does not fit every control.
var sessionCommand = regexp.MustCompile("(with )?`apx session (retry|send|diff|get)(?: ([^ `]+))?(?: TEXT)?`")

// Reword names the page's field or button in place of a flag or a command or, where there is none, gives a whole command.
// A flag that is not apx's stays, as does all within quotes.
func Reword(message string, about Subject) string {
	return pieces.ReplaceAllStringFunc(message, func(piece string) string {
		if match := sessionCommand.FindStringSubmatch(piece); match != nil && match[0] == piece {
			return about.control(match[1], match[2], match[3])
		}
		match := pieces.FindStringSubmatch(piece)
		flag, given := match[1], match[2]
		if label, has := fields[flag]; has {
			return "“" + label + "”" + given
		}
		usage, has := commands[flag]
		// A session can go on in the sandbox, but only by a command.
		if label, isBox := checkboxes[flag]; isBox && (!has || about.Name == "") {
			return "“" + label + "” in New run" + given
		}
		switch {
		case !has:
			return piece
		case usage.value == "":
			return about.code(usage.command, "--"+flag) + given
		case given == "":
			given = " " + usage.value
		}
		return about.code(usage.command, "--"+flag+given)
	})
}

// control names the part of the subject's view that does what a command does, or else gives the whole command.
func (s Subject) control(with, verb, id string) string {
	named := Subject{Name: cmp.Or(id, s.Name)}
	isOwn := s.Name != "" && named.Name == s.Name
	switch {
	case isOwn && verb == "retry" && s.Failed:
		return with + "“Retry”"
	case isOwn && verb == "send":
		return with + "“Follow up”"
	case isOwn && verb == "diff" && with != "":
		return "under “Diff”"
	case isOwn && verb == "diff":
		return "“Diff”"
	case verb == "send":
		return with + named.code(sendCommand, "")
	}
	return with + named.code("apx session "+verb+" ID", "")
}

func (s Subject) code(command, flag string) string {
	switch {
	case command != anyStart:
	case s.Name == "":
		command = runCommand
	case s.Failed:
		command = retryCommand
	default:
		command = sendCommand
	}
	id := "ID"
	if s.Name != "" {
		id = plain.Quote(s.Name)
	}
	return "`" + strings.NewReplacer(" ID", " "+id, " FLAG", strings.TrimRight(" "+flag, " ")).Replace(command) + "`"
}
