package sandbox

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
)

func TestRulesAllow(t *testing.T) {
	for _, c := range []struct{ rule, allowed, refused string }{
		{" API.Example.com. ", "api.example.com:443 api.example.com:80", "api.example.com:22 example.com:443 x.api.example.com:443 api.example.com.evil.test:443"},
		{"*.example.com", "a.example.com:443 a.b.example.com:80", "example.com:443 evilexample.com:443 a.example.com:8080"},
		{"example.com:8443", "example.com:8443", "example.com:443"},
		{"https://me:key@example.com/v1?key=k", "example.com:443", "example.com:80"},
		{"http://localhost:11434/v1", "127.0.0.1:11434 [::1]:11434 [::ffff:127.0.0.1]:11434", "127.0.0.1:11435 127.0.0.2:11434"},
		{"[2001:DB8::1]", "[2001:db8:0::1]:443", "[2001:db8::2]:443"},
	} {
		rule, err := ParseHost(c.rule)
		if err != nil {
			t.Fatal(err)
		}
		if again, err := ParseHost(rule.String()); err != nil || again != rule {
			t.Errorf("%q is written %s, which reads back as %v, %v", c.rule, rule, again, err)
		}
		for want, servers := range map[bool]string{true: c.allowed, false: c.refused} {
			for typed := range strings.FieldsSeq(servers) {
				if server, err := ParseHost(typed); err != nil || rule.allows(server) != want {
					t.Errorf("whether %s allows %s is not %t (%v)", rule, typed, want, err)
				}
			}
		}
	}
}

func TestWhatIsNoHostIsRefused(t *testing.T) {
	for _, typed := range []string{"", "*", "*.", "a b", "a;b", "$(x)", "-x", "a.*.com", "a:0", "a:70000", "a:b", "localhost", "127.0.0.1", "https://me:a-secret@a b/"} {
		if host, err := ParseHost(typed); err == nil || strings.Contains(err.Error(), "a-secret") {
			t.Errorf("%q gives %v, %v", typed, host, err)
		}
	}
}

func TestAPatternDoesNotReachThisMachine(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	g := &gate{report: func(string) {}}

	// As for a name under the pattern that has been pointed at loopback.
	_, err = g.connect(context.Background(), Host{Name: "*.example.com"}, Host{Name: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port})

	if !errors.Is(err, errRefused) {
		t.Errorf("the error is %v", err)
	}
}

// FuzzHost checks that a rule means the same after it has been stored as text, as it is for a follow-up.
func FuzzHost(f *testing.F) {
	for _, typed := range []string{"Example.com", "*.example.com:8443", "localhost:11434", "https://example.com/v1", "[::1]:80", "a.."} {
		f.Add(typed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		rule, err := ParseHost(typed)
		if err != nil {
			return
		}
		if again, err := ParseHost(rule.String()); err != nil || again != rule {
			t.Errorf("%q is %+v, and then %+v, %v", typed, rule, again, err)
		}
	})
}
