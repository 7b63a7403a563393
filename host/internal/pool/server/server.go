// Package server is the NATS server that `apx pool serve` runs.
package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	nats "github.com/nats-io/nats-server/v2/server"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/pool/link"
)

const (
	defaultPort = 7431
	// startPatience is for a server that has much to read back.
	startPatience = 5 * time.Minute
)

// Serve runs the pool's server until ctx is done. listen may be empty, or lack its host or its port.
func Serve(ctx context.Context, p pool.Pool, listen string, log hclog.Logger) error {
	if _, _, err := splitAddress(listen, defaultPort); err != nil {
		return err
	}
	if err := refuseAnothersFile(p); err != nil {
		return err
	}
	debug.SetGCPercent(10) // the store keeps what passes through it until the next collection
	lock, err := files.TryLock(p.Path("server", "lock"))
	if errors.Is(err, files.ErrLocked) {
		return fault.Conflict.Errorf("the pool %s is being served already; see `apx pool status %[1]s`", p.Name)
	}
	if err != nil {
		return err
	}
	defer lock.Close()
	for {
		if err := serveOnce(ctx, p, &listen, log); !errors.Is(err, errBroken) {
			return err
		}
		log.Error("the server cannot write, so it has stopped; it starts again once " + home.Abbreviate(p.Path("server")) + " has room")
		if awaitRoom(ctx, p) != nil {
			return nil
		}
	}
}

// errBroken is for a write that has failed, after which a store takes no other until it is opened again.
var errBroken = errors.New("a store is broken")

func awaitRoom(ctx context.Context, p pool.Pool) error {
	const room = 16 << 20
	trial := p.Path("server", "trial")
	for poll.Sleep(ctx, time.Second) {
		if files.Write(trial, make([]byte, room), files.PrivateFile) == nil {
			return os.Remove(trial)
		}
	}
	return ctx.Err()
}

// serveOnce sets listen to the address that it has got, for the next time.
func serveOnce(ctx context.Context, p pool.Pool, listen *string, log hclog.Logger) error {
	id, err := loadIdentity(p)
	if err != nil {
		return err
	}
	host, port, err := splitAddress(*listen, id.Port)
	if err != nil {
		return err
	}
	heard := logger{log: log, fatal: make(chan string, 1), broken: make(chan struct{}, 1)}
	server, err := start(ctx, p, id, host, port, heard)
	if err != nil {
		return err
	}
	defer server.WaitForShutdown()
	defer server.Shutdown()
	bound := server.Addr().(*net.TCPAddr)
	id.Port = bound.Port
	*listen = net.JoinHostPort(host, strconv.Itoa(bound.Port))
	if err := id.publish(p, addressesOf(host, bound)); err != nil {
		return err
	}
	// As any client does, which also makes the stores.
	l, err := link.Dial(ctx, p)
	if err != nil {
		return err
	}
	l.Close()
	log.Info("serving", "pool", p.Name, "address", bound)
	log.Info("to join, copy " + home.Abbreviate(p.File()) + " to the same place on another machine; whoever has it can read the pool's tasks and run code on its workers")
	if bound.IP.IsLoopback() {
		log.Info("only this machine can connect; --listen 0.0.0.0 lets others in")
	}
	select {
	case <-heard.broken:
		return errBroken
	case <-ctx.Done():
		log.Info("stopping")
		return nil
	}
}

// splitAddress takes HOST:PORT, HOST, :PORT or PORT. As everywhere, :PORT means every address.
func splitAddress(listen string, lastPort int) (host string, port int, err error) {
	if _, err := strconv.Atoi(listen); err == nil {
		listen = "127.0.0.1:" + listen
	}
	host, typedPort, err := net.SplitHostPort(listen)
	if err != nil {
		host = strings.Trim(listen, "[]")
		typedPort = strconv.Itoa(lastPort)
	}
	switch {
	case listen == "":
		host = "127.0.0.1"
	case host == "":
		host = "0.0.0.0"
	}
	port, err = strconv.Atoi(typedPort)
	if err != nil || port < 0 || port > 65535 {
		return "", 0, fault.Usage.Errorf("--listen %q must be HOST or HOST:PORT, such as 0.0.0.0:%d", listen, defaultPort)
	}
	return host, port, nil
}

func start(ctx context.Context, p pool.Pool, id identity, host string, port int, heard logger) (*nats.Server, error) {
	secure, err := id.tlsConfig()
	if err != nil {
		return nil, err
	}
	if port == 0 {
		port = nats.RANDOM_PORT
	}
	server, err := nats.NewServer(&nats.Options{
		ServerName: "apx-" + p.Name, Host: host, Port: port, NoSigs: true,
		Username: user, Password: id.Password, TLSConfig: secure, TLSTimeout: 10, AuthTimeout: 10,
		// By default it would sync every two minutes, and a power cut would lose tasks that it had accepted.
		JetStream: true, StoreDir: p.Path("server"), SyncAlways: true,
		// By default it would drop a client that takes over 10 seconds to read one part of a blob.
		WriteDeadline: 2 * time.Minute,
	})
	if err != nil {
		return nil, err
	}
	server.SetLogger(heard, false, false)
	ready := make(chan bool, 1)
	go func() {
		server.Start()
		ready <- server.ReadyForConnections(startPatience)
	}()
	select {
	case isReady := <-ready:
		if isReady {
			return server, nil
		}
		err = fmt.Errorf("the server did not start in %s", startPatience)
	case reason := <-heard.fatal:
		err = fault.Usage.Errorf("the server did not start: %s; for another address or port, pass --listen HOST:PORT", reason)
	case <-ctx.Done():
		err = ctx.Err()
	}
	server.Shutdown()
	return nil, err
}

// addressesOf returns those by which clients may reach the server. They try them all.
func addressesOf(host string, bound *net.TCPAddr) []string {
	hosts := []string{host}
	if bound.IP.IsUnspecified() {
		hosts = ownHosts()
	}
	var addresses []string
	for _, host := range hosts {
		addresses = append(addresses, "tls://"+net.JoinHostPort(host, strconv.Itoa(bound.Port)))
	}
	return addresses
}

func ownHosts() []string {
	var hosts []string
	if name, err := os.Hostname(); err == nil {
		hosts = append(hosts, name)
	}
	addresses, _ := net.InterfaceAddrs() // the name may do
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			hosts = append(hosts, network.IP.String())
		}
	}
	// Last, for this machine when its network changes. Elsewhere the certificate tells it from any other server.
	return append(hosts, "127.0.0.1")
}

// logger passes on what an operator should know of the server's own log.
type logger struct {
	log   hclog.Logger
	fatal chan string
	// broken is signalled when a write has failed.
	broken chan struct{}
}

func (logger) Noticef(string, ...any) {}
func (logger) Debugf(string, ...any)  {}
func (logger) Tracef(string, ...any)  {}

func (l logger) Warnf(format string, args ...any) {
	// The password is random, and beside its hash on this disk would be the pool's file.
	if text := fmt.Sprintf(format, args...); !strings.HasPrefix(text, "Plaintext passwords") {
		l.log.Warn(text)
	}
}

func (l logger) Errorf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	l.log.Error(text)
	lower := strings.ToLower(text)
	if !strings.Contains(lower, "write error") && !strings.Contains(lower, "no space left") && !strings.Contains(lower, "out of file resources") {
		return
	}
	select {
	case l.broken <- struct{}{}:
	default:
	}
}

func (l logger) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Sprintf(format, args...):
	default:
		l.Errorf(format, args...)
	}
}
