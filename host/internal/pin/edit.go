package pin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
)

// Edit replaces a plugin's releases in a lock by what change makes of them; none removes the pin.
// The rest of the file stays as it was typed, comments included.
func Edit(ctx context.Context, h home.Home, scope Scope, path, id string, change func([]Release) ([]Release, error)) error {
	guard, err := files.Lock(ctx, h.Path("plugins", ".pins.lock"))
	if err != nil {
		return err
	}
	defer guard.Close()
	lock, err := read(scope, path)
	if err != nil {
		return err
	}
	releases, err := change(slices.Clone(lock.Plugins[id]))
	if err != nil {
		return err
	}
	if err := lock.admit(id, releases); err != nil {
		return err
	}
	text := splice(lock.text, id, render(id, releases))
	lock.Plugins[id] = releases
	if len(releases) == 0 {
		delete(lock.Plugins, id)
	}
	if err := files.CheckTOML(path, text); err != nil {
		return fmt.Errorf("the lock was not changed, because with this pin %w", err)
	}
	if edited, err := parse(scope, path, text); err != nil || !maps.Equal(rendered(edited), rendered(lock)) {
		return fault.Usage.Errorf("%s does not have %s as [[plugin.%[2]s]] tables, so apx cannot rewrite it; edit it by hand", path, id)
	}
	return files.Write(path, []byte(text), 0o644)
}

func rendered(lock Lock) map[string]string {
	tables := map[string]string{}
	for id, releases := range lock.Plugins {
		tables[id] = render(id, releases)
	}
	return tables
}

func render(id string, releases []Release) string {
	var tables strings.Builder
	for _, release := range releases {
		tables.WriteString("\n[[plugin." + id + "]]\n" + assignment("version", release.Version))
		if release.CLI.Text != "" {
			tables.WriteString(assignment("cli", release.CLI.Text))
		}
		if release.IsSigned() {
			tables.WriteString(assignment("key", release.Key.Text))
		}
		for _, platform := range slices.Sorted(maps.Keys(release.SHA256)) {
			tables.WriteString(assignment("sha256."+platform, release.SHA256[platform].Hex))
		}
		for _, platform := range slices.Sorted(maps.Keys(release.Source)) {
			tables.WriteString(assignment("source."+platform, release.Source[platform]))
		}
	}
	return strings.TrimPrefix(tables.String(), "\n")
}

// assignment relies on a JSON string being a TOML string too.
func assignment(key, value string) string {
	quoted, _ := files.EncodeJSON(value) // A string always encodes, and ends with a line break.
	return key + " = " + string(quoted)
}

// splice puts tables where the plugin's first table was, or else at the end.
func splice(text, id, tables string) string {
	if strings.TrimSpace(text) == "" {
		text = fmt.Sprintf("format = %d\n", format)
	}
	var out strings.Builder
	inside, placed := false, false
	for line := range strings.Lines(strings.ReplaceAll(text, "\r\n", "\n")) {
		code := strings.TrimSpace(line)
		if strings.HasPrefix(code, "[") {
			header := strings.ToLower(strings.NewReplacer("[", "", "]", ".", " ", "", `"`, "", "'", "").Replace(code))
			inside = strings.HasPrefix(header, "plugin."+id+".")
			if inside && !placed {
				out.WriteString(tables)
				placed = true
			}
		}
		if !inside || strings.HasPrefix(code, "#") || code == "" && !strings.HasSuffix(out.String(), "\n\n") {
			out.WriteString(line)
		}
	}
	result := strings.TrimRight(out.String(), "\n") + "\n"
	if !placed && tables != "" {
		result += "\n" + tables
	}
	if strings.Contains(text, "\r\n") {
		return strings.ReplaceAll(result, "\n", "\r\n")
	}
	return result
}
