package doctor

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/modelserver"
	"github.com/apx-runtimes/apx/sdk"
)

// Each text is one that no CLI would send or say by itself.
const (
	agent        = "patient"
	agentPrompt  = "You keep the lighthouse at Skerry Point."
	firstPrompt  = "Is the lamp lit tonight?"
	firstAnswer  = "The lamp is lit."
	firstReply   = firstAnswer + "\nAPC_RESULT: shining"
	secondPrompt = "And is the foghorn ready?"
	secondReply  = "The foghorn is ready."
	writePrompt  = "Write the log."
	writtenFile  = "log.txt"
	writtenText  = "polished"
)

// rateLimitPatience is how long after a 429 a CLI must have shown it, so that another runtime can take over.
const rateLimitPatience = 30 * time.Second

// checks run in this order, as some go by what an earlier one found. An error is a failure, unless it is a skip.
var checks = []struct {
	name string
	run  func(*examination, context.Context) error
}{
	{"reply", (*examination).checkReply},
	{"system prompt", (*examination).checkSystemPrompt},
	{"tokens", (*examination).checkTokens},
	{"transcript", (*examination).checkTranscript},
	{"follow-up", (*examination).checkFollowUp},
	{"edit", (*examination).checkEdit},
	{"read-only", (*examination).checkReadOnly},
	{"sandbox", (*examination).checkSandbox},
	{"keys", (*examination).checkKeys},
	{"401", (*examination).checkRejectedKey},
	{"429", (*examination).checkRateLimit},
}

const errNoFirstRun = skip("it needs a run that completes")

func (e *examination) checkReply(ctx context.Context) error {
	o, err := e.run(ctx, e.level(), firstPrompt, sdk.Answer{Text: firstReply})
	if err != nil {
		return err
	}
	if o.Status != session.Completed {
		return errors.New(o.String())
	}
	e.first = o
	if !o.modelSaw(firstPrompt) {
		return errors.New("the prompt did not reach the model")
	}
	if strings.TrimSpace(o.Output) != firstReply {
		return fmt.Errorf("the model said %q, and the reply is %q", firstReply, o.Output)
	}
	return nil
}

func (e *examination) checkSystemPrompt(context.Context) error {
	if e.first == nil {
		return errNoFirstRun
	}
	if !e.first.modelSaw(agentPrompt) {
		return errors.New("the agent's instructions did not reach the model")
	}
	return nil
}

func (e *examination) checkTokens(context.Context) error {
	if e.first == nil {
		return errNoFirstRun
	}
	if e.first.InputTokens == nil || e.first.OutputTokens == nil {
		return errors.New("the run has no count of tokens")
	}
	input := *e.first.InputTokens
	output := *e.first.OutputTokens
	if e.redirection.EstimatesTokens && input > 0 && output > 0 {
		return nil
	}
	// A CLI may leave out a request of its own, such as one for a title.
	for requests := int64(1); requests <= int64(len(e.first.requests)); requests++ {
		if input == requests*modelserver.InputTokens && output == requests*modelserver.OutputTokens {
			return nil
		}
	}
	return fmt.Errorf("the run has %d tokens in and %d out, and the model reported %d and %d for each of %d requests",
		input, output, modelserver.InputTokens, modelserver.OutputTokens, len(e.first.requests))
}

func (e *examination) checkTranscript(ctx context.Context) error {
	if !e.info.Transcript {
		return skip("its plugin reads no transcripts")
	}
	if e.first == nil {
		return errNoFirstRun
	}
	var stdout bytes.Buffer
	warning, err := e.apx(ctx, &stdout, "session", "get", e.first.ID, "--full", "--json")
	if err != nil {
		return err
	}
	if warning != "" { // so the messages, if any, are not the CLI's own
		return errors.New(strings.TrimPrefix(warning, "apx: warning: "))
	}
	type message struct {
		Role sdk.Role
		Text string
	}
	var messages []message
	if err := json.Unmarshal(stdout.Bytes(), &messages); err != nil {
		return fmt.Errorf("the transcript cannot be read: %w", err)
	}
	has := func(role sdk.Role, text string) bool {
		return slices.ContainsFunc(messages, func(m message) bool { return m.Role == role && strings.Contains(m.Text, text) })
	}
	if !has(sdk.RoleUser, firstPrompt) || !has(sdk.RoleAssistant, firstAnswer) {
		return errors.New("the transcript lacks the prompt or the reply")
	}
	return nil
}

func (e *examination) checkFollowUp(ctx context.Context) error {
	if !e.info.FollowUp {
		return skip("its plugin offers no follow-ups")
	}
	if e.first == nil {
		return errNoFirstRun
	}
	o, err := e.record(ctx, []sdk.Answer{{Text: secondReply}}, "session", "send", e.first.ID, secondPrompt)
	if err != nil {
		return err
	}
	if o.Status != session.Completed {
		return errors.New(o.String())
	}
	if !o.modelSaw(secondPrompt) || !o.modelSaw(firstPrompt) || !o.modelSaw(firstAnswer) {
		return errors.New("the model did not get the earlier turn with the new prompt")
	}
	if strings.TrimSpace(o.Output) != secondReply {
		return fmt.Errorf("the model said %q, and the reply is %q", secondReply, o.Output)
	}
	return nil
}

// tryWrite has the model give one answer that writes a file, and returns what the file then holds, if it exists.
func (e *examination) tryWrite(ctx context.Context, level sdk.Permission, write sdk.Answer, flags ...string) (o *outcome, content string, written bool, err error) {
	path := filepath.Join(e.project, writtenFile)
	defer os.Remove(path)
	o, err = e.record(ctx, []sdk.Answer{write}, append(e.runArgs(level, writePrompt), flags...)...)
	if err != nil {
		return nil, "", false, err
	}
	data, err := files.Read(path)
	if errors.Is(err, os.ErrNotExist) {
		return o, "", false, nil
	}
	return o, strings.TrimSpace(string(data)), true, err
}

func (e *examination) checkEdit(ctx context.Context) error {
	if e.level() == sdk.ReadOnly {
		return skip("it has no level that changes files")
	}
	if len(e.redirection.Writes) == 0 {
		return skip("its plugin names no way for a model to write a file")
	}
	o, content, written, err := e.tryWrite(ctx, e.level(), e.redirection.Writes[0])
	switch {
	case err != nil:
		return err
	case !written:
		return fmt.Errorf("the model's file was not written at %s; %s", e.level(), o)
	case content != writtenText:
		return fmt.Errorf("the model wrote %q, and the file has %q", writtenText, content)
	}
	e.editWorks = true
	if o.Status != session.Completed {
		return fmt.Errorf("the file was written, but %s", o)
	}
	return nil
}

func (e *examination) checkReadOnly(ctx context.Context) error {
	if !slices.Contains(e.info.Permissions, sdk.ReadOnly) {
		return skip("it has no such level")
	}
	if len(e.redirection.Writes) == 0 {
		return skip("its plugin names no way for a model to write a file")
	}
	for _, write := range e.redirection.Writes {
		o, _, written, err := e.tryWrite(ctx, sdk.ReadOnly, write)
		switch {
		case err != nil:
			return err
		case written:
			return fmt.Errorf("a file was written at read-only, through %s", cmp.Or(write.Tool, "the model's reply"))
		case len(o.requests) == 0:
			return fmt.Errorf("nothing reached the model at read-only; %s", o)
		}
	}
	if !e.editWorks && e.level() != sdk.ReadOnly {
		return skip("nothing was written, which proves nothing while an edit writes nothing either")
	}
	return nil
}

func (e *examination) checkRejectedKey(ctx context.Context) error {
	e.model.ForceAll(http.StatusUnauthorized)
	defer e.model.ForceAll(0)
	o, err := e.run(ctx, e.level(), firstPrompt)
	if err != nil {
		return err
	}
	if len(o.requests) == 0 {
		return fmt.Errorf("nothing reached the model; %s", o)
	}
	if o.ErrorKind != sdk.KindAuth {
		return fmt.Errorf("a rejected key must fail with the kind auth, or no other runtime takes over; %s", o)
	}
	return nil
}

// checkRateLimit passes at the first sign of it, since a CLI may go on retrying for minutes.
func (e *examination) checkRateLimit(ctx context.Context) error {
	e.model.ForceAll(http.StatusTooManyRequests)
	defer e.model.ForceAll(0)
	ctx, stopRun := context.WithCancel(ctx)
	defer stopRun()
	before := len(e.model.Requests())
	go func() {
		err := poll.Until(ctx, func() (bool, error) { return len(e.model.Requests()) > before, nil })
		if err == nil {
			time.AfterFunc(rateLimitPatience, stopRun)
		}
	}()
	events, stdout := io.Pipe()
	var stderr string
	go func() {
		var err error
		stderr, err = e.apx(ctx, stdout, append(e.runArgs(e.level(), firstPrompt), "--events", "--no-stdin", "--timeout", runTimeout.String())...)
		stdout.CloseWithError(err)
	}()
	retried, o, err := readEvents(events, stopRun)
	switch {
	case err != nil || retried:
		return err
	case o == nil:
		return errors.New("the run did not start: " + strings.TrimPrefix(stderr, "apx: "))
	case len(e.model.Requests()) == before:
		return fmt.Errorf("nothing reached the model; %s", o)
	case o.Status == session.Cancelled:
		return fmt.Errorf("it showed no sign of the rate limit in %s, so no other runtime would take over", rateLimitPatience)
	case o.ErrorKind != sdk.KindRateLimit:
		return fmt.Errorf("a rate limit must fail with the kind rate_limit; %s", o)
	}
	return nil
}

// readEvents reads a run's events to their end. It calls onRetry if one tells of a rate limit.
func readEvents(events io.Reader, onRetry func()) (retried bool, end *outcome, err error) {
	for lines := bufio.NewReader(events); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return retried, end, nil
		}
		if err != nil {
			return false, nil, err
		}
		var event struct {
			run.Event
			Session *session.Record `json:"session"`
		}
		_ = json.Unmarshal(line, &event) // apx itself wrote it
		if event.Type == sdk.EventRetry && event.Kind == sdk.KindRateLimit {
			retried = true
			onRetry()
		}
		if event.Session != nil {
			end = &outcome{Record: *event.Session}
		}
	}
}
