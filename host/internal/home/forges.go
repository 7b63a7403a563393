package home

import (
	"fmt"
	"net/url"
	"strings"
)

// ForgeKind is the API that a forge speaks.
type ForgeKind string

// The kinds of forge. Forgejo speaks as Gitea does.
const (
	GitHub ForgeKind = "github"
	Gitea  ForgeKind = "gitea"
)

// UnmarshalText refuses a kind that does not exist.
func (k *ForgeKind) UnmarshalText(text []byte) error {
	*k = ForgeKind(strings.ReplaceAll(strings.ToLower(string(text)), "forgejo", string(Gitea)))
	if *k != GitHub && *k != Gitea {
		return fmt.Errorf("%q is not a kind of forge; use github, gitea or forgejo", text)
	}
	return nil
}

// ForgeSettings is the user's table for one forge's host.
type ForgeSettings struct {
	Kind ForgeKind `toml:"kind"`
	// URL is the address of its pages, where a remote does not tell that.
	URL string `toml:"url"`
	// TokenVariable holds its token, in place of the usual variables.
	TokenVariable string `toml:"token_variable"`
	// Poll is the time between two looks at a pull request.
	Poll Duration `toml:"poll"`
}

// forgesByHost returns the tables by their hosts in lower case. One may be named by its whole address.
func forgesByHost(typed map[string]ForgeSettings) (map[string]ForgeSettings, error) {
	forges := map[string]ForgeSettings{}
	for name, forge := range typed {
		host := strings.ToLower(strings.TrimRight(name, "/"))
		if address, err := url.Parse(name); err == nil && strings.Contains(name, "://") && forge.URL == "" {
			host, forge.URL = strings.ToLower(address.Host), name
		}
		forge.URL = strings.TrimRight(forge.URL, "/")
		site, err := url.Parse(forge.URL)
		switch _, isTwice := forges[host]; {
		case host == "" || strings.ContainsAny(host, "/@ "):
			return nil, fmt.Errorf(`a [forge] table is named by a host, such as [forge."git.example.com:3000"], with no path and no login`)
		case isTwice:
			return nil, fmt.Errorf("[forge.%q] is there twice; keep one", host)
		case forge.Kind == "" && host != "github.com":
			return nil, fmt.Errorf(`[forge.%q] needs kind = "gitea" or kind = "github"`, host)
		case forge.URL != "" && (err != nil || site.Host == "" || site.User != nil || site.Scheme != "http" && site.Scheme != "https"):
			return nil, fmt.Errorf("the url of [forge.%q] must be the address of its pages, such as https://git.example.com, with no login", host)
		}
		forges[host] = forge
	}
	return forges, nil
}
