package pin

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/host/internal/home"
)

var (
	sum   = strings.Repeat("ab", 32)
	clean = "[[plugin.tool]]\nversion = \"1.0.0\"\ncli = \">= 2\"\nsha256.linux_amd64 = \"" + sum + "\"\n"
)

func readText(t *testing.T, text string) (Lock, error) {
	path := filepath.Join(t.TempDir(), "plugins.lock")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return read(Project, path)
}

func TestALockReadsTheSameHoweverItIsTyped(t *testing.T) {
	want, _ := readText(t, clean)
	for _, text := range []string{
		"\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		strings.ReplaceAll(clean, sum, strings.ToUpper(sum)),
		strings.NewReplacer(sum, "sha256:"+sum, "tool", "Tool", "version", "Version", "1.0.0", "v1.0.0", "linux_amd64", `"Linux/amd64"`).Replace(clean),
		strings.Replace(clean, "sha256.", "[plugin.tool.sha256]\n", 1),
	} {
		if got, err := readText(t, text); err != nil || len(got.Plugins) != 1 || !reflect.DeepEqual(got.Plugins, want.Plugins) {
			t.Errorf("%q gave %+v, %v", text, got.Plugins, err)
		}
	}
}

func TestAMistakeInALockIsAnErrorWithItsLine(t *testing.T) {
	for _, mistake := range [][3]string{
		{"[[plugin.", "[[plugins.", ":1:"}, {"version", "vers", ":2:"}, {">= 2", "latest", ":3:"}, {"sha256", "sha265", ":4:"},
		{"amd64", "amd46", ":4:"}, {sum, "abc", ":4:"}, {"[[", "require_pin = true\n[[", ":1:"}, {"version = \"1.0.0\"", "", ":1:"},
		{"[[", "format = 2\nlater = 1\n[[", "upgrade apx"},
	} {
		if _, err := readText(t, strings.Replace(clean, mistake[0], mistake[1], 1)); err == nil || !strings.Contains(err.Error(), mistake[2]) {
			t.Errorf("%q gave %v", mistake[1], err)
		}
	}
}

func TestEditingKeepsTheRestOfALock(t *testing.T) {
	other := strings.Replace(clean, "tool", "tool-two", 1)
	typed := strings.ReplaceAll("# Ours.\n"+clean+"\n# Why this one.\n"+other, "\n", "\r\n")
	lock, _ := readText(t, typed)
	err := Edit(t.Context(), home.Home(t.TempDir()), Project, lock.Path, "tool", func(old []Release) ([]Release, error) {
		old[0].Version = "2.0.0"
		return old, nil
	})
	if got, _ := os.ReadFile(lock.Path); err != nil || string(got) != strings.Replace(typed, "1.0.0", "2.0.0", 1) {
		t.Errorf("%v\n%s", err, got)
	}
}

func TestRange(t *testing.T) {
	for _, c := range []struct {
		text, version string
		want          bool
	}{
		{">= 2.1, < 3", "2.1.358", true}, {">=2.1 <3", "3.0.0", false}, {"~> 0.177.0", "0.178.0", false}, {"2.1.358", "2.1.358", true},
		{">= 2026.08", "2026.08.25-3e8eec8", true}, {">= 1", "unknown", false}, {"", "unknown", true},
	} {
		if (Range{c.text}).Contains(c.version) != c.want {
			t.Errorf("%q has %q: want %t", c.text, c.version, c.want)
		}
	}
}

// FuzzLock checks that a lock that reads at all can be written out and read back, and that no name in it can leave a folder.
func FuzzLock(f *testing.F) {
	f.Add("require_pins = true\n" + clean + "source.linux_amd64 = 'https://example.com/a?b=\"c\"'\n")
	f.Add("plugin = {a = [{version = 'v1', sha256 = {'darwin/arm64' = '" + sum + "'}}]}")
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = FromManifest("m", text, "tool", "", func(file string) string { return file })
		lock, err := parse(User, "lock", text)
		if err != nil {
			return
		}
		for id, releases := range lock.Plugins {
			again, err := parse(User, "lock", splice("", id, render(id, releases)))
			if err != nil || render(id, again.Plugins[id]) != render(id, releases) || !filepath.IsLocal(id+"/"+releases[0].Version) {
				t.Errorf("%v\n%s", err, render(id, releases))
			}
		}
	})
}
