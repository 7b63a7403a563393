package main

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// hasSandbox is true in CI on Linux, where its absence must fail.
var hasSandbox = sync.OnceValue(func() bool {
	if runtime.GOOS == "linux" && os.Getenv("CI") != "" {
		return true
	}
	return exec.Command("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true").Run() == nil
})

// enterRepository has commands run in a new one in the home.
func (u *user) enterRepository() {
	u.Helper()
	u.dir = u.path("project")
	u.check(exec.Command("git", "init", "-q", u.dir).Run())
}

func newSandboxUser(t *testing.T) *user {
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil || !hasSandbox() {
		t.Skip("needs bubblewrap and curl")
	}
	u := newUser(t)
	u.enterRepository()
	return u
}

// confined runs a script in the sandbox, and returns its reply and what was denied.
func (u *user) confined(script string, flags ...string) (reply string, denied []string) {
	u.Helper()
	var r struct {
		Output string
		Denied []string
	}
	output := u.apx(slices.Concat([]string{"run", "-r", "script", "--sandbox", "--json"}, flags, []string{script + "; true"})...)
	u.check(json.Unmarshal([]byte(output), &r))
	return strings.TrimSpace(r.Output), r.Denied
}

// countingServer answers every request with its name, and is not started yet.
func countingServer(t *testing.T, name string) (server *httptest.Server, connections *atomic.Int32) {
	connections = new(atomic.Int32)
	server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, name) }))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	t.Cleanup(server.Close)
	return server, connections
}

func TestSandboxReachesOnlyTheAllowedPort(t *testing.T) {
	u := newSandboxUser(t)
	model, _ := countingServer(t, "model")
	model.Start()
	other, reached := countingServer(t, "other")
	other.Start()
	script := fmt.Sprintf("for url in %s %s; do curl -fs --noproxy '' $url; curl -fsp --noproxy '' $url; curl -fs $url; done", model.URL, other.URL)

	reply, denied := u.confined(script, "--allow-host", model.Listener.Addr().String())

	if reply != "model\nmodel\nmodel" || reached.Load() != 0 {
		t.Errorf("the reply is %q, and the other server had %d connections", reply, reached.Load())
	}
	if len(denied) != 1 || !strings.HasSuffix(denied[0], "--allow-host "+other.Listener.Addr().String()+" allows it") {
		t.Errorf("denied: %q", denied)
	}
}

func TestSandboxListsWhatACheckWasRefused(t *testing.T) {
	u := newSandboxUser(t)

	_, denied := u.confined("curl -s https://one.invalid; curl -s http://one.invalid", "--check", "! curl -s https://two.invalid:8443")

	want := []string{
		"by the sandbox: a connection to one.invalid:443; --allow-host one.invalid allows it",
		"by the sandbox: a connection to two.invalid:8443; --allow-host two.invalid:8443 allows it",
	}
	if !slices.Equal(denied, want) {
		t.Errorf("denied: %q", denied)
	}
}

func TestSandboxReachesItsOwnServerAsOutside(t *testing.T) {
	u := newSandboxUser(t)
	if _, err := os.Stat("/usr/bin/python3"); err != nil {
		t.Skip("needs Python")
	}
	u.write("project/serve.py", `from http.server import *
class Echo(BaseHTTPRequestHandler):
    def do_GET(self): self.send_response(200); self.end_headers(); self.wfile.write(f"{self.headers['Host']} {self.headers['X-Forwarded-For']}\n".encode())
HTTPServer(("127.0.0.1", 18321), Echo).serve_forever()`)

	// A port below those that the system hands out, so that no other test listens on it outside. The last request is of a client that ignores NO_PROXY.
	reply, denied := u.confined(`curl -s localhost:18321; echo $?; python3 serve.py 2>/dev/null &
		until curl -s -H 'Host: shop' -H 'X-Forwarded-For: ann' localhost:18321; do sleep 0.05; done; curl -s --noproxy '' localhost:18321`)

	if reply != "7\nshop ann\nlocalhost:18321 None" || len(denied) > 0 {
		t.Errorf("the reply is %q; denied: %q", reply, denied)
	}
}

func TestSandboxGoesThroughTLSAndTheUsersOwnProxy(t *testing.T) {
	u := newSandboxUser(t)
	service, _ := countingServer(t, "service")
	service.StartTLS()
	u.write("authority.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: service.Certificate().Raw})))
	asked := make(chan string, 10)
	// It takes every name for the service, so that none is looked up.
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Method + " " + r.Host + " " + r.Header.Get("Proxy-Authorization")
		if r.Method != http.MethodConnect {
			fmt.Fprintln(w, "plain")
			return
		}
		server, err := net.Dial("tcp", service.Listener.Addr().String())
		if err != nil {
			return
		}
		defer server.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer client.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go io.Copy(client, server) //nolint:errcheck // the reply tells
		_, _ = io.Copy(server, client)
	}))
	defer proxy.Close()
	address := "http://me:password@" + proxy.Listener.Addr().String()
	u.env = append(u.env, "HTTPS_PROXY="+address, "http_proxy="+address, "CURL_CA_BUNDLE="+u.path("authority.pem"))

	reply, denied := u.confined("curl -fs https://example.com; curl -fs http://a.test.invalid; curl -fs https://other.invalid; env | grep password",
		"--allow-host", "example.com,*.test.invalid", "--allow-env", "HTTPS_PROXY")

	if reply != "service\nplain" || len(denied) != 1 {
		t.Errorf("the reply is %q; denied: %q", reply, denied)
	}
	const login = " Basic bWU6cGFzc3dvcmQ="
	if len(asked) != 2 || <-asked != "CONNECT example.com:443"+login || <-asked != "GET a.test.invalid"+login {
		t.Error("the user's proxy was not asked for just the two allowed hosts, with the user's login")
	}
}

func TestSandboxReachesNoSocketOfTheMachine(t *testing.T) {
	u := newSandboxUser(t)
	shown, err := os.MkdirTemp("/tmp", "apx") // short enough for a socket's path
	u.check(err)
	defer os.RemoveAll(shown)
	abstract := "apx-test-" + filepath.Base(shown)
	for _, address := range []string{shown + "/read", shown + "/moved", "@" + abstract} {
		listener, err := net.Listen("unix", address)
		u.check(err)
		server, _ := countingServer(t, "reached")
		server.Listener.Close()
		server.Listener = listener
		server.Start()
	}
	u.check(os.Rename(shown+"/moved", u.path("project", "socket"))) // so the kernel's table has another name for it
	script := fmt.Sprintf(`for socket in "--unix-socket %s/read" "--unix-socket socket" "--abstract-unix-socket %s"; do
		curl -s --noproxy '*' $socket http://localhost
	done; `, shown, abstract)

	outside := u.apx("run", "-r", "script", script+"true")
	inside, _ := u.confined(script+"ls "+shown, "--allow-read", shown)

	if strings.Count(outside, "reached") != 3 || inside != "read" {
		t.Errorf("outside: %q; inside: %q", outside, inside)
	}
}
