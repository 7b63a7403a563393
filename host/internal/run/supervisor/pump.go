package supervisor

import (
	"context"
	"errors"

	"github.com/apx-runtimes/apx/host/internal/run/adapter"
	"github.com/apx-runtimes/apx/host/internal/run/eventlog"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/sdk"
)

// pump carries a CLI's output from its files to the plugin, and the plugin's events to the log.
// It has the plugin to itself until finish returns.
type pump struct {
	// steering gets the events that the timers go by: retries, the first progress after one, and done.
	steering chan sdk.Event
	// overlong is closed when a line passes the limit.
	overlong chan struct{}
	// overspent is closed once shortfall has the reason.
	overspent chan struct{}
	shortfall *session.Failure
	// nativeID and meter can be read after finish.
	nativeID string
	meter    *meter

	plugin *adapter.Adapter
	events *eventlog.Writer
	// more is signalled when the output may have grown. complete is closed when it has ended, and stopped when the pump has.
	more, complete, stopped chan struct{}
	cancel                  context.CancelFunc
	// logged counts the events that plugins have given so far.
	logged   int
	retrying bool
}

func startPump(plugin *adapter.Adapter, dir session.RunDir, events *eventlog.Writer, budget *meter) *pump {
	ctx, cancel := context.WithCancel(context.Background())
	p := &pump{
		steering:  make(chan sdk.Event),
		overlong:  make(chan struct{}),
		overspent: make(chan struct{}),
		meter:     budget,
		plugin:    plugin,
		events:    events,
		more:      make(chan struct{}, 1),
		complete:  make(chan struct{}),
		stopped:   make(chan struct{}),
		cancel:    cancel,
	}
	go func() {
		defer close(p.stopped)
		p.run(ctx, dir)
	}()
	return p
}

func (p *pump) run(ctx context.Context, dir session.RunDir) {
	const noEvents = "the run goes on without live events: "
	out, err := openOutput(dir)
	if err != nil {
		p.events.Notice(noEvents + err.Error())
		return
	}
	defer out.close()
	if p.plugin.Info.Events {
		err := p.plugin.Call(ctx, func(c *pluginclient.Client) error { return p.stream(ctx, c, out) })
		if err == nil || ctx.Err() != nil {
			return
		}
		p.events.Notice(noEvents + err.Error())
	}
	_ = p.feed(ctx, out, nil, func(bool, []byte) error { return nil }) // only to hold lines to their limit
}

func (p *pump) wake() { nudge(p.more) }

// finish waits until the output so far has been dealt with, or ctx is done.
func (p *pump) finish(ctx context.Context) {
	defer p.cancel()
	close(p.complete)
	select {
	case <-p.stopped:
	case <-ctx.Done():
		p.cancel()
		<-p.stopped
	}
}

// stream feeds one plugin process. It first gets what any before it got, and the events that it repeats are left out.
func (p *pump) stream(ctx context.Context, client *pluginclient.Client, out *output) error {
	repeats := p.logged
	stream, err := client.Events(ctx, p.plugin.Setting, func(events []sdk.Event) {
		skipped := min(repeats, len(events))
		repeats -= skipped
		p.take(events[skipped:])
	})
	if err != nil {
		return err
	}
	feedErr := out.replay(stream.Send)
	if feedErr == nil {
		feedErr = p.feed(ctx, out, stream.Ended(), stream.Send)
	}
	// The stream knows best why a plugin failed, and no event may come after this returns.
	if err := stream.Finish(); err != nil {
		return err
	}
	return feedErr
}

// feed passes the output to send as it grows, until it is complete or has a line that is too long.
func (p *pump) feed(ctx context.Context, out *output, pluginEnded <-chan struct{}, send sender) error {
	for ctx.Err() == nil {
		complete := isClosed(p.complete)
		if complete {
			out.freeze()
		}
		sent, err := out.advance(send)
		switch {
		case errors.Is(err, errOverlong):
			p.reportOverlongLine()
			return nil
		case err != nil:
			return err
		case sent:
			continue
		case complete:
			return nil
		}
		select {
		case <-p.more:
		case <-p.complete:
		case <-ctx.Done():
		case <-pluginEnded:
			return errors.New("it ended Events before the output did")
		}
	}
	return ctx.Err()
}

func (p *pump) take(events []sdk.Event) {
	p.logged += len(events)
	p.events.Add(p.worthLogging(events)...)
	for _, event := range events {
		switch event.Type {
		case sdk.EventSession:
			p.nativeID = event.SessionID
		case sdk.EventTurn, sdk.EventCost:
			p.count(event)
		case sdk.EventRetry, sdk.EventDone:
			p.steer(event)
		case sdk.EventText, sdk.EventTool:
			if p.retrying {
				p.steer(event)
			}
		}
	}
}

// worthLogging leaves out an empty text that only ends a retry. Any other is a blank line of the reply.
func (p *pump) worthLogging(events []sdk.Event) []sdk.Event {
	retrying := p.retrying
	kept := make([]sdk.Event, 0, len(events))
	for _, event := range events {
		endsRetry := retrying && event.Type == sdk.EventText && event.Text == ""
		if !endsRetry {
			kept = append(kept, event)
		}
		switch event.Type {
		case sdk.EventRetry:
			retrying = true
		case sdk.EventText, sdk.EventTool, sdk.EventDone:
			retrying = false
		}
	}
	return kept
}

func (p *pump) count(event sdk.Event) {
	failure := p.meter.observe(event)
	if failure != nil && !isClosed(p.overspent) {
		p.shortfall = failure
		close(p.overspent)
	}
}

func (p *pump) steer(event sdk.Event) {
	p.retrying = event.Type == sdk.EventRetry
	select {
	case p.steering <- event:
	case <-p.complete:
	}
}

func (p *pump) reportOverlongLine() {
	if !p.sawOverlongLine() {
		close(p.overlong)
	}
}

func (p *pump) sawOverlongLine() bool { return isClosed(p.overlong) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
