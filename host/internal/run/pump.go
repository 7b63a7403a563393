package run

import (
	"bytes"
	"context"
	"errors"
	"math"
	"os"
	"time"

	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/internal/wire"
	"github.com/apx-runtimes/apx/sdk"
)

const chunkSize = 64 << 10

// pump carries a run's output from its files to the plugin, and the plugin's events to the log.
type pump struct {
	run *supervision
	// steering gets retries, the first progress after one, and done.
	steering chan sdk.Event
	// overlong is closed when a line passes the limit.
	overlong chan struct{}
	// sessionID can be read after finish.
	sessionID string

	more, complete, stopped chan struct{}
	cancel                  context.CancelFunc
	logged                  int
	retrying                bool
}

func (s *supervision) startPump() *pump {
	ctx, cancel := context.WithCancel(context.Background())
	p := &pump{
		run: s, steering: make(chan sdk.Event), overlong: make(chan struct{}), cancel: cancel,
		more: make(chan struct{}, 1), complete: make(chan struct{}), stopped: make(chan struct{}),
	}
	go func() {
		defer close(p.stopped)
		if s.runtime.Info.Events {
			err := s.runtime.Call(ctx, func(c *pluginclient.Client) error { return p.stream(ctx, c) })
			if err == nil || ctx.Err() != nil {
				return
			}
			s.events.add(sdk.Event{Type: sdk.EventNotice, Text: "the run goes on without live events: " + err.Error()})
		}
		_ = p.feed(ctx, nil, func(bool, []byte) error { return nil }) // only to hold lines to their limit
	}()
	return p
}

func (p *pump) wake() { nudge(p.more) }

// finish waits until the output so far has been dealt with, but no longer than patience, unless that is 0.
func (p *pump) finish(ctx context.Context, patience time.Duration) {
	defer p.cancel()
	if patience > 0 {
		defer time.AfterFunc(patience, p.cancel).Stop()
	} else {
		defer context.AfterFunc(ctx, p.cancel)()
	}
	close(p.complete)
	<-p.stopped
}

// stream feeds a plugin from the start of the output, and logs only the events that an earlier plugin did not give.
func (p *pump) stream(ctx context.Context, client *pluginclient.Client) error {
	repeats := p.logged
	stream, err := client.Events(ctx, p.run.setting, func(events []sdk.Event) {
		skipped := min(repeats, len(events))
		repeats -= skipped
		p.take(events[skipped:])
	})
	if err != nil {
		return err
	}
	fed := p.feed(ctx, stream.Ended(), stream.Send)
	if err := stream.Finish(); err != nil {
		return err
	}
	return fed
}

func (p *pump) take(events []sdk.Event) {
	p.logged += len(events)
	p.run.events.add(events...)
	for _, event := range events {
		switch event.Type {
		case sdk.EventSession:
			p.sessionID = event.SessionID
		case sdk.EventRetry, sdk.EventDone:
			p.steer(event)
		case sdk.EventText, sdk.EventTool:
			if p.retrying {
				p.steer(event)
			}
		}
	}
}

func (p *pump) steer(event sdk.Event) {
	p.retrying = event.Type == sdk.EventRetry
	select {
	case p.steering <- event:
	case <-p.complete:
	}
}

// feed passes the output to send as it grows, until it is complete or has a line that is too long.
func (p *pump) feed(ctx context.Context, ended <-chan struct{}, send func(stderr bool, data []byte) error) error {
	var tails [2]*tail
	for i, path := range []string{p.run.dir.Stdout(), p.run.dir.Stderr()} {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		tails[i] = &tail{file: file, end: math.MaxInt64}
	}
	buffer := make([]byte, chunkSize)
	for complete := p.complete; ; {
		idle := true
		for i, t := range tails {
			chunk := t.next(buffer)
			if t.longest > wire.MaxLine {
				p.reportOverlong()
				return nil
			}
			if len(chunk) > 0 {
				if err := send(i == 1, chunk); err != nil {
					return err
				}
				idle = false
			}
		}
		if !idle {
			p.wake()
		} else if complete == nil {
			return nil
		}
		select {
		case <-p.more:
		case <-complete:
			complete = nil
			for _, t := range tails { // a child that the CLI left behind may never stop writing
				t.end = sizeOf(t.file.Name())
			}
		case <-ended:
			return errors.New("it ended Events before the output did")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (p *pump) reportOverlong() {
	select {
	case <-p.overlong:
	default:
		close(p.overlong)
	}
}

// tail reads a growing file and measures its lines.
type tail struct {
	file          *os.File
	offset, end   int64
	line, longest int
}

func (t *tail) next(buffer []byte) []byte {
	n, _ := t.file.ReadAt(buffer[:max(0, min(int64(len(buffer)), t.end-t.offset))], t.offset) // short at the end, for now
	chunk := buffer[:n]
	t.offset += int64(n)
	if first := bytes.IndexByte(chunk, '\n'); first >= 0 {
		t.longest = max(t.longest, t.line+first)
		t.line = n - 1 - bytes.LastIndexByte(chunk, '\n')
	} else {
		t.line += n
	}
	t.longest = max(t.longest, t.line)
	return chunk
}
