package confine

// The CLI's credentials: keys that stay outside its sandbox, and logins that cannot.

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/sandbox"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/wire"
	"github.com/apx-runtimes/apx/sdk"
)

// shortestKey keeps a stand-in such as "lm-studio" from being replaced in every text that has that word.
const shortestKey = 12

// authorityVariables name files with certificate authorities, which a CLI would trust.
var authorityVariables = []string{"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}

// addKeys leaves a key inside whose variable the user has allowed by name.
func (c *Confinement) addKeys(a Attempt, needs sdk.Needs) {
	env, keys := a.Plugin.Setting.Env, &c.cli.Keys
	allowed := slices.Collect(maps.Values(sandbox.Named(env, c.commandVariables)))
	isAnyInside := len(needs.Logins) > 0
	for i, key := range needs.Keys {
		if len(key.Value) < shortestKey || slices.Contains(allowed, key.Value) {
			isAnyInside = isAnyInside || key.URL != ""
			continue
		}
		c.Secrets[fmt.Sprintf("%s.key%d", a.Plugin.Name, i+1)] = key.Value
		c.command.Keys.Hide(key.Value)
		if keys.Hide(key.Value); key.URL == "" {
			continue
		}
		if err := keys.Relay(key.Value, key.URL); err != nil {
			c.Warnings = append(c.Warnings, fmt.Sprintf("a key of %s cannot be used in the sandbox, because %v; correct it in that CLI's settings", a.Plugin.Name, err))
		}
	}
	keys.Authorities = needs.Authorities
	for _, name := range authorityVariables {
		keys.Authorities = append(keys.Authorities, env[name])
	}
	if c.Credential = session.Inside; keys.AreRelayed() && !isAnyInside {
		c.Credential = session.Outside
	}
}

// filesToMask returns names in a project: the .env files that a CLI may load, and any other of those or of some settings that has a key.
func (c *Confinement) filesToMask(root, working string, settings []files.Path) (names []string) {
	const largest = 64 << 10
	if len(c.Secrets) == 0 {
		return nil
	}
	for _, name := range append(envFilesIn(root, working), wire.Convert[string](settings)...) {
		if folder := filepath.Dir(name); strings.HasPrefix(filepath.Base(name), ".env") && (folder == "." || folder == working) {
			names = append(names, name)
		} else if path := filepath.Join(root, name); files.Size(path) <= largest {
			if text, _ := files.Read(path); c.command.Keys.WithoutKeys(string(text)) != string(text) { // It may be gone.
				names = append(names, name)
			}
		}
	}
	return names
}

// envFilesIn looks down from a project's top and from its working folder, and no further than takes a moment.
func envFilesIn(root, working string) (names []string) {
	const mostEntries = 3000
	waiting := slices.Compact([]string{".", working})
	for next, seen := 0, 0; next < len(waiting) && (next < 2 || seen < mostEntries); next++ {
		entries, _ := os.ReadDir(filepath.Join(root, waiting[next])) // A run cannot read it either.
		seen += len(entries)
		for _, entry := range entries {
			name := filepath.Join(waiting[next], entry.Name())
			if !entry.IsDir() && (strings.HasPrefix(entry.Name(), ".env") || strings.HasSuffix(name, ".env")) {
				names = append(names, name)
			} else if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") && entry.Name() != "node_modules" {
				waiting = append(waiting, name)
			}
		}
	}
	return names
}

// addLogins has one for each file that the CLI can write, and for each copy of which some fields last.
func (c *Confinement) addLogins(needs sdk.Needs) {
	for _, login := range needs.Logins {
		if !slices.Contains(needs.WriteFiles, login.File) && (len(login.Fields) == 0 || !slices.Contains(needs.Copy, login.File)) {
			continue
		}
		kept := sandbox.Login{File: login.File, Fields: login.Fields}
		for _, named := range login.RenewalHosts {
			if host, err := sandbox.ParseHost(named); err == nil { // The list of all hosts warns of a bad one.
				kept.RenewalHosts = append(kept.RenewalHosts, host)
			}
		}
		c.cli.Logins = append(c.cli.Logins, kept)
	}
	for _, file := range needs.WriteFiles {
		c.cli.Logins = append(c.cli.Logins, sandbox.Login{File: file})
	}
}

// Mask returns arguments for the CLI with placeholders for its keys, and with the addresses that take those. It may be called on nil.
func (c *Confinement) Mask(args []string) []string {
	if c == nil {
		return args
	}
	var masked []string
	for _, arg := range args {
		masked = append(masked, c.cli.Keys.Mask(arg))
	}
	return masked
}

// MaskCommand takes out any key that a plugin has read from the user's files, and passed on. It may be called on nil.
func (c *Confinement) MaskCommand(command *sdk.Command) {
	if c == nil {
		return
	}
	for i, arg := range command.Args {
		command.Args[i] = c.cli.Keys.WithoutKeys(arg)
	}
	for name, value := range command.SetEnv {
		command.SetEnv[name] = c.cli.Keys.WithoutKeys(value)
	}
	for name, content := range command.Files {
		command.Files[name] = c.cli.Keys.MaskFile(name, content)
	}
}
