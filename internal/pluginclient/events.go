package pluginclient

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/apx-runtimes/apx/internal/wire"
	"github.com/apx-runtimes/apx/sdk"
)

// Stream feeds one run's output to a plugin.
type Stream struct {
	client *Client
	rpc    wire.Runtime_EventsClient
	cancel context.CancelCauseFunc
	ended  chan struct{}
	err    error // set before ended is closed
}

// Events opens a stream. emit is called from another goroutine until Ended is closed.
func (c *Client) Events(ctx context.Context, setting sdk.Context, emit func([]sdk.Event)) (*Stream, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	rpc, err := c.rpc.Events(ctx)
	if err != nil {
		cancel(nil)
		return nil, c.explain("Events", err)
	}
	s := &Stream{client: c, rpc: rpc, cancel: cancel, ended: make(chan struct{})}
	go s.receive(ctx, emit)
	return s, s.send(&wire.EventsRequest{Context: c.wireContext(setting)})
}

func (s *Stream) receive(ctx context.Context, emit func([]sdk.Event)) {
	defer close(s.ended)
	defer s.cancel(nil)
	for {
		batch, err := s.rpc.Recv()
		if err != nil {
			s.err = context.Cause(ctx)
			if s.err == nil && !errors.Is(err, io.EOF) {
				s.err = s.client.explain("Events", err)
			}
			return
		}
		emit(eventsOf(batch.GetEvents()))
	}
}

// Ended is closed once the plugin has ended the stream, or failed.
func (s *Stream) Ended() <-chan struct{} { return s.ended }

// Send passes on a chunk of output.
func (s *Stream) Send(stderr bool, data []byte) error {
	return s.send(&wire.EventsRequest{Stderr: stderr, Data: data})
}

func (s *Stream) send(request *wire.EventsRequest) error {
	defer s.watchdog().Stop()
	if s.rpc.Send(request) != nil {
		<-s.ended // the receiving side has the reason
		if s.err == nil {
			return errors.New("it ended Events before the output did")
		}
		return s.err
	}
	return nil
}

// Finish says that the output is complete, and waits for the last events.
func (s *Stream) Finish() error {
	defer s.watchdog().Stop()
	_ = s.rpc.CloseSend() // a failure shows on the receiving side
	<-s.ended
	return s.err
}

func (s *Stream) watchdog() *time.Timer {
	return time.AfterFunc(s.client.deadline, func() { s.cancel(errors.New("it stopped answering in Events")) })
}
