//go:build real

package real

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"
)

// modelHost has no address, so a CLI reaches it only through a proxy.
const modelHost = "model.test"

// moveModelBehindTLS serves the model at https://model.test.
func (w *world) moveModelBehindTLS(c cli) {
	w.serveBehindProxy(w.model, modelHost)
	w.url = "https://" + modelHost
	w.redirect(c)
}

// serveBehindProxy gives the user a proxy of their own, which takes these hosts to a handler and leads nowhere else.
func (w *world) serveBehindProxy(handler http.Handler, hosts ...string) {
	authority, certificate := newCertificate(w.t, hosts)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	w.t.Cleanup(server.Close)
	proxy := httptest.NewServer(tunnelTo(server.Listener.Addr().String(), hosts))
	w.t.Cleanup(proxy.Close)
	w.write("~/authority.pem", authority)
	w.setenv("HTTP_PROXY="+proxy.URL, "HTTPS_PROXY="+proxy.URL, "SSL_CERT_FILE={home}/authority.pem", "NODE_EXTRA_CA_CERTS={home}/authority.pem")
}

func tunnelTo(address string, hosts []string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || !slices.Contains(hosts, r.URL.Hostname()) {
			http.Error(w, "this proxy leads only to the test's server", http.StatusForbidden)
			return
		}
		server, err := net.Dial("tcp", address)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer server.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer client.Close()
		if _, err := io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
			return
		}
		go io.Copy(client, server) //nolint:errcheck // it ends with the connection
		_, _ = io.Copy(server, client)
	}
}

// newCertificate returns an authority as PEM, and a server's certificate from it. Codex takes none that signs itself.
func newCertificate(t *testing.T, hosts []string) (string, tls.Certificate) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	authority := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "Test authority"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	authorityBytes, err := x509.CreateCertificate(rand.Reader, authority, authority, key.Public(), key)
	must(t, err)
	server := &x509.Certificate{
		SerialNumber: big.NewInt(2), Subject: pkix.Name{CommonName: hosts[0]}, DNSNames: hosts,
		NotBefore: authority.NotBefore, NotAfter: authority.NotAfter, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	serverBytes, err := x509.CreateCertificate(rand.Reader, server, authority, key.Public(), key)
	must(t, err)
	encoded := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authorityBytes})
	return string(encoded), tls.Certificate{Certificate: [][]byte{serverBytes}, PrivateKey: key}
}
