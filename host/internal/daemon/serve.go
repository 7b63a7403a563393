// Package daemon serves HTTP and Telegram, and delivers the results of background runs. No run depends on it.
package daemon

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/api"
	"github.com/apx-runtimes/apx/host/internal/delivery"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/telegram"
	"github.com/apx-runtimes/apx/internal/version"
)

const (
	defaultPort     = 7430
	defaultInterval = 30 * time.Second
	// stopPatience is how long a stop waits for messages that are on their way.
	stopPatience = 8 * time.Second
)

// setup is the configuration, checked.
type setup struct {
	port     int
	interval time.Duration
	service  service.Service
	channels []*telegram.Channel
}

func configure(h home.Home, log hclog.Logger) (setup, error) {
	services, err := h.Services()
	if err != nil {
		return setup{}, err
	}
	s := setup{port: *cmp.Or(services.Port, new(defaultPort)), interval: defaultInterval}
	if typed := os.Getenv("APX_PORT"); typed != "" {
		if s.port, err = strconv.Atoi(typed); err != nil {
			return setup{}, fault.Usage.Errorf("APX_PORT is %q, which is not a port's number", typed)
		}
	}
	if seconds := services.Delivery.IntervalSeconds; seconds > 0 {
		s.interval = time.Duration(min(max(seconds, 0.01), 86400) * float64(time.Second))
	}
	// With no log level, because a supervisor must not share the daemon's log. Warnings repeat with every poll of a page.
	s.service = service.New(h, request.Caller{Kind: request.User}, hclog.Off, func(warning string) { log.Debug(warning) })
	if s.channels, err = telegram.Channels(services.Telegram, s.service, log); err != nil {
		return setup{}, err
	}
	return s, refuseBesideNodeAPX(h)
}

// Serve runs the daemon in this process until ctx is done.
func Serve(ctx context.Context, h home.Home, log hclog.Logger) error {
	enclosing.Leave()
	s, err := configure(h, log)
	if err != nil {
		return err
	}
	self, err := process.Identify(os.Getpid())
	if err != nil {
		return err
	}
	lock, err := files.TryLock(lockPath(h))
	if errors.Is(err, files.ErrLocked) {
		return fault.Conflict.Errorf("a daemon is running for %s already; see `apx daemon status`", home.Abbreviate(string(h)))
	}
	if err != nil {
		return err
	}
	defer lock.Close()
	token, err := ensureToken(h)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(s.port)))
	if err != nil {
		return fault.Usage.Errorf("%w; stop what has that port, or set \"port\" in %s", err, h.ConfigPath())
	}
	state := &publisher{home: h, log: log, State: State{
		Process: self, URL: "http://" + listener.Addr().String(), Version: version.Version, Started: time.Now().UTC().Truncate(time.Second), Channels: map[string]string{},
	}}
	for _, channel := range s.channels {
		state.Channels[channel.Name] = ""
	}
	if err := state.publish(); err != nil {
		return err
	}
	defer os.Remove(statePath(h))
	log.Info("daemon started", "url", state.URL, "version", version.Version, "telegram_channels", len(s.channels))

	server := &http.Server{
		Handler: api.New(s.service, token, log), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx }, ErrorLog: log.StandardLogger(nil),
	}
	go server.Serve(api.WithWriteDeadlines(listener)) //nolint:errcheck // it ends only at Shutdown
	c := &deliverer{
		life: ctx, service: s.service, callbacks: delivery.In(h), log: log, recipient: s.recipient, interval: s.interval,
		claimed: map[string]chan struct{}{},
	}
	var serving sync.WaitGroup
	for _, channel := range s.channels {
		serving.Go(func() {
			onProblem := func(problem string) { state.setProblem(channel.Name, problem) }
			if err := channel.Serve(ctx, c, onProblem); err != nil {
				onProblem(err.Error())
			}
		})
	}
	c.reconcile()

	patience, cancel := context.WithTimeout(context.Background(), stopPatience)
	defer cancel()
	_ = server.Shutdown(patience) // a client that does not leave is cut off at exit
	go func() {
		serving.Wait()
		c.work.Wait()
		cancel()
	}()
	<-patience.Done()
	log.Info("daemon stopped")
	return nil
}

// recipient takes the first bot for a callback that names none.
func (s setup) recipient(name string) (recipient, error) {
	for _, channel := range s.channels {
		if channel.Name == name || name == "" {
			return channel, nil
		}
	}
	return nil, fmt.Errorf("Telegram is off, or has no channel %q; mend config.json and restart the daemon", name) //nolint:staticcheck // a name
}

// ensureToken keeps the token across restarts, so that clients go on working.
func ensureToken(h home.Home) (string, error) {
	token, _ := Token(h)
	if len(token) != 64 {
		secret := make([]byte, 32)
		_, _ = rand.Read(secret) // documented never to fail
		token = hex.EncodeToString(secret)
	}
	return token, files.Write(tokenPath(h), []byte(token+"\n"), files.PrivateFile)
}
