package sandbox

// The HTTP proxy that a sandbox's programs are pointed at, and the ports of this machine that they find on their own loopback.

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"time"

	"golang.org/x/net/netutil"
)

// maxConnections on each listener keeps a sandbox from using up its supervisor's descriptors.
const maxConnections = 256

// serve returns once the sandbox has ended.
func (g *gate) serve(listener net.Listener, handler http.Handler) {
	server := &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return g.ended },
		ReadHeaderTimeout: time.Minute,
		IdleTimeout:       time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	context.AfterFunc(g.ended, func() { server.Close() })
	_ = server.Serve(netutil.LimitListener(listener, maxConnections)) // it ends only at Close
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	server, err := ParseHost(net.JoinHostPort(r.URL.Hostname(), cmp.Or(r.URL.Port(), schemePorts[r.URL.Scheme])))
	if err != nil || server.Port == 0 || server.isPattern() {
		http.Error(w, "this is the proxy of apx's sandbox, and the request names no server", http.StatusBadRequest)
		return
	}
	for _, m := range g.mirrors {
		if slices.ContainsFunc(m.RenewalHosts, func(rule Host) bool { return rule.allows(server) }) {
			if err := m.awaitTurn(g.ended, g.locks); err != nil {
				answerFailure(w, r, err)
				return
			}
		}
	}
	if r.Method == http.MethodConnect {
		g.serveTunnel(w, r, server)
	} else {
		g.forward(w, r, server)
	}
}

func (g *gate) serveTunnel(w http.ResponseWriter, r *http.Request, server Host) {
	// Not the request's context, which ends when the client has no more to send.
	outside, err := g.tunnel(g.ended, server)
	if err != nil {
		answerFailure(w, r, err)
		return
	}
	defer outside.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	early := io.LimitReader(buffered, int64(buffered.Reader.Buffered()))
	if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err == nil {
		g.join(client, io.MultiReader(early, client), outside)
	}
}

// forward has a connection for each request, so that none is ever used for a server that it was not allowed for.
func (g *gate) forward(w http.ResponseWriter, r *http.Request, server Host) {
	upstream, err := g.proxyFor(r.URL.Scheme, server)
	if err != nil {
		answerFailure(w, r, errors.New("the user's own proxy variable cannot be read"))
		return
	}
	transport := &http.Transport{DisableKeepAlives: true, DisableCompression: true}
	if upstream != nil {
		transport.Proxy = http.ProxyURL(upstream)
	} else {
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return g.dial(ctx, server) }
	}
	_ = http.NewResponseController(w).EnableFullDuplex() // a server may answer before it has read all
	proxy := httputil.ReverseProxy{
		Rewrite:       func(request *httputil.ProxyRequest) { request.Out.URL.RawQuery = request.In.URL.RawQuery },
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		ErrorHandler:  answerFailure,
	}
	proxy.ServeHTTP(w, r)
}

// answerFailure hangs up where a server on loopback is not there yet, since a script that waits for it takes any answer for the server's.
// Not so for a tunnel, which a client would ask for again without end.
func answerFailure(w http.ResponseWriter, r *http.Request, err error) {
	switch {
	case errors.Is(err, errClosed) && r.Method != http.MethodConnect:
		panic(http.ErrAbortHandler)
	case errors.Is(err, errRefused):
		http.Error(w, err.Error(), http.StatusForbidden)
	default:
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
}

// servePort passes each connection on to a port of this machine, until the sandbox has ended.
func (g *gate) servePort(listener net.Listener, server Host) {
	listener = netutil.LimitListener(listener, maxConnections)
	context.AfterFunc(g.ended, func() { listener.Close() })
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			outside, err := g.dial(g.ended, server)
			if err != nil {
				return
			}
			defer outside.Close()
			g.join(client, client, outside)
		}()
	}
}

// join copies both ways, until the server has no more to say or the sandbox has ended.
func (g *gate) join(client io.Writer, fromClient io.Reader, server net.Conn) {
	stop := context.AfterFunc(g.ended, func() { server.Close() })
	defer stop()
	go func() {
		_, _ = io.Copy(server, fromClient) // either end's error is the other's end of input
		if half, ok := server.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}()
	_, _ = io.Copy(client, server)
}
