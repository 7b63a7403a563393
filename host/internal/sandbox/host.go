package sandbox

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/plain"
)

// Host is a server, or a rule for the servers that a sandbox may reach.
type Host struct {
	// Name is in lower case. In a rule it may start with "*.".
	Name string
	// Port is 0 in a rule for the ports 80 and 443.
	Port int
}

var schemePorts = map[string]string{"http": "80", "ws": "80", "https": "443", "wss": "443"}

// ParseHost reads HOST, HOST:PORT or a URL. Its error has no more of a URL than the host, since the rest may be a key.
func ParseHost(typed string) (Host, error) {
	typed = strings.ToLower(strings.TrimSpace(typed))
	name := typed
	port := ""
	if strings.Contains(typed, "://") {
		address, err := url.Parse(typed)
		if err != nil {
			return Host{}, fmt.Errorf("a URL cannot be read; %s", hostForms)
		}
		name = address.Hostname()
		port = cmp.Or(address.Port(), schemePorts[address.Scheme])
		typed = address.Host
	} else if before, after, err := net.SplitHostPort(typed); err == nil {
		name = before
		port = after
	}
	host := Host{Name: strings.TrimSuffix(strings.Trim(name, "[]"), ".")}
	if address, err := netip.ParseAddr(host.Name); err == nil && address.Zone() == "" {
		host.Name = address.Unmap().String()
	} else if !isName(strings.TrimPrefix(host.Name, "*.")) {
		return Host{}, fmt.Errorf("%q is not a host; %s", plain.Line(typed, 100), hostForms)
	}
	if port != "" {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return Host{}, fmt.Errorf("the port of %q must be from 1 to 65535", plain.Line(typed, 100))
		}
		host.Port = int(number)
	}
	if host.Port == 0 && host.isLoopback() {
		return Host{}, fmt.Errorf("%s is this machine, so it needs a port, as in localhost:11434", host.Name)
	}
	return host, nil
}

const hostForms = "write it as example.com, *.example.com or example.com:8443"

func isName(name string) bool {
	return name != "" && len(name) <= 253 && !strings.HasPrefix(name, "-") && !strings.HasPrefix(name, ".") && !strings.HasSuffix(name, ".") &&
		strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == ""
}

// String is the host as --allow-host takes it.
func (h Host) String() string {
	if h.Port == 0 {
		return h.Name
	}
	return h.address()
}

func (h Host) address() string { return net.JoinHostPort(h.Name, strconv.Itoa(h.Port)) }

func (h Host) isLoopback() bool {
	address, err := netip.ParseAddr(h.Name)
	return h.Name == "localhost" || err == nil && (address.IsLoopback() || address.IsUnspecified())
}

func (h Host) isPattern() bool { return strings.HasPrefix(h.Name, "*.") }

func (h Host) hasWebPort() bool { return h.Port == 80 || h.Port == 443 }

// allows takes the usual names of this machine for one.
func (h Host) allows(server Host) bool {
	if h.Port != server.Port && (h.Port != 0 || !server.hasWebPort()) {
		return false
	}
	if h.isPattern() {
		return strings.HasSuffix(server.Name, h.Name[1:])
	}
	return h.Name == server.Name || h.isLocalhost() && server.isLocalhost()
}

func (h Host) isLocalhost() bool {
	return h.Name == "localhost" || h.Name == "127.0.0.1" || h.Name == "::1" || h.Name == "0.0.0.0"
}

// shortest returns the plainest rule that allows a server.
func (h Host) shortest() Host {
	if h.hasWebPort() && !h.isLoopback() {
		h.Port = 0
	}
	return h
}
