package server

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/pool"
)

const (
	user = "apx"
	// certifiedName stands in the certificate in place of an address, so the server can move.
	certifiedName = "apx-pool"
)

// identity is what a server keeps across restarts, so that the copies of the pool's file go on working.
type identity struct {
	Password    string `json:"password"`
	Certificate string `json:"certificate"`
	// Key never leaves this machine.
	Key  string `json:"key"`
	Port int    `json:"port"`
}

func identityFile(p pool.Pool) string { return p.Path("server", "identity.json") }

// refuseAnothersFile keeps the only copy of another pool's password from being written over.
func refuseAnothersFile(p pool.Pool) error {
	if _, err := os.Stat(p.File()); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if _, err := os.Stat(identityFile(p)); errors.Is(err, fs.ErrNotExist) {
		return fault.Conflict.Errorf("%s is the file of a pool that is served elsewhere; choose another name, or delete that file", home.Abbreviate(p.File()))
	}
	return nil
}

// loadIdentity makes a new one for a pool that has no file, which is how its password is changed.
func loadIdentity(p pool.Pool) (identity, error) {
	id := identity{Port: defaultPort}
	data, err := files.Read(identityFile(p))
	if errors.Is(err, fs.ErrNotExist) {
		return id, id.renew()
	}
	if err != nil {
		return identity{}, err
	}
	_, fileErr := os.Stat(p.File())
	err = json.Unmarshal(data, &id)
	if errors.Is(fileErr, fs.ErrNotExist) {
		return id, id.renew()
	}
	if err != nil || id.Password == "" {
		return identity{}, fmt.Errorf("%s is damaged; delete %s to have new credentials made", identityFile(p), p.File())
	}
	return id, nil
}

func (id *identity) renew() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: certifiedName}, DNSNames: []string{certifiedName},
		// Nothing would renew it, and machines' clocks differ.
		NotBefore: time.Now().AddDate(-1, 0, 0), NotAfter: time.Now().AddDate(100, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	id.Password = rand.Text()
	id.Certificate = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
	id.Key = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey}))
	return nil
}

func (id identity) tlsConfig() (*tls.Config, error) {
	pair, err := tls.X509KeyPair([]byte(id.Certificate), []byte(id.Key))
	if err != nil {
		return nil, fmt.Errorf("the server's certificate is damaged (%w); delete the pool's file to have a new one made", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS13}, nil
}

// publish saves the identity, and then writes the pool's file.
func (id identity) publish(p pool.Pool, addresses []string) error {
	if err := files.WriteJSON(identityFile(p), id); err != nil {
		return err
	}
	settings, err := toml.Marshal(pool.Settings{Servers: addresses, User: user, Password: id.Password, ServerName: certifiedName, CA: id.Certificate})
	if err != nil {
		return err
	}
	const warning = "# Whoever holds this file can read the pool's tasks and run code on its workers.\n"
	return files.Write(p.File(), append([]byte(warning), settings...), files.PrivateFile)
}
