// Package link is a connection to a pool: JetStream's queue, key-value and object stores, as apx uses them.
//
// JetStream does not tell a worker that it has lost a message, so a message here is only a ticket: a reason to look at a task's state.
// A ticket comes round again and again until its task is done, which is how a task finds a new worker.
package link

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/pool"
)

const (
	// callTime is how long one request may take, and connectTime the search for a server that answers.
	callTime    = 3 * time.Second
	connectTime = 4 * time.Second
	// dialTime is for one try at one server.
	dialTime = 1500 * time.Millisecond
	// pingInterval has a connection count as dead after 15 seconds, which is when the third ping in a row would be unanswered.
	pingInterval = 5 * time.Second
)

// Trouble is an error of the pool or of the way there. What it has stopped may have happened or not, and is worth trying again.
type Trouble struct{ cause error }

func (t *Trouble) Error() string {
	text := t.cause.Error()
	if errors.Is(t.cause, context.DeadlineExceeded) || errors.Is(t.cause, nats.ErrTimeout) {
		text = "it does not answer"
	}
	return strings.TrimPrefix(text, "nats: ")
}

func (t *Trouble) Unwrap() error { return t.cause }

// IsTrouble tells whether err is one.
func IsTrouble(err error) bool {
	_, is := errors.AsType[*Trouble](err)
	return is
}

func trouble(err error) error {
	if err == nil {
		return nil
	}
	return &Trouble{cause: err}
}

// ErrMissing means that the pool has answered, and has no such thing.
var ErrMissing = errors.New("the pool does not have it")

// Link may be used from many goroutines. It reconnects by itself.
type Link struct {
	Pool pool.Pool
	// Patience is how long a worker may be silent before it counts as lost, and how often a ticket comes round.
	Patience time.Duration

	settings pool.Settings
	conn     *nats.Conn
	js       jetstream.JetStream
	replicas int
	stores
	// failures counts the checks that have failed in a row.
	failures atomic.Int32
	// moving counts the parts of blobs that are on their way.
	moving       atomic.Int32
	disconnected chan struct{}
	// idleCarrier has the carrier, which may be nil, whenever no part is on its way.
	idleCarrier chan *carrier
	// open is done once the link is closed.
	open  context.Context
	close context.CancelFunc
}

// Dial connects, and makes whatever the pool lacks of its stores. The caller must close the link.
func Dial(ctx context.Context, p pool.Pool) (*Link, error) {
	settings, err := p.Settings()
	if err != nil {
		return nil, err
	}
	if settings.Credentials != "" {
		if err := checkCredentials(settings.Credentials); err != nil {
			return nil, fault.Usage.Errorf("%w; copy the .creds file again, or correct credentials in %s", err, home.Abbreviate(p.File()))
		}
	}
	conn, err := connect(ctx, settings)
	if err != nil {
		return nil, unreachable(p, settings, err)
	}
	l := &Link{Pool: p, settings: settings, conn: conn, replicas: settings.Replicas, disconnected: make(chan struct{}), idleCarrier: make(chan *carrier, 1)}
	l.idleCarrier <- nil
	l.open, l.close = context.WithCancel(context.Background())
	noteBreak := sync.OnceFunc(func() { close(l.disconnected) })
	conn.SetDisconnectErrHandler(func(*nats.Conn, error) { noteBreak() })
	if l.replicas == 0 && conn.ConnectedClusterName() != "" {
		l.replicas = 3
	}
	l.js, err = jetstream.New(conn, jetstream.WithDefaultTimeout(callTime))
	if err == nil {
		l.stores, l.Patience, err = l.openStores(ctx)
	}
	if err != nil {
		conn.Close()
		return nil, unreachable(p, settings, err)
	}
	return l, nil
}

func connect(ctx context.Context, s pool.Settings, more ...nats.Option) (*nats.Conn, error) {
	options := []nats.Option{
		nats.Name("apx"), nats.Timeout(dialTime), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(), nats.DontRandomize(),
		nats.ReconnectWait(250 * time.Millisecond), nats.ReconnectJitter(250*time.Millisecond, 250*time.Millisecond),
		nats.PingInterval(pingInterval), nats.FlusherTimeout(30 * time.Second),
		// A request that has been given up must not arrive minutes later.
		nats.ReconnectBufSize(-1),
		// Each call reports its own error, and the default handler would print.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
		nats.UserInfo(s.User, s.Password), nats.Token(s.Token),
	}
	options = append(options, more...)
	if s.Credentials != "" {
		options = append(options, nats.UserCredentials(s.Credentials))
	}
	if s.CA != "" || s.ServerName != "" { // Only TLS has a use for these.
		authorities, err := s.Authorities()
		if err != nil {
			return nil, err
		}
		options = append(options, nats.Secure(&tls.Config{RootCAs: authorities, ServerName: s.ServerName, MinVersion: tls.VersionTLS12}))
	}
	ctx, cancel := context.WithTimeout(ctx, connectTime)
	defer cancel()
	type attempt struct {
		conn *nats.Conn
		err  error
	}
	// All at once, since the library would wait for each silent address in turn.
	attempts := make(chan attempt)
	for i := range s.Servers {
		go func() {
			inOrder := strings.Join(slices.Concat(s.Servers[i:], s.Servers[:i]), ",")
			conn, err := nats.Connect(inOrder, options...)
			for isSilence(err) && ctx.Err() == nil { // A busy server can stall for longer than one try waits.
				conn, err = nats.Connect(inOrder, options...)
			}
			select {
			case attempts <- attempt{conn, err}:
			case <-ctx.Done():
				conn.Close()
			}
		}()
	}
	var failure error
	for range s.Servers {
		select {
		case a := <-attempts:
			if a.err == nil {
				return a.conn, nil
			}
			if failure == nil || isRefusal(a.err) {
				failure = a.err
			}
		case <-ctx.Done():
			return nil, cmp.Or(failure, ctx.Err())
		}
	}
	return nil, failure
}

// isSilence tells that a server has not answered in time, which may be in the middle of the TLS handshake.
func isSilence(err error) bool {
	failed, ok := errors.AsType[net.Error](err)
	return ok && failed.Timeout()
}

// isRefusal tells that a server is there, but that it and the pool's file do not agree.
func isRefusal(err error) bool {
	if isSilence(err) {
		return false
	}
	text := strings.ToLower(err.Error())
	return strings.Contains(text, "authoriz") || strings.Contains(text, "authentic") || strings.Contains(text, "tls") || strings.Contains(text, "secure")
}

func unreachable(p pool.Pool, s pool.Settings, cause error) error {
	next := "check that its server is running, and that this machine may connect to it"
	if isRefusal(cause) {
		next = "copy the pool's file again, to " + home.Abbreviate(p.File())
	}
	if isRefusal(cause) && s.Credentials != "" {
		next = "check that " + home.Abbreviate(s.Credentials) + " is for this pool and has not expired, or " + next
	}
	if errors.Is(cause, jetstream.ErrJetStreamNotEnabled) || errors.Is(cause, nats.ErrNoResponders) {
		next = "check that JetStream is on there, and that most of a cluster's servers are up"
	}
	return fmt.Errorf("the pool %s cannot be reached at %s: %w; %s", p.Name, strings.Join(s.Servers, ", "), trouble(cause), next)
}

// Close ends the link, after what has been sent.
func (l *Link) Close() {
	_ = l.conn.FlushTimeout(time.Second) // a ticket that is not settled only comes round again
	l.conn.Close()
	l.close()
}

// Check takes the error of a call that is made at intervals, and mends what such errors may come from.
func (l *Link) Check(ctx context.Context, err error) {
	if !IsTrouble(err) {
		l.failures.Store(0)
		return
	}
	if l.failures.Add(1)%2 != 0 || !l.conn.IsConnected() || l.IsMoving() {
		return
	}
	// The server may have lost its disk. The stores go by their names, so the old handles work again.
	if _, _, err := l.openStores(ctx); err != nil {
		_ = l.conn.ForceReconnect() // or it is cut off from the rest of its cluster
	}
}

// Explain says why a call has failed, for a user.
func (l *Link) Explain(err error) error {
	if !l.conn.IsConnected() {
		err = cmp.Or(l.conn.LastError(), nats.ErrNoServers)
	}
	return fmt.Errorf("the pool %s cannot be reached: %w", l.Pool.Name, trouble(err))
}

// Disconnected is closed when the connection first breaks.
func (l *Link) Disconnected() <-chan struct{} { return l.disconnected }

// IsMoving tells whether a part of a blob is on its way, which has a time limit of its own.
func (l *Link) IsMoving() bool { return l.moving.Load() > 0 }

// Nudge tells a worker or a submitter to look at a task now. It may be lost, so each also looks at intervals.
func (l *Link) Nudge(address, id string) {
	if isToken(address) {
		_ = l.conn.Publish(nudgePrefix+address, []byte(id))
	}
}

// OnNudge calls look with the id in each nudge. It must not block.
func (l *Link) OnNudge(address string, look func(id string)) error {
	_, err := l.conn.Subscribe(nudgePrefix+address, func(msg *nats.Msg) { look(string(msg.Data)) })
	return trouble(err)
}

// isToken tells whether a name from the pool can be part of a subject.
func isToken(name string) bool {
	return name != "" && len(name) <= 100 && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_") == ""
}

// checkCredentials reads a .creds file before a connection does, whose error would look like one of the network.
// It passes on no error of the parsers, which could quote the secret.
func checkCredentials(path string) error {
	data, err := files.Read(path)
	if err != nil {
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			err = failed.Err // without the path, in whose place people paste the secret itself
		}
		return fmt.Errorf("credentials must be the path of a .creds file, and this one cannot be read (%w)", err)
	}
	token, err := jwt.ParseDecoratedJWT(data)
	if err == nil {
		_, err = jwt.DecodeUserClaims(token)
	}
	if err != nil {
		return fmt.Errorf("%s has no NATS user JWT that can be read", path)
	}
	if _, err := jwt.ParseDecoratedUserNKey(data); err != nil {
		return fmt.Errorf("%s has no NATS user seed that can be read", path)
	}
	return nil
}
