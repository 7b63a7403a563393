package link_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/pool/link"
	"github.com/apx-runtimes/apx/host/internal/pool/server"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// slowLine is a proxy that holds up each direction of a connection in the middle of its first part.
type slowLine struct {
	// held tells that this has happened. What is sent to verdict lets the rest pass, or else breaks the connection.
	held    chan struct{}
	verdict chan bool
}

func (s slowLine) pass(ctx context.Context, to, from net.Conn) {
	defer to.Close()
	defer from.Close()
	if _, err := io.CopyN(to, from, 512<<10); err != nil {
		return
	}
	s.held <- struct{}{}
	select {
	case goesOn := <-s.verdict:
		if goesOn {
			_, _ = io.Copy(to, from)
		}
	case <-ctx.Done():
	}
}

// dialThrough starts a server, and returns a link to it.
func (s slowLine) dialThrough(t *testing.T) *link.Link {
	served := pool.Pool{Home: home.Home(t.TempDir()), Name: "team"}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(t.Context(), served, "127.0.0.1:0", hclog.NewNullLogger()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(serving.Wait)
	check(t, poll.Until(t.Context(), func() (bool, error) { return files.Size(served.File()) > 0 || t.Failed(), nil }))
	file, err := os.ReadFile(served.File())
	check(t, err)
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(string(file))
	proxy, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { proxy.Close() })
	go func() {
		for {
			near, err := proxy.Accept()
			if err != nil {
				return
			}
			if far, err := net.Dial("tcp", address); err == nil {
				go s.pass(t.Context(), near, far)
				go s.pass(t.Context(), far, near)
			}
		}
	}()
	p := pool.Pool{Home: home.Home(t.TempDir()), Name: served.Name}
	check(t, files.Write(p.File(), []byte(strings.ReplaceAll(string(file), address, proxy.Addr().String())), files.PrivateFile))
	l, err := link.Dial(t.Context(), p)
	check(t, err)
	t.Cleanup(l.Close)
	return l
}

func TestNothingWaitsBehindAPartAndABreakIsNoticed(t *testing.T) {
	line := slowLine{held: make(chan struct{}, 10), verdict: make(chan bool)}
	l := line.dialThrough(t)
	content := make([]byte, 1<<20)
	_, _ = rand.Read(content)
	var fetched bytes.Buffer
	for _, move := range []func() error{
		func() error { return l.Put(t.Context(), "blob", bytes.NewReader(content)) },
		func() error { return l.Get(t.Context(), "blob", pool.MaxFiles, &fetched) },
	} {
		for _, goesOn := range []bool{false, true} {
			moved := make(chan error, 1)
			go func() { moved <- move() }()
			select {
			case <-line.held:
			case err := <-moved:
				t.Fatalf("it was not held up, and ended with %v", err)
			}
			check(t, l.Announce(t.Context(), pool.Worker{Name: "alive"}))
			line.verdict <- goesOn
			select {
			case err := <-moved:
				if goesOn && err != nil || !goesOn && !link.IsTrouble(err) {
					t.Fatalf("on a line that goes on (%t), it ended with %v", goesOn, err)
				}
			case <-time.After(20 * time.Second):
				t.Fatalf("on a line that goes on (%t), it does not end", goesOn)
			}
		}
	}
	if !bytes.Equal(fetched.Bytes(), content) {
		t.Error("the blob has changed")
	}
}
