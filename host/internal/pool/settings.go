package pool

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
)

// Settings are a pool's file.
type Settings struct {
	Servers  []string `toml:"servers"`
	User     string   `toml:"user,omitempty"`
	Password string   `toml:"password,omitempty"`
	Token    string   `toml:"token,omitempty"`
	// Credentials is the path of a NATS .creds file.
	Credentials string `toml:"credentials,omitempty"`
	// Replicas is how many servers keep each write. By default it is 3 in a cluster.
	Replicas int `toml:"replicas,omitempty"`
	// ServerName is the name in the servers' certificates, if that is not the one in Servers. CA is what signed them, as PEM.
	ServerName string `toml:"server_name,omitempty"`
	CA         string `toml:"ca,omitempty,multiline"`
}

// Settings reads the pool's file.
func (p Pool) Settings() (Settings, error) {
	path := p.File()
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return Settings{}, fault.NotFound.Errorf("there is no pool %s (pools: %s); copy its file to %s, or start one with `apx pool serve %[1]s`",
			p.Name, fault.Choices(Names(p.Home)), home.Abbreviate(path))
	}
	text, err := files.ReadTextFile(path)
	if err != nil {
		return Settings{}, err
	}
	var s Settings
	const known = "the file takes servers (a list), user, password, token, credentials, ca, server_name and replicas"
	if err := files.DecodeTOML(path, text, &s, known); err != nil {
		return Settings{}, err
	}
	if err := s.complete(filepath.Dir(path)); err != nil {
		return Settings{}, fault.Usage.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func (s *Settings) complete(folder string) error {
	if len(s.Servers) == 0 {
		return errors.New(`it names no server; write servers = ["tls://HOST:PORT"], or copy the file again`)
	}
	for i, server := range s.Servers {
		server = strings.TrimSpace(server)
		if !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		address, err := url.Parse(server)
		// The address is not quoted, since it may hold a password.
		if err != nil || address.Hostname() == "" || address.User != nil || !slices.Contains([]string{"nats", "tls"}, address.Scheme) {
			return fmt.Errorf("server %d must be written tls://HOST:PORT or nats://HOST:PORT; a user and a password have keys of their own", i+1)
		}
		s.Servers[i] = address.Scheme + "://" + address.Host
	}
	if s.Replicas < 0 || s.Replicas > 5 {
		return errors.New("replicas must be from 1 to 5")
	}
	if s.Credentials != "" && !filepath.IsAbs(home.Expand(s.Credentials)) {
		s.Credentials = filepath.Join(folder, s.Credentials)
	}
	s.Credentials = home.Expand(s.Credentials)
	_, err := s.Authorities()
	return err
}

// Authorities returns nil for the system's own.
func (s Settings) Authorities() (*x509.CertPool, error) {
	if s.CA == "" {
		return nil, nil
	}
	var text strings.Builder
	for line := range strings.Lines(s.CA) { // which people indent
		text.WriteString(strings.TrimSpace(line) + "\n")
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM([]byte(text.String())) {
		return nil, errors.New("ca must hold a certificate itself, from -----BEGIN CERTIFICATE----- on, between two \"\"\"")
	}
	return authorities, nil
}
