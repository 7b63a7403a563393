package forge

// Finding the forge behind a remote.

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
)

const (
	publicHost  = "github.com"
	defaultPoll = 10 * time.Second
)

// Repository is one on a forge. It holds no secret.
type Repository struct {
	Kind home.ForgeKind `json:"kind"`
	// Site is the address of the forge's pages, with no slash at its end.
	Site  string `json:"site"`
	Owner string `json:"owner"`
	Name  string `json:"name"`
	// TokenVariable and Poll are as in the user's settings.
	TokenVariable string        `json:"-"`
	Poll          time.Duration `json:"-"`
}

// URL is that of its page.
func (r Repository) URL() string { return r.Site + "/" + r.Owner + "/" + r.Name }

// IsOnGitHubItself tells github.com from a server of the user's own.
func (r Repository) IsOnGitHubItself() bool { return r.Site == "https://"+publicHost }

// Locate returns the repository behind a checkout's origin. Any host but github.com must be in the user's settings.
func Locate(ctx context.Context, h home.Home, checkout git.Repo) (Repository, error) {
	settings, err := h.Settings()
	if err != nil {
		return Repository{}, err
	}
	typed, err := checkout.Output(ctx, "config", "--get", "remote.origin.url")
	if git.ExitedWith(err, 1) {
		return Repository{}, fault.Usage.Errorf("%s has no remote named origin, which is where apx looks for the forge; add it with `git remote add origin URL`", checkout.Dir)
	}
	if err != nil {
		return Repository{}, err
	}
	// The user's insteadOf may turn a short name into the forge's address, or that into a mirror's.
	rewritten, err := checkout.Output(ctx, "remote", "get-url", "origin")
	if err != nil {
		return Repository{}, err
	}
	for _, address := range []string{rewritten, typed} {
		if found, isKnown := repositoryAt(parseRemote(address), settings.Forges); isKnown {
			return found, nil
		}
	}
	remote := parseRemote(rewritten)
	if remote.Host == "" || strings.Count(strings.Trim(remote.Path, "/"), "/") < 1 {
		return Repository{}, fault.Usage.Errorf("the remote origin of %s is not on a forge; point it at GitHub, Gitea or Forgejo with `git remote set-url origin URL`", checkout.Dir)
	}
	return Repository{}, fault.Usage.Errorf("origin is on %s, and apx sends a token only to github.com and to the hosts that you name; put this in %s, with kind \"github\" for GitHub:\n\n[forge.%q]\nkind = \"gitea\"",
		remote.Host, home.Abbreviate(h.SettingsPath()), hostKey(remote))
}

// parseRemote also reads git's short form for ssh. It gives no host for a folder.
func parseRemote(address string) url.URL {
	if host, path, isShort := strings.Cut(address, ":"); isShort && !strings.Contains(address, "://") && !strings.Contains(host, "/") {
		address = "ssh://" + host + "/" + strings.TrimPrefix(path, "/")
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return url.URL{}
	}
	parsed.Host = strings.ToLower(parsed.Host)
	return *parsed
}

func isWeb(remote url.URL) bool { return remote.Scheme == "http" || remote.Scheme == "https" }

// hostKey is the name of a remote's table in the settings. The port of ssh says nothing of the forge's pages.
func hostKey(remote url.URL) string {
	if port := remote.Port(); !isWeb(remote) || remote.Scheme == "https" && port == "443" || remote.Scheme == "http" && port == "80" {
		return remote.Hostname()
	}
	return remote.Host
}

func repositoryAt(remote url.URL, named map[string]home.ForgeSettings) (found Repository, isKnown bool) {
	parts := strings.Split(strings.TrimSuffix(strings.Trim(remote.Path, "/"), ".git"), "/")
	if remote.Host == "" || len(parts) < 2 {
		return found, false
	}
	host := hostKey(remote)
	if host == "ssh."+publicHost || host == "www."+publicHost {
		host = publicHost
	}
	if _, isNamed := named[host]; !isNamed && !isWeb(remote) {
		withPort := slices.DeleteFunc(slices.Collect(maps.Keys(named)), func(key string) bool { return !strings.HasPrefix(key, host+":") })
		if len(withPort) == 1 {
			host = withPort[0]
		}
	}
	settings, isNamed := named[host]
	site := "https://" + host
	if host == publicHost {
		settings.Kind = home.GitHub
	} else if isWeb(remote) {
		site = strings.Join(append([]string{remote.Scheme + "://" + host}, parts[:len(parts)-2]...), "/")
	}
	return Repository{
		Kind: settings.Kind, Site: cmp.Or(settings.URL, site), Owner: parts[len(parts)-2], Name: parts[len(parts)-1],
		TokenVariable: settings.TokenVariable, Poll: cmp.Or(settings.Poll.Duration, defaultPoll),
	}, isNamed || host == publicHost
}
