// Package needs helps a plugin to list what its CLI needs in apx's sandbox. Start with [New], and return the list's Needs from SandboxNeeds.
package needs

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/apx-runtimes/apx/sdk"
)

// List collects an [sdk.Needs]. Its fields can be set directly too.
type List struct {
	sdk.Needs
	// Env has the user's variables, and those that the user's own files set for the CLI.
	Env map[string]string
}

// repositorySettings are those of all the bundled CLIs, since the next one to start in a repository may be another.
var repositorySettings = []string{
	".agents", ".aider.conf.yml", ".claude", "CLAUDE.local.md", ".codex", ".cursor", ".gemini", ".mcp.json",
	".opencode", "opencode.json", "opencode.jsonc", ".qwen",
	".cline", ".clinerules", ".kilo", ".kilocode", ".kilocodemodes", "kilo.json", "kilo.jsonc", ".pi",
}

// New starts a list that opens nothing. It guards the settings that well-known CLIs read from a repository,
// since the next CLI to start there may be another. Append your own CLI's to Guard.
func New(c sdk.Context) *List {
	return &List{Needs: sdk.Needs{Guard: slices.Clone(repositorySettings)}, Env: maps.Clone(c.Env)}
}

// Paths returns the paths of names in a folder.
func Paths(folder string, names ...string) []string {
	var paths []string
	for _, name := range names {
		paths = append(paths, filepath.Join(folder, name))
	}
	return paths
}

// AddHome gives the CLI an empty folder in place of its own, and lets it read the named entries of the real one.
func (l *List) AddHome(folder string, read ...string) {
	l.Scratch = append(l.Scratch, folder)
	l.Read = append(l.Read, Paths(folder, read...)...)
}

// AddReadOnlyFolder makes a folder that can only be read, so that no run can make it and fill it.
func (l *List) AddReadOnlyFolder(folder string) {
	l.WriteDirs = append(l.WriteDirs, folder)
	l.Read = append(l.Read, folder)
}

// AddVariables lets variables into the sandbox. A name may end in *.
func (l *List) AddVariables(names ...string) {
	l.Variables = append(l.Variables, names...)
}

// AddPathVariables lets variables in, and lets the CLI read the path that each holds.
func (l *List) AddPathVariables(names ...string) {
	l.AddVariables(names...)
	for _, name := range names {
		if path := l.Env[name]; filepath.IsAbs(path) {
			l.Read = append(l.Read, path)
		}
	}
}

// AddURLVariables lets variables in, and lets the CLI reach the address that each holds. It tells whether any is set.
func (l *List) AddURLVariables(names ...string) (found bool) {
	l.AddVariables(names...)
	for _, name := range names {
		l.AddHosts(l.Env[name])
		found = found || l.Env[name] != ""
	}
	return found
}

// AddHosts lets the CLI reach hosts. It skips an empty one.
func (l *List) AddHosts(hosts ...string) {
	for _, host := range hosts {
		if host != "" {
			l.Hosts = append(l.Hosts, host)
		}
	}
}

// AddDefaults adds variables to Env, except those that have a value there already.
func (l *List) AddDefaults(variables map[string]string) {
	for name, value := range variables {
		if l.Env[name] == "" {
			l.Env[name] = value
		}
	}
}

// AddDotEnv lets the CLI read a .env file, if it sets a name that starts with one of starts. Any other has only other programs' secrets.
func (l *List) AddDotEnv(path string, starts ...string) error {
	variables, err := readDotEnv(path)
	if err != nil {
		return err
	}
	for name := range variables {
		if slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(name, start) }) {
			l.Read = append(l.Read, path)
			l.AddDefaults(variables)
			break
		}
	}
	return nil
}

// AddServers allows the addresses under these keys, at any depth of a part of the user's settings, and the variables that the part refers to.
func (l *List) AddServers(tree any, keys ...string) {
	visit(tree, "", func(key, text string) {
		for _, match := range reference().FindAllStringSubmatch(text, -1) {
			l.AddVariables(match[1] + match[3] + match[4])
		}
		if slices.Contains(keys, key) {
			l.AddHosts(l.Expand(text))
		}
	})
}

var reference = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$\{(\w+)(?::-([^}]*))?\}|\$([A-Z_][A-Z0-9_]*)|\{env:(\w+)\}`)
})

// Expand fills in the variables that a setting refers to, as $NAME, ${NAME}, ${NAME:-default} or {env:NAME}.
func (l *List) Expand(text string) string {
	return reference().ReplaceAllStringFunc(text, func(spelled string) string {
		match := reference().FindStringSubmatch(spelled)
		return cmp.Or(l.Env[match[1]+match[3]+match[4]], match[2])
	})
}

// With returns decoded settings with a value at a path of keys. It leaves the tree that it is given as it is.
func With(tree, value any, path ...string) any {
	if len(path) == 0 {
		return value
	}
	changed := map[string]any{}
	object, _ := tree.(map[string]any)
	maps.Copy(changed, object)
	changed[path[0]] = With(object[path[0]], value, path[1:]...)
	return changed
}

// Strings returns the texts under these keys, at any depth of decoded settings.
func Strings(tree any, keys ...string) []string {
	var found []string
	visit(tree, "", func(key, text string) {
		if text != "" && slices.Contains(keys, key) {
			found = append(found, text)
		}
	})
	return found
}

// visit passes each text with the nearest key above it.
func visit(tree any, key string, each func(key, text string)) {
	switch tree := tree.(type) {
	case string:
		each(key, tree)
	case []any:
		for _, item := range tree {
			visit(item, key, each)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(tree)) {
			visit(tree[name], name, each)
		}
	}
}
