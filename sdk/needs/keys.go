package needs

// The API keys that apx is to keep outside the sandbox, and the logins that have to be inside.

import (
	"slices"

	"github.com/apx-runtimes/apx/sdk"
)

// AddKeys has apx keep keys outside, and add each to the requests below a base URL. It skips an empty key, and tells whether there was any other.
// Add its host too, for an apx that lets keys in. The CLI must get that URL from a variable, an argument or a file that the list names, where apx puts its own in. See [List.Set].
func (l *List) AddKeys(url string, keys ...string) (found bool) {
	for _, value := range keys {
		if key := (sdk.Key{Value: value, URL: url}); value != "" {
			if found = true; !slices.Contains(l.Keys, key) {
				l.Keys = append(l.Keys, key)
			}
		}
	}
	if found {
		for _, name := range []string{"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"} { // The CLI's own files may set these.
			if path := l.Env[name]; path != "" && !slices.Contains(l.Authorities, path) {
				l.Authorities = append(l.Authorities, path)
			}
		}
	}
	return found
}

// AddKeyVariables lets variables in, and is AddKeys for their values.
func (l *List) AddKeyVariables(url string, names ...string) (found bool) {
	l.AddVariables(names...)
	for _, name := range names {
		found = l.AddKeys(url, l.Env[name]) || found
	}
	return found
}

// Set gives the CLI a variable while its keys are outside, as a rule to spell out the base URL that it would use anyway.
func (l *List) Set(name, value string) {
	if l.SetEnv == nil {
		l.SetEnv = map[string]string{}
	}
	l.SetEnv[name] = value
}

// Replace gives the CLI another text for one of its files while its keys are outside, for the same purpose as Set.
func (l *List) Replace(path string, text []byte) {
	if l.Files == nil {
		l.Files = map[string]string{}
	}
	l.Files[path] = string(text)
}

// HideKeys takes keys that the run does not need out of the files that it can read. It passes over any that AddKeys has had.
func (l *List) HideKeys(keys ...string) {
	for _, value := range keys {
		if value != "" && !slices.ContainsFunc(l.Keys, func(key sdk.Key) bool { return key.Value == value }) {
			l.Keys = append(l.Keys, sdk.Key{Value: value})
		}
	}
}

// HideOtherProviders is HideKeys for each known service that has not been added, since a .env file may have the keys of many. Call it last.
func (l *List) HideOtherProviders() {
	for _, p := range providers {
		for _, name := range p.keys {
			if !slices.Contains(l.Variables, name) {
				l.HideKeys(l.Env[name])
			}
		}
	}
}

// AddLogin notes a credential that has to be inside. The zero value is one that is never renewed there.
func (l *List) AddLogin(login sdk.Login) {
	l.Logins = append(l.Logins, login)
	l.AddHosts(login.RenewalHosts...)
}
