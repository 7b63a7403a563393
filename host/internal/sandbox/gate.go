package sandbox

// The one way out of a sandbox's network: which connections are made, and how.

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"
)

const (
	dialPatience = 30 * time.Second
	// maxRefusals is how many servers one sandbox's refusals are reported for.
	maxRefusals = 50
)

var (
	errRefused = errors.New("apx's sandbox does not allow this host")
	// errClosed is for a port on loopback that nothing in the sandbox listens on.
	errClosed = errors.New("connection refused")
)

type gate struct {
	allowed []Host
	// upstream returns the user's own proxy for a URL, or nil.
	upstream func(*url.URL) (*url.URL, error)
	// inside connects to the sandbox's own loopback.
	inside func(Host) (net.Conn, error)
	report func(line string)
	keys   *Keys
	// mirrors are the logins, and locks is the folder in which sandboxes take turns to renew one.
	mirrors []*mirror
	locks   string
	// ended is done once the sandbox is, and ends every connection.
	ended context.Context

	mu      sync.Mutex
	refused []string
}

func upstreamOf(env map[string]string) func(*url.URL) (*url.URL, error) {
	variable := func(name string) string { return cmp.Or(env[name], env[strings.ToLower(name)]) }
	config := httpproxy.Config{HTTPProxy: variable("HTTP_PROXY"), HTTPSProxy: variable("HTTPS_PROXY"), NoProxy: variable("NO_PROXY")}
	return config.ProxyFunc()
}

// ruleFor prefers a rule that names the server in full.
func (g *gate) ruleFor(server Host) (rule Host, found bool) {
	for _, candidate := range g.allowed {
		if candidate.allows(server) && (!found || rule.isPattern()) {
			rule = candidate
			found = true
		}
	}
	return rule, found
}

// proxyFor returns nil for a server that is reached directly, or not at all.
func (g *gate) proxyFor(scheme string, server Host) (*url.URL, error) {
	if _, allowed := g.ruleFor(server); !allowed || server.isLoopback() {
		return nil, nil
	}
	return g.upstream(&url.URL{Scheme: scheme, Host: server.address()})
}

// dial connects directly. No name is looked up before it is allowed, since a look-up alone can carry data out.
func (g *gate) dial(ctx context.Context, server Host) (net.Conn, error) {
	rule, allowed := g.ruleFor(server)
	if !allowed && server.isLoopback() {
		return g.dialInside(server)
	}
	if !allowed {
		return nil, g.refuse(server)
	}
	return g.connect(ctx, rule, server)
}

func (g *gate) connect(ctx context.Context, rule, server Host) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialPatience}
	if rule.isLocalhost() { // the server may listen on only one of the two addresses
		server = rule
	}
	if rule.isPattern() { // whose names anyone may be able to point at this machine
		dialer.Control = func(_, address string, _ syscall.RawConn) error {
			if isPublic(address) {
				return nil
			}
			return g.refuse(server)
		}
	}
	return dialer.DialContext(ctx, "tcp", server.address())
}

func isPublic(address string) bool {
	target, err := netip.ParseAddrPort(address)
	return err == nil && target.Addr().Unmap().IsGlobalUnicast() && !target.Addr().IsPrivate()
}

// dialInside serves a client that takes no notice of NO_PROXY.
func (g *gate) dialInside(server Host) (net.Conn, error) {
	if conn, err := g.inside(server); err == nil {
		return conn, nil
	}
	if listensOutside(server.Port) { // else it has only come before its server
		return nil, g.refuse(server)
	}
	return nil, errClosed
}

// listensOutside reads the kernel's tables, so that the server sees nothing.
func listensOutside(port int) bool {
	const listening = "0A"
	for _, path := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		table, _ := os.ReadFile(path) // a machine may have no IPv6
		for line := range strings.Lines(string(table)) {
			fields := strings.Fields(line)
			if len(fields) > 3 && fields[3] == listening && strings.HasSuffix(fields[1], fmt.Sprintf(":%04X", port)) {
				return true
			}
		}
	}
	return false
}

func (g *gate) refuse(server Host) error {
	rule := server.shortest()
	if g.isFirstRefusal(rule.String()) {
		g.report(fmt.Sprintf("a connection to %s; --allow-host %s allows it", server, rule))
	}
	return fmt.Errorf("%w; the user can allow it with --allow-host %s", errRefused, rule)
}

func (g *gate) isFirstRefusal(of string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	isFirst := len(g.refused) < maxRefusals && !slices.Contains(g.refused, of)
	if isFirst {
		g.refused = append(g.refused, of)
	}
	return isFirst
}

// tunnel connects for a CONNECT request, through the user's proxy if there is one.
func (g *gate) tunnel(ctx context.Context, server Host) (net.Conn, error) {
	proxy, err := g.proxyFor("https", server)
	if err != nil {
		return nil, errors.New("the user's own proxy variable cannot be read")
	}
	if proxy == nil {
		return g.dial(ctx, server)
	}
	conn, err := dialProxy(ctx, proxy)
	if err != nil {
		return nil, err
	}
	if err := askForTunnel(conn, proxy, server); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func dialProxy(ctx context.Context, proxy *url.URL) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: dialPatience}
	address := net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), schemePorts[proxy.Scheme]))
	switch proxy.Scheme {
	case "http":
		return dialer.DialContext(ctx, "tcp", address)
	case "https":
		return (&tls.Dialer{NetDialer: dialer}).DialContext(ctx, "tcp", address)
	}
	return nil, fmt.Errorf("apx's sandbox cannot go through a %s proxy; the user can name an HTTP one", proxy.Scheme)
}

func askForTunnel(conn net.Conn, proxy *url.URL, server Host) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: server.address()}, Host: server.address(), Header: http.Header{}}
	if proxy.User != nil {
		password, _ := proxy.User.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(proxy.User.Username()+":"+password)))
	}
	if err := conn.SetDeadline(time.Now().Add(dialPatience)); err != nil {
		return err
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(byteReader{conn}), request)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the user's own proxy answered %s", response.Status)
	}
	return conn.SetDeadline(time.Time{})
}

// byteReader reads a byte at a time, so that no buffer takes the first words of the server behind a proxy.
type byteReader struct{ net.Conn }

func (r byteReader) Read(data []byte) (int, error) { return r.Conn.Read(data[:min(1, len(data))]) }
