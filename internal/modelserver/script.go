package modelserver

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/apx-runtimes/apx/sdk"
)

// The answers that no directive spells out.
const (
	DefaultReply = "scripted reply"
	DoneReply    = "tools finished"
)

// directive is compiled on first use, which keeps it out of every start of apx.
var directive = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)<<(say|shell|write|tool|http|hang)\b ?(.*?)>>`)
})

// step is one answer: a status, silence, a tool call, or else text.
type step struct {
	status int
	hang   bool
	call   func(toolbox) toolCall
	text   string
}

type toolCall struct {
	name      string
	arguments json.RawMessage
}

// toolbox spells the two common calls for one CLI.
type toolbox struct {
	shell func(command string) toolCall
	write func(path, text string) toolCall
}

func parseScript(prompt string) []step {
	var script []step
	end := -1
	for _, at := range directive().FindAllStringSubmatchIndex(prompt, -1) {
		if at[0] != end {
			script = nil
		}
		script = append(script, parseStep(prompt[at[2]:at[3]], prompt[at[4]:at[5]]))
		end = at[1]
	}
	return script
}

func stepsOf(answers []sdk.Answer) []step {
	var script []step
	for _, answer := range answers {
		if answer.Tool == "" {
			script = append(script, step{text: answer.Text})
		} else {
			script = append(script, parseStep("tool", answer.Tool+" "+answer.Arguments))
		}
	}
	return script
}

func nextStep(script []step, toolResults int) step {
	switch {
	case script == nil:
		return step{text: DefaultReply}
	case toolResults >= len(script):
		return step{text: DoneReply}
	}
	return script[toolResults]
}

func parseStep(verb, argument string) step {
	first, rest, _ := strings.Cut(argument, " ")
	switch verb {
	case "shell":
		return step{call: func(t toolbox) toolCall { return t.shell(argument) }}
	case "write":
		return step{call: func(t toolbox) toolCall { return t.write(first, rest) }}
	case "tool":
		if !json.Valid([]byte(rest)) {
			return step{status: http.StatusBadRequest}
		}
		return step{call: func(toolbox) toolCall { return toolCall{first, json.RawMessage(rest)} }}
	case "http":
		status, err := strconv.Atoi(argument)
		if err != nil || http.StatusText(status) == "" {
			status = http.StatusBadRequest
		}
		return step{status: status}
	case "hang":
		return step{hang: true}
	}
	return step{text: strings.ReplaceAll(argument, `\n`, "\n")}
}

// plainTools is the toolbox of a CLI whose tools differ from the others' only in their names.
func plainTools(shell, write, pathKey string) toolbox {
	return toolbox{
		shell: func(command string) toolCall {
			return toolCall{shell, encode(object{"command": command, "description": "Scripted command"})}
		},
		write: func(path, text string) toolCall {
			return toolCall{write, encode(object{pathKey: path, "content": text})}
		},
	}
}

// halves cuts streamed text in two, so that a client that fails to join fragments is found out.
func halves(text string) []string {
	runes := []rune(text)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}

func newID(prefix string) string { return prefix + "_" + rand.Text() }
