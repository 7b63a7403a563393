package link

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/apx-runtimes/apx/sdk"
)

// pullTime is how long a request for a ticket stands. A server that has died with it costs that long.
const pullTime = 3 * time.Second

// Lane is one kind of work. A work queue allows one consumer for each subject, which all the workers of that kind share.
type Lane struct {
	Runtime string
	Needs   sdk.Permission
}

func (lane Lane) subject() string {
	return fmt.Sprintf("%s%s.%s", queuePrefix, lane.Runtime, lane.Needs)
}

// Enqueue adds a ticket for a task. One too many does no harm.
func (l *Link) Enqueue(ctx context.Context, lane Lane, id string) error {
	_, err := l.js.Publish(ctx, lane.subject(), []byte(id))
	return trouble(err)
}

// IsEmpty tells whether a lane has no ticket, not even one that is on its round.
func (l *Link) IsEmpty(ctx context.Context, lane Lane) (bool, error) {
	_, err := l.queue.GetLastMsgForSubject(ctx, lane.subject())
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return true, nil
	}
	return false, trouble(err)
}

// Puller takes the tickets of one lane, for one goroutine.
type Puller struct {
	link     *Link
	lane     Lane
	consumer jetstream.Consumer
	// idle counts the pulls in a row that have brought nothing.
	idle int
}

// Puller does not talk to the pool yet.
func (l *Link) Puller(lane Lane) *Puller { return &Puller{link: l, lane: lane} }

// Next returns no ticket if none comes in a few seconds.
func (p *Puller) Next(ctx context.Context) (*Ticket, error) {
	// A pull from a consumer that is gone may look like one from an empty lane.
	const idlePulls = 10
	if p.consumer == nil || p.idle == idlePulls {
		p.idle = 0
		if err := p.open(ctx); err != nil {
			return nil, trouble(err)
		}
	}
	msg, err := p.consumer.Next(jetstream.FetchMaxWait(pullTime))
	if errors.Is(err, nats.ErrTimeout) {
		p.idle++
		return nil, nil
	}
	if err != nil {
		p.consumer = nil
		return nil, trouble(err)
	}
	p.idle = 0
	return &Ticket{ID: string(msg.Data()), msg: msg}, nil
}

func (p *Puller) open(ctx context.Context) (err error) {
	name := fmt.Sprintf("%s_%s", p.lane.Runtime, p.lane.Needs)
	p.consumer, err = p.link.queue.Consumer(ctx, name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		p.consumer, err = p.link.queue.CreateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: name, FilterSubject: p.lane.subject(), AckPolicy: jetstream.AckExplicitPolicy, AckWait: p.link.Patience,
			MaxAckPending: -1, MaxWaiting: 10_000,
		})
	}
	return err
}

// Ticket is a reason to look at a task. Left alone, it comes round again after Patience. Its methods may be called on nil.
type Ticket struct {
	ID  string
	msg jetstream.Msg
}

// Discard is for a task that is done. If the pool does not hear of it, the next to get the ticket does the same.
func (t *Ticket) Discard() {
	if t != nil {
		_ = t.msg.Ack()
	}
}

// Pass sends it on its round at once.
func (t *Ticket) Pass() {
	if t != nil {
		_ = t.msg.Nak() // else it only takes longer
	}
}
