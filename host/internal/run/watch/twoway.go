package watch

// The pump of a run whose plugin writes to the CLI.

import (
	"context"

	"github.com/apx-runtimes/apx/host/internal/run/adapter"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/pluginclient"
)

// order has an answer or a stop sent, and does not wait for that.
func (p *pump) order(input pluginclient.Input) {
	p.ordersMu.Lock()
	defer p.ordersMu.Unlock()
	p.orders = append(p.orders, input)
	p.wake()
}

func (p *pump) takeOrders() []pluginclient.Input {
	p.ordersMu.Lock()
	defer p.ordersMu.Unlock()
	orders := p.orders
	p.orders = nil
	return orders
}

// converse ends the run if the plugin fails while the CLI may be waiting for it.
func (p *pump) converse(ctx context.Context, out *output) error {
	d := &dialogue{plugin: p.Plan.Plugin, request: p.Plan.Request, out: out}
	err := p.feed(ctx, out, feeder{
		send: func(stderr bool, data []byte) error {
			if stderr {
				return p.react(ctx, d, pluginclient.Input{Kind: pluginclient.Stderr, Data: data})
			}
			nudge(p.Stdin.printed)
			return p.react(ctx, d, pluginclient.Input{Kind: pluginclient.Stdout, Data: data})
		},
		before: func() error { return p.sendOrders(ctx, d) },
	})
	if err == nil {
		err = p.react(ctx, d, pluginclient.Input{Kind: pluginclient.End})
	}
	if err != nil && ctx.Err() == nil && !p.Stdin.isClosing() && !isClosed(p.complete) {
		p.halt((*session.Failure)(adapter.Failure(err)))
		return nil
	}
	return err
}

func (p *pump) sendOrders(ctx context.Context, d *dialogue) error {
	for _, input := range p.takeOrders() {
		if err := p.react(ctx, d, input); err != nil {
			return err
		}
	}
	return nil
}

func (p *pump) react(ctx context.Context, d *dialogue, input pluginclient.Input) error {
	reaction, err := d.exchange(ctx, input)
	if err != nil {
		return err
	}
	if err := p.Stdin.write(reaction.Stdin, reaction.CloseStdin); err != nil {
		return err
	}
	if input.Kind == pluginclient.Stop && len(reaction.Stdin) == 0 && !reaction.CloseStdin {
		close(p.ignoresStop)
	}
	p.take(reaction.Events)
	if len(reaction.Questions) > 0 || len(reaction.Withdrawn) > 0 || reaction.CloseStdin {
		select {
		case p.asking <- reaction:
		case <-p.unheeded:
		}
	}
	return nil
}
