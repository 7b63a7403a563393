package acp

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

type twoWay interface {
	sdk.Runtime
	sdk.Converser
}

// exchange is a run in which the test is the agent.
type exchange struct {
	t       *testing.T
	runtime twoWay
	c       sdk.Context
	command sdk.Command
	talk    sdk.Conversation

	stdout, stderr strings.Builder
	// all is the sum of the reactions so far.
	all     sdk.Reaction
	allowed []string
}

func begin(t *testing.T, runtime twoWay, c sdk.Context, r sdk.Request) *exchange {
	t.Helper()
	command, err := runtime.BuildArgs(t.Context(), c, r)
	sdktest.Must(t, err)
	c.State = command.State
	talk, err := runtime.Converse(t.Context(), c, r)
	sdktest.Must(t, err)
	return &exchange{t: t, runtime: runtime, c: c, command: command, talk: talk}
}

// step is the id that the client gives each of its requests.
type step int

const (
	stepInitialize step = iota + 1
	stepOpen
	stepMode
	stepModel
	stepPrompt
	stepSettle
)

const (
	ableAgent = `{"protocolVersion":1,"agentCapabilities":{"loadSession":true,"promptCapabilities":{"image":true},"mcpCapabilities":{"http":true}}}`
	opened    = `{"sessionId":"s1"}`
	endTurn   = `{"stopReason":"end_turn"}`
)

// prompted is an exchange in which the prompt has just been sent.
func prompted(t *testing.T, runtime twoWay, c sdk.Context, r sdk.Request) *exchange {
	t.Helper()
	e := begin(t, runtime, c, r)
	e.says(answer(stepInitialize, ableAgent), answer(stepOpen, opened), answer(stepSettle, `{}`), answer(stepMode, `{}`))
	return e
}

// says prints lines, in which {dir} is the working folder, and returns what the agent is sent in return.
func (e *exchange) says(lines ...string) string {
	var sent strings.Builder
	for _, line := range lines {
		line = strings.ReplaceAll(line, "{dir}", e.c.Dir)
		e.stdout.WriteString(line + "\n")
		sent.WriteString(e.note(e.talk.Output(sdk.Line{Text: []byte(line)})))
	}
	return sent.String()
}

func (e *exchange) logs(line string) {
	e.stderr.WriteString(line + "\n")
	e.note(e.talk.Output(sdk.Line{Text: []byte(line), Stderr: true}))
}

func (e *exchange) answers(id string, allowed bool) string {
	if allowed {
		e.allowed = append(e.allowed, id)
	}
	return e.note(e.talk.Answer(id, allowed))
}

func (e *exchange) note(r sdk.Reaction) string {
	e.all.Events = append(e.all.Events, r.Events...)
	e.all.Stdin = append(e.all.Stdin, r.Stdin...)
	e.all.Questions = append(e.all.Questions, r.Questions...)
	e.all.Withdrawn = append(e.all.Withdrawn, r.Withdrawn...)
	e.all.CloseStdin = e.all.CloseStdin || r.CloseStdin
	return string(r.Stdin)
}

// events spells them as lines such as "text hello".
func (e *exchange) events() string {
	var lines []string
	for _, event := range e.all.Events {
		line := fmt.Sprint(event.Type, " ", event.Kind, " ", event.SessionID, " ", event.Tool, " ", event.Text)
		if event.Outcome.Failed {
			line += fmt.Sprintf(" failed(%d)", event.Outcome.ExitCode)
		}
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return strings.Join(lines, "\n")
}

func (e *exchange) result() sdk.Result {
	e.t.Helper()
	folder := e.t.TempDir()
	result, err := e.runtime.ParseResult(e.t.Context(), e.c, sdk.Outcome{
		End: sdk.EndExit, Allowed: e.allowed,
		StdoutFile: sdktest.WriteFile(e.t, folder, "stdout", e.stdout.String()),
		StderrFile: sdktest.WriteFile(e.t, folder, "stderr", e.stderr.String()),
	})
	sdktest.Must(e.t, err)
	return result
}

func (e *exchange) wantReply(reply string) sdk.Result {
	e.t.Helper()
	result := e.result()
	if result.Reply != reply || result.Failure != nil {
		e.t.Errorf("got the reply %q and the failure %+v, want %q", result.Reply, result.Failure, reply)
	}
	return result
}

func (e *exchange) wantFailure(kind sdk.FailureKind, phrase string) {
	e.t.Helper()
	if f := e.result().Failure; f == nil || f.Kind != kind || !strings.Contains(f.Message, phrase) {
		e.t.Errorf("got the failure %+v, want %s with %q", f, kind, phrase)
	}
}

func wantIn(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%s is not in:\n%s", phrase, text)
		}
	}
}

func answer(id step, result string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"result":%s}`, id, result)
}

func refusal(id step, failure string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"error":%s}`, id, failure)
}

func updateOf(kind, fields string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s1","update":{"sessionUpdate":%q,%s}}}`, kind, fields)
}

func chunk(text string) string { return chunkOf("", text) }

func chunkOf(messageID, text string) string {
	return updateOf("agent_message_chunk", fmt.Sprintf(`"messageId":%q,"content":{"type":"text","text":%q}`, messageID, text))
}

// asks has the id of the prompt, since an agent's ids overlap the client's.
func asks(call string) string {
	return `{"jsonrpc":"2.0","id":5,"method":"session/request_permission","params":{"sessionId":"s1","toolCall":{"toolCallId":"c1",` + call + `},` +
		`"options":[{"optionId":"ever","kind":"allow_always"},{"optionId":"never","kind":"reject_always"},` +
		`{"optionId":"yes","kind":"allow_once"},{"optionId":"wider","kind":"allow_once"},{"optionId":"no","kind":"reject_once"}]}}`
}

func fullRequest() sdk.Request { return sdktest.Request(sdk.Full) }

func followUp(level sdk.Permission) sdk.Request {
	r := sdktest.Resume(sdk.ModeFollowUp)
	r.Permission = level
	r.SessionID = "s1"
	return r
}
