package pin

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
)

// numbered repeats a format that takes one number.
func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestALockOverALimitIsRefused(t *testing.T) {
	const tooMany = "more than 10000 keys"
	for name, c := range map[string]struct{ text, want string }{
		"plugins":      {numbered("[[plugin.p%d]]\n", 5001), tooMany},
		"dotted key":   {numbered("k%d.", 10_000) + "k = 1", tooMany},
		"inline table": {"plugin = {" + numbered("p%d = [],", 10_000) + "}", tooMany},
		"list":         {"plugin.p = [" + strings.Repeat("{},", 10_000) + "]", tooMany},
		"size":         {clean + "#" + strings.Repeat("x", 1<<20), "limit of 1 MiB"},
	} {
		_, err := readText(t, c.text)
		if fault.KindOf(err) != fault.Usage || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %.200v", name, err)
		}
	}
}

func TestALockWithHundredsOfReleasesIsRead(t *testing.T) {
	var release strings.Builder
	release.WriteString("[[plugin.tool]]\nversion = '1.0.%d'\ncli = '>= 2'\n")
	for _, platform := range []string{"linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64"} {
		fmt.Fprintf(&release, "sha256.%s = '%s'\n", platform, sum)
		fmt.Fprintf(&release, "source.%s = 'https://example.com/releases/download/apx-runtime-tool_%[1]s.tar.gz'\n", platform)
	}
	lock, err := readText(t, numbered(release.String(), 450))
	if err != nil || len(lock.Plugins["tool"]) != 450 {
		t.Errorf("%d releases, %v", len(lock.Plugins["tool"]), err)
	}
}

func TestAnEditThatWouldPassALimitIsRefused(t *testing.T) {
	full := clean + "#" + strings.Repeat("x", 1<<20-len(clean)-2) + "\n"
	lock, err := readText(t, full)
	if err != nil {
		t.Fatal(err)
	}
	err = Edit(t.Context(), home.Home(t.TempDir()), Project, lock.Path, "other", func([]Release) ([]Release, error) {
		return lock.Plugins["tool"], nil
	})
	if fault.KindOf(err) != fault.Usage || !strings.Contains(err.Error(), "limit of 1 MiB") {
		t.Error(err)
	}
	after, err := os.ReadFile(lock.Path)
	if err != nil || string(after) != full {
		t.Errorf("the lock has changed (%v)", err)
	}
}
