// Package eventlog writes and reads the events of one attempt, a line of JSON each.
package eventlog

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/wire"
	"github.com/apx-runtimes/apx/sdk"
)

const followInterval = 20 * time.Millisecond

var knownTypes = []sdk.EventType{sdk.EventSession, sdk.EventText, sdk.EventTool, sdk.EventToolResult, sdk.EventRetry, sdk.EventNotice, sdk.EventDone}

// IsKnown tells whether a log can have events of a type.
func IsKnown(kind sdk.EventType) bool {
	return slices.Contains(knownTypes, kind) || kind == run.EventQuestion || kind == run.EventAnswer
}

// Writer adds to a log. Its methods may be called at the same time.
type Writer struct {
	file   *os.File
	id     string
	redact func(string) string
}

// Create opens the log of the run with this id.
func Create(dir session.RunDir, id string, redact func(string) string) (*Writer, error) {
	file, err := files.OpenLog(dir.Events())
	if err != nil {
		return nil, err
	}
	return &Writer{file: file, id: id, redact: redact}, nil
}

// Add logs those of the events whose type this apx knows.
func (w *Writer) Add(events ...sdk.Event) {
	var entries []run.Event
	now := session.Now()
	for _, e := range events {
		if slices.Contains(knownTypes, e.Type) {
			entries = append(entries, w.entry(e, now))
		}
	}
	w.write(entries...)
}

// AddQuestion logs a question, or its answer if it has one. Its secrets must be blanked already.
func (w *Writer) AddQuestion(q session.Question) {
	entry := run.Event{Type: run.EventQuestion, Time: session.Now(), ID: w.id, Tool: q.Tool, Text: q.Text, Question: q.ID, Answer: q.Answer, By: q.By}
	if !q.IsOpen() {
		entry.Type = run.EventAnswer
	}
	w.write(entry)
}

func (w *Writer) write(entries ...run.Event) {
	var lines bytes.Buffer
	for _, entry := range entries {
		_ = files.WriteJSONLine(&lines, entry) // plain data, into memory
	}
	_, _ = w.file.Write(lines.Bytes()) // a full disk may cost events, but must not cost the run
}

func (w *Writer) entry(e sdk.Event, now time.Time) run.Event {
	entry := run.Event{Type: e.Type, Time: now, ID: w.id, SessionID: e.SessionID, Tool: e.Tool.Name, File: e.Tool.File, Kind: e.Kind}
	if e.Type != sdk.EventToolResult {
		entry.Text = wire.Clip(w.redact(e.Text+e.Tool.Detail), wire.MaxEventText)
		return entry
	}
	entry.Text = wire.Clip(w.redact(e.Text), wire.MaxToolOutput)
	entry.Detail = wire.Clip(w.redact(e.Tool.Detail), wire.MaxEventText)
	entry.Failed = &e.Outcome.Failed
	entry.ExitCode = e.Outcome.ExitCode
	return entry
}

// Notice logs a remark of apx's own.
func (w *Writer) Notice(text string) { w.Add(sdk.Event{Type: sdk.EventNotice, Text: text}) }

// Close closes the log. It may be called on nil.
func (w *Writer) Close() {
	if w != nil {
		w.file.Close()
	}
}

// Read passes emit the events so far.
func Read(ctx context.Context, dir session.RunDir, emit func(run.Event)) error {
	return Follow(ctx, dir, emit, nil)
}

// Follow goes on for as long as the run has a supervisor, and calls idle whenever it has read all that there is. Without idle it is Read.
func Follow(ctx context.Context, dir session.RunDir, emit func(run.Event), idle func()) error {
	file, err := files.Open(dir.Events())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	log := reader{lines: bufio.NewReader(file)}
	for follow := idle != nil; ; {
		// Asked before reading, so that no last event is missed.
		if follow {
			if follow, err = dir.Supervised(); err != nil {
				return err
			}
		}
		if err := log.readToEnd(ctx, emit); err != nil || !follow {
			return err
		}
		idle()
		if !poll.Sleep(ctx, followInterval) {
			return ctx.Err()
		}
	}
}

type reader struct {
	lines *bufio.Reader
	// line is what has been written of the next one so far.
	line []byte
}

func (r *reader) readToEnd(ctx context.Context, emit func(run.Event)) error {
	for ctx.Err() == nil {
		piece, err := r.lines.ReadBytes('\n')
		r.line = append(r.line, piece...)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		var event run.Event
		if json.Unmarshal(r.line, &event) == nil { // else a full disk has torn it
			emit(event)
		}
		r.line = r.line[:0]
	}
	return ctx.Err()
}
