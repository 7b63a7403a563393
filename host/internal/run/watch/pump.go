package watch

import (
	"context"
	"errors"
	"sync"

	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/sdk"
)

// pump carries a CLI's output from its files to the plugin, and the plugin's events to the log.
// It has the plugin to itself until finish returns.
type pump struct {
	// The pump's own goroutine must not use the record or the journal, which are the watching goroutine's.
	*Attempt
	// steering gets the events that the timers go by: retries, the first progress after one, and done.
	steering chan sdk.Event
	// asking gets each reaction that asks or withdraws a question, or closes stdin.
	asking chan sdk.Reaction
	// halted is closed once haltedBy says why the run cannot go on.
	halted   chan struct{}
	haltedBy *session.Failure
	// unheeded is closed when nobody takes steering or questions any more.
	unheeded chan struct{}
	// nativeID and the meter can be read after finish.
	nativeID string

	// orders are the inputs of a two-way run that are no output, and have yet to be sent.
	ordersMu sync.Mutex
	orders   []pluginclient.Input
	// ignoresStop is closed if its plugin has nothing to tell the CLI before that is stopped.
	ignoresStop chan struct{}

	// more is signalled when the output may have grown. complete is closed when it has ended, and stopped when the pump has.
	more, complete, stopped chan struct{}
	cancel                  context.CancelFunc
	// logged counts the events that plugins have given so far.
	logged   int
	retrying bool
}

func (a *Attempt) startPump() *pump {
	ctx, cancel := context.WithCancel(context.Background())
	p := &pump{
		steering:    make(chan sdk.Event),
		asking:      make(chan sdk.Reaction),
		halted:      make(chan struct{}),
		unheeded:    make(chan struct{}),
		Attempt:     a,
		ignoresStop: make(chan struct{}),
		more:        make(chan struct{}, 1),
		complete:    make(chan struct{}),
		stopped:     make(chan struct{}),
		cancel:      cancel,
	}
	go func() {
		defer close(p.stopped)
		p.run(ctx)
	}()
	return p
}

func (p *pump) run(ctx context.Context) {
	const noEvents = "the run goes on without live events: "
	out, err := openOutput(p.Plan.Dir)
	if err != nil && p.Stdin != nil {
		p.halt(&session.Failure{Kind: sdk.KindRuntime, Message: "its output cannot be read: " + err.Error()})
		return
	}
	if err != nil {
		p.Events.Notice(noEvents + err.Error())
		return
	}
	defer out.close()
	if p.Stdin != nil || p.Plan.Plugin.Info.Events {
		err := p.translate(ctx, out)
		if err == nil || ctx.Err() != nil {
			return
		}
		p.Events.Notice(noEvents + err.Error())
	}
	_ = p.feed(ctx, out, feeder{send: func(bool, []byte) error { return nil }}) // only to hold lines to their limit
}

func (p *pump) translate(ctx context.Context, out *output) error {
	if p.Stdin != nil {
		return p.converse(ctx, out)
	}
	return p.Plan.Plugin.Call(ctx, func(c *pluginclient.Client) error { return p.stream(ctx, c, out) })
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
	stream, err := client.Events(ctx, p.Plan.Plugin.Setting, func(events []sdk.Event) {
		skipped := min(repeats, len(events))
		repeats -= skipped
		p.take(events[skipped:])
	})
	if err != nil {
		return err
	}
	feedErr := out.replay(stream.Send)
	if feedErr == nil {
		feedErr = p.feed(ctx, out, feeder{send: stream.Send, pluginEnded: stream.Ended()})
	}
	// The stream knows best why a plugin failed, and no event may come after this returns.
	if err := stream.Finish(); err != nil {
		return err
	}
	return feedErr
}

// feeder is where output goes. Only send is needed.
type feeder struct {
	send sender
	// before is called ahead of each look at the output.
	before      func() error
	pluginEnded <-chan struct{}
}

// feed passes the output on as it grows, until it is complete or has a line that is too long.
func (p *pump) feed(ctx context.Context, out *output, to feeder) error {
	for ctx.Err() == nil {
		if to.before != nil {
			if err := to.before(); err != nil {
				return err
			}
		}
		complete := isClosed(p.complete)
		if complete {
			out.freeze()
		}
		sent, err := out.advance(to.send)
		switch {
		case errors.Is(err, errOverlong):
			p.halt(tooMuchOutput("a line of more than 64 MiB", p.Plan.Dir))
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
		case <-to.pluginEnded:
			return errors.New("it ended Events before the output did")
		}
	}
	return ctx.Err()
}

func (p *pump) take(events []sdk.Event) {
	p.logged += len(events)
	p.Events.Add(p.worthLogging(events)...)
	for _, event := range events {
		switch event.Type {
		case sdk.EventSession:
			p.nativeID = event.SessionID
		case sdk.EventTurn, sdk.EventCost:
			p.count(event)
		case sdk.EventUsage:
			if cost := p.Plan.Journal.Prices.Compute(event.Usage); cost.IsComputed {
				p.count(sdk.Event{Type: sdk.EventCost, CostUSD: *cost.USD})
			}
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
	if failure := p.Meter.observe(event); failure != nil {
		p.halt(failure)
	}
	p.Meter.Note(p.Plan.Dir)
}

// halt has the run stopped. Only the first reason counts.
func (p *pump) halt(reason *session.Failure) {
	if !isClosed(p.halted) {
		p.haltedBy = reason
		close(p.halted)
	}
}

func (p *pump) steer(event sdk.Event) {
	p.retrying = event.Type == sdk.EventRetry
	select {
	case p.steering <- event:
	case <-p.unheeded:
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
