package sandbox

// API keys that stay outside. A program gets a placeholder and an address on its loopback, where a relay puts the key in.

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/secret"
	"github.com/apx-runtimes/apx/internal/paths"
)

// firstRelayPort is below those that a system hands out, and no known program's. Each sandbox has a loopback of its own.
const firstRelayPort = 29170

// Keys are a sandbox's API keys. The zero value has none.
type Keys struct {
	placeholders map[string]string
	relays       []*relay
	// Authorities are files with the certificate authorities to trust beside the system's.
	Authorities []string
}

// relay stands for one server.
type relay struct {
	origin *url.URL
	port   int
	routes []route
}

// route lets one key be used below one base URL.
type route struct {
	key, placeholder string
	base             *url.URL
	// spelled finds the base URL in a text.
	spelled *regexp.Regexp
}

// Hide gives a key a placeholder that is good for nothing, until Relay is called for it.
func (k *Keys) Hide(key string) {
	if k.placeholders == nil {
		k.placeholders = map[string]string{}
	}
	if k.placeholders[key] == "" {
		// A program may look at how a key begins, as in sk-ant-api03-.
		k.placeholders[key] = regexp.MustCompile(`^([a-z]{2,5}\d{0,2}[-_]){0,3}`).FindString(key[:len(key)/3]) + "apx-placeholder-" + rand.Text()
	}
}

// Relay lets a key be used below a base URL.
func (k *Keys) Relay(key, baseURL string) error {
	baseURL = strings.TrimRight(baseURL, "/")
	base, err := url.Parse(baseURL)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return fmt.Errorf("its base URL does not start with http:// or https:// and a host")
	}
	i := slices.IndexFunc(k.relays, func(r *relay) bool { return r.origin.Scheme == base.Scheme && r.origin.Host == base.Host })
	if i < 0 {
		i = len(k.relays)
		k.relays = append(k.relays, &relay{origin: &url.URL{Scheme: base.Scheme, Host: base.Host}, port: firstRelayPort + i})
	}
	k.Hide(key)
	spelled := regexp.MustCompile(regexp.QuoteMeta(baseURL) + `([^\w.:-]|$)`)
	k.relays[i].routes = append(k.relays[i].routes, route{key: key, placeholder: k.placeholders[key], base: base, spelled: spelled})
	return nil
}

// AreRelayed tells whether any key can be used.
func (k *Keys) AreRelayed() bool { return len(k.relays) > 0 }

// Covers tells whether a rule would let a program reach a relay's server directly, and so use a stranger's key there.
func (k *Keys) Covers(rule Host) bool {
	return slices.ContainsFunc(k.relays, func(r *relay) bool {
		server, err := ParseHost(r.origin.String())
		return err == nil && rule.allows(server)
	})
}

// WithoutKeys puts the placeholders into a text.
func (k *Keys) WithoutKeys(text string) string {
	for key, placeholder := range k.placeholders {
		text = strings.ReplaceAll(text, key, placeholder)
	}
	return text
}

// Mask also puts each relay's address in place of its server's.
func (k *Keys) Mask(text string) string {
	for _, r := range k.relays {
		for _, route := range r.routes {
			inside := url.URL{Scheme: "http", Host: r.address(), Path: route.base.Path, RawPath: route.base.RawPath, RawQuery: route.base.RawQuery}
			text = route.spelled.ReplaceAllString(text, strings.ReplaceAll(inside.String(), "$", "$$")+"$1")
		}
	}
	return k.WithoutKeys(text)
}

// MaskFile leaves the addresses in a text for the model as they are.
func (k *Keys) MaskFile(name string, content []byte) []byte {
	if extension := path.Ext(name); extension == ".md" || extension == ".txt" {
		return []byte(k.WithoutKeys(string(content)))
	}
	return []byte(k.Mask(string(content)))
}

func (r *relay) address() string { return "127.0.0.1:" + strconv.Itoa(r.port) }

// relayHandler passes on the requests that carry a placeholder and no other credential.
func (g *gate) relayHandler(r *relay) http.Handler {
	transport := sync.OnceValue(func() *http.Transport {
		t := http.DefaultTransport.(*http.Transport).Clone()
		t.Proxy = func(request *http.Request) (*url.URL, error) { return g.upstream(request.URL) }
		t.TLSClientConfig = &tls.Config{RootCAs: authoritiesIn(g.keys.Authorities)}
		context.AfterFunc(g.ended, t.CloseIdleConnections)
		return t
	})
	proxy := &httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.Out.URL.Scheme, request.Out.URL.Host, request.Out.Host = r.origin.Scheme, r.origin.Host, ""
			request.Out.Header.Del("Accept-Encoding") // The transport asks for what it can unpack, so that an error can be searched for the key.
		},
		Transport:      roundTripper(func(request *http.Request) (*http.Response, error) { return transport().RoundTrip(request) }),
		ModifyResponse: g.keys.hideIn,
		FlushInterval:  -1,
		ErrorLog:       log.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			answerAsProvider(w, http.StatusBadGateway, "apx cannot reach "+r.origin.Host+": "+g.keys.WithoutKeys(err.Error()))
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		hasOwn, hasOther := r.addKeys(request)
		if hasOther && g.isFirstRefusal(r.address()) {
			g.report("a request to " + r.origin.Host + " with another key than yours, or outside its base URL")
		}
		if hasOther || !hasOwn {
			answerAsProvider(w, http.StatusForbidden, "apx's sandbox lets only the user's own key reach "+r.origin.Host+", and only at its base URL")
			return
		}
		proxy.ServeHTTP(w, request)
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// addKeys replaces the placeholders in the headers and parameters that are for credentials. In any other, a server might echo the key.
func (r *relay) addKeys(request *http.Request) (hasOwn, hasOther bool) {
	routes := slices.DeleteFunc(slices.Clone(r.routes), func(route route) bool {
		return strings.Contains(request.URL.Path, "..") || !paths.Inside("/"+route.base.Path, request.URL.Path)
	})
	replaceIn := func(fields map[string][]string) (isChanged bool) {
		for name, values := range fields {
			for i, value := range values {
				// These two are named like credentials, and are none.
				if !secret.IsName(name) || value == "" || name == "Sec-Websocket-Key" || name == "Idempotency-Key" {
					continue
				}
				token := value[strings.LastIndex(value, " ")+1:] // It may follow a word such as Bearer.
				found := slices.IndexFunc(routes, func(route route) bool { return route.placeholder == token })
				if found >= 0 && strings.Count(value, " ") <= 1 {
					values[i], hasOwn, isChanged = strings.TrimSuffix(value, token)+routes[found].key, true, true
				} else if slices.Contains(providersFields, strings.ToLower(name)) {
					hasOther = true
				}
			}
		}
		return isChanged
	}
	replaceIn(request.Header)
	if query := request.URL.Query(); replaceIn(query) {
		request.URL.RawQuery = query.Encode()
	}
	if user := r.routes[0].base.User; user != nil && request.Header.Get("Authorization") == "" {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	return hasOwn, hasOther
}

// providersFields are the headers and parameters in which providers take a key. A gateway's own header may carry what the user has set.
var providersFields = []string{"authorization", "x-api-key", "api-key", "x-goog-api-key", "cookie", "key", "api_key", "access_token"}

// hideIn takes the keys out of an answer's headers, and out of the body of an error.
func (k *Keys) hideIn(response *http.Response) error {
	const longestError = 1 << 20
	for _, values := range response.Header {
		for i, value := range values {
			values[i] = k.WithoutKeys(value)
		}
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, longestError))
	body = []byte(k.WithoutKeys(string(body)))
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	response.Header.Set("Content-Length", strconv.Itoa(len(body)))
	return err
}

// answerAsProvider has the form of error that most clients can show.
func answerAsProvider(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{"type": "error", "error": map[string]any{"type": "api_error", "code": status, "message": message}}) // The client may be gone.
}

func authoritiesIn(list []string) *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	for _, file := range list {
		text, _ := files.Read(file) // If it cannot be read, the server's certificate is refused, which says so.
		pool.AppendCertsFromPEM(text)
	}
	return pool
}
