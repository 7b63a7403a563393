package forge

import (
	"testing"

	"github.com/apx-runtimes/apx/host/internal/home"
)

func TestOnlyANamedHostIsAForge(t *testing.T) {
	named := map[string]home.ForgeSettings{
		"git.example.com:3000": {Kind: home.Gitea}, "code.example.com": {Kind: home.Gitea}, "work": {Kind: home.GitHub, URL: "https://github.com"},
	}
	for address, want := range map[string]string{
		"https://github.com/ada/shop.git":                 "https://github.com/ada/shop",
		"http://GitHub.com/ada/shop/":                     "https://github.com/ada/shop",
		"git@github.com:ada/shop.git":                     "https://github.com/ada/shop",
		"ssh://git@ssh.github.com:443/ada/shop":           "https://github.com/ada/shop",
		"work:ada/shop":                                   "https://github.com/ada/shop",
		"http://ada:secret@git.example.com:3000/ada/shop": "http://git.example.com:3000/ada/shop",
		"ssh://git@git.example.com:2222/ada/shop.git":     "https://git.example.com:3000/ada/shop",
		"https://code.example.com:443/git/ada/shop.git":   "https://code.example.com/git/ada/shop",
		"https://git.example.com/ada/shop":                "",
		"https://github.com.example.org/ada/shop":         "",
		"https://github.com@example.org/ada/shop":         "",
		"https://github.com:8443/ada/shop":                "",
		"https://example.org/github.com/ada/shop":         "",
		"/srv/github.com:ada/shop":                        "",
		"https://github.com/shop":                         "",
	} {
		got := ""
		if found, isKnown := repositoryAt(parseRemote(address), named); isKnown {
			got = found.URL()
		}
		if got != want {
			t.Errorf("%s is %q, want %q", address, got, want)
		}
	}
}
