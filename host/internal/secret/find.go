package secret

// Which values are secrets.

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// The words of a name that says that it holds a secret, and the last words of one that only tells about a secret.
var (
	secretWords   = []string{"KEY", "PAT", "PASS", "PWD", "AUTH", "AUTHORIZATION", "COOKIE", "CREDENTIAL", "CREDENTIALS"}
	secretEndings = []string{"SECRET", "TOKEN", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY", "ACCESSKEY", "SECRETKEY", "PRIVATEKEY"}
	aboutWords    = []string{
		"FILE", "PATH", "DIR", "SOCK", "URL", "URI", "HOST", "DOMAIN", "ENDPOINT", "ID", "NAME", "USER", "USERNAME", "HELPER", "COMMAND",
		"TYPE", "MODE", "METHOD", "MECHANISM", "PROVIDER", "BACKEND", "HEADER", "PREFIX", "VAR",
	}
)

// IsName tells whether a variable's, a flag's or a header's name says that it holds a credential.
func IsName(name string) bool {
	upper := strings.ToUpper(name)
	words := strings.FieldsFunc(upper, func(r rune) bool { return r == '_' || r == '-' || r == '.' })
	if len(words) == 0 || slices.Contains(aboutWords, words[len(words)-1]) || upper == "PWD" || strings.HasPrefix(upper, "GIT_CONFIG_KEY_") {
		return false
	}
	return slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains(secretWords, word) || slices.ContainsFunc(secretEndings, func(ending string) bool { return strings.HasSuffix(word, ending) })
	})
}

// CanBe is false for a value that would blank ordinary text: a path on this machine, or a short word such as "postgres".
func CanBe(value string) bool {
	const longWord = 12
	if strings.HasPrefix(value, "/") && files.IsThere("/"+strings.SplitN(value[1:], "/", 2)[0]) {
		return false
	}
	isMixed := strings.Trim(strings.ToLower(value), "abcdefghijklmnopqrstuvwxyz-_ ") != "" && strings.Trim(value, "0123456789.") != ""
	return len(value) >= longWord || len(value) >= startSize && isMixed
}

// InVariables picks the secrets of an environment, or of anything else that has names: the values that are named so, and the credentials in URLs.
func InVariables(variables map[string]string) map[string]string {
	found := map[string]string{}
	for name, value := range variables {
		if IsName(name) && CanBe(value) {
			found[name] = value
		}
		maps.Copy(found, InURLs(name, value))
	}
	return found
}

var (
	urlLogin     = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`://([^:/@\s]*)(?::([^/\s]+))?@`) })
	urlParameter = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:^|[?&; ])([\w.-]+)=([^&;#\s]+)`) })
)

// InURLs picks the logins of the URLs in a text, and the parameters of those or of a connection string that are named like secrets.
func InURLs(name, text string) map[string]string {
	const longUser = 20 // which is a token in the place of a user's name
	found := map[string]string{}
	if !strings.ContainsAny(text, "@=") {
		return found
	}
	for i, login := range urlLogin().FindAllStringSubmatch(text, 10) {
		label := name + ".password" + strings.Repeat("+", i)
		user, password := login[1], login[2]
		switch {
		case CanBe(password):
			found[label] = password
			if decoded, err := url.PathUnescape(password); err == nil && decoded != password {
				found[label+".decoded"] = decoded
			}
		case password != "":
			found[label] = user + ":" + password + "@"
		case len(user) >= longUser:
			found[label] = user
		}
	}
	for _, parameter := range urlParameter().FindAllStringSubmatch(text, 100) {
		if IsName(parameter[1]) && CanBe(parameter[2]) {
			found[name+"."+parameter[1]] = parameter[2]
		}
	}
	return found
}
