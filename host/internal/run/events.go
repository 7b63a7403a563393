package run

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"os"
	"slices"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/wire"
	"github.com/apx-runtimes/apx/sdk"
)

// Event is one line of a run's event log.
type Event struct {
	Type sdk.EventType `json:"type"`
	Time time.Time     `json:"time"`
	// ID is the run's id.
	ID        string          `json:"id"`
	Text      string          `json:"text,omitempty"`
	SessionID string          `json:"session_id,omitempty"`
	Tool      string          `json:"tool,omitempty"`
	File      string          `json:"file,omitempty"`
	Kind      sdk.FailureKind `json:"kind,omitempty"`
}

// EndEvent closes a stream of events.
type EndEvent struct {
	Type    string         `json:"type"`
	ID      string         `json:"id"`
	Session session.Record `json:"session"`
}

// End returns the last event of a run.
func End(r session.Record) EndEvent { return EndEvent{"end", r.ID, r} }

var pluginEvents = []sdk.EventType{sdk.EventSession, sdk.EventText, sdk.EventTool, sdk.EventRetry, sdk.EventNotice, sdk.EventDone}

type eventLog struct {
	*os.File
	id     string
	redact func(string) string
}

func openEventLog(dir session.RunDir, id string, redact func(string) string) (*eventLog, error) {
	file, err := os.OpenFile(dir.Events(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, files.PrivateFile)
	return &eventLog{File: file, id: id, redact: redact}, err
}

func (l *eventLog) add(events ...sdk.Event) {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	now := session.Now()
	for _, e := range events {
		if slices.Contains(pluginEvents, e.Type) {
			_ = encoder.Encode(Event{
				Type: e.Type, Time: now, ID: l.id, Text: wire.Clip(l.redact(e.Text+e.Tool.Detail), wire.MaxEventText),
				SessionID: e.SessionID, Tool: e.Tool.Name, File: e.Tool.File, Kind: e.Kind,
			})
		}
	}
	_, _ = l.Write(lines.Bytes()) // a full disk may cost events, but must not cost the run
}

// Events passes emit the events of a run and of those that it falls back to. With follow it goes on until the last has ended or ctx is done.
func (l Launcher) Events(ctx context.Context, r session.Record, follow bool, emit func(Event)) {
	for attempt := range l.attempts(r) {
		l.ownEvents(ctx, attempt, follow, emit)
	}
}

func (l Launcher) ownEvents(ctx context.Context, r session.Record, follow bool, emit func(Event)) {
	if r.Format == 0 {
		return
	}
	dir := session.Dir(l.Home, r.ID)
	file, err := os.Open(dir.Events())
	if err != nil {
		return
	}
	defer file.Close()
	reader := bufio.NewReader(file)
	var line []byte
	for {
		last := !follow || !dir.Supervised()
		for ctx.Err() == nil {
			piece, err := reader.ReadBytes('\n')
			if line = append(line, piece...); err != nil {
				break
			}
			var event Event
			if json.Unmarshal(line, &event) == nil {
				emit(event)
			}
			line = line[:0]
		}
		if last {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(20 * time.Millisecond):
		}
	}
}
