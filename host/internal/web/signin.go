package web

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	codeLife   = 5 * time.Minute
	cookieLife = 30 * 24 * time.Hour
	keyHeader  = "X-Apx-Key"
)

// Gate turns one-time codes into sign-ins. A sign-in has two halves: a cookie that no script can read, and a key that
// only the page's own origin holds. A cookie alone would not do, because browsers send it to every port of this machine.
type Gate struct {
	secret string

	mu    sync.Mutex
	codes map[string]time.Time
}

// NewGate signs with the daemon's token, so a sign-in outlives a restart and ends with that token.
func NewGate(token string) *Gate { return &Gate{secret: token, codes: map[string]time.Time{}} }

// NewCode returns a code that works once.
func (g *Gate) NewCode() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.codes, func(_ string, expiry time.Time) bool { return time.Now().After(expiry) })
	code := rand.Text()
	g.codes[code] = time.Now().Add(codeLife)
	return code
}

// SignIn spends a code. It sets the cookie and returns the key.
func (g *Gate) SignIn(w http.ResponseWriter, r *http.Request, code string) (key string, ok bool) {
	g.mu.Lock()
	expiry := g.codes[code]
	delete(g.codes, code)
	g.mu.Unlock()
	if time.Now().After(expiry) {
		return "", false
	}
	key = strconv.FormatInt(time.Now().Add(cookieLife).Unix(), 10) + "." + rand.Text()
	http.SetCookie(w, &http.Cookie{
		Name: cookieName(r), Value: g.sign(key), Path: "/api", MaxAge: int(cookieLife.Seconds()), HttpOnly: true, SameSite: http.SameSiteStrictMode,
	})
	return key, true
}

// Admits tells whether a request has both halves of a sign-in.
func (g *Gate) Admits(r *http.Request) bool {
	key := r.Header.Get(keyHeader)
	until, _, _ := strings.Cut(key, ".")
	expiry, _ := strconv.ParseInt(until, 10, 64)
	cookie, err := r.Cookie(cookieName(r))
	return err == nil && time.Now().Unix() < expiry && hmac.Equal([]byte(cookie.Value), []byte(g.sign(key)))
}

func (g *Gate) sign(key string) string {
	mac := hmac.New(sha256.New, []byte(g.secret))
	mac.Write([]byte(key))
	return hex.EncodeToString(mac.Sum(nil))
}

// cookieName keeps the daemons of two homes from replacing each other's cookie.
func cookieName(r *http.Request) string { return "apx" + (&url.URL{Host: r.Host}).Port() }
