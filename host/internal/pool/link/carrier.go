package link

// The connection that carries the parts of blobs. On the link's own, pings, calls and a worker's signs of life would wait behind them.

import (
	"context"
	"net"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// carrier is made for the first part, and replaced after any failure, which also drops whatever is still on its way.
type carrier struct {
	parts jetstream.ObjectStore
	// open is done once it is broken or closed.
	open  context.Context
	close context.CancelFunc
	// reconnects is the link's count when it was made. What has broken the link's connection has probably broken this one too.
	reconnects uint64
}

// Dial implements nats.CustomDialer. It lets close end a write that is stuck, for which the library's own Close would wait.
func (c *carrier) Dial(network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTime}).DialContext(c.open, network, address)
	if err == nil {
		context.AfterFunc(c.open, func() { conn.Close() })
	}
	return conn, err
}

func (l *Link) dialCarrier(ctx context.Context) (*carrier, error) {
	c := &carrier{reconnects: l.conn.Stats().Reconnects}
	c.open, c.close = context.WithCancel(l.open)
	// A ping may wait for as long as a part takes. The link's own pings notice a dead network sooner.
	conn, err := connect(ctx, l.settings, nats.SetCustomDialer(c), nats.NoReconnect(), nats.FlusherTimeout(partTime),
		nats.MaxPingsOutstanding(int(partTime/pingInterval)+2))
	var js jetstream.JetStream
	if err == nil {
		conn.SetClosedHandler(func(*nats.Conn) { c.close() })
		js, err = jetstream.New(conn, jetstream.WithDefaultTimeout(callTime))
	}
	if err == nil {
		c.parts, err = js.ObjectStore(ctx, partsBucket)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// carry has move send or fetch one part. Parts go one at a time, since those that shared a slow line would all run out of time.
// If the error is not that of move, move may still be at work, and the caller must leave alone whatever it uses.
func (l *Link) carry(ctx context.Context, limit time.Duration, move func(context.Context, jetstream.ObjectStore) error) (err error) {
	var c *carrier
	select {
	case c = <-l.idleCarrier:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { l.idleCarrier <- c }()
	l.moving.Add(1)
	defer l.moving.Add(-1)
	if c != nil && c.reconnects != l.conn.Stats().Reconnects {
		c.close()
	}
	if c == nil || c.open.Err() != nil {
		if c, err = l.dialCarrier(ctx); err != nil {
			return err
		}
	}
	ctx, cancel := l.whileConnected(ctx, limit)
	defer cancel()
	// The library heeds ctx only between two messages.
	moved := make(chan error, 1)
	go func() { moved <- move(ctx, c.parts) }()
	select {
	case err = <-moved:
	case <-ctx.Done():
		err = ctx.Err()
	case <-c.open.Done():
		err = nats.ErrConnectionClosed
	}
	if err != nil {
		c.close()
	}
	return err
}
