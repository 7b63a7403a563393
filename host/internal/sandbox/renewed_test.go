package sandbox

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAMirrorCarriesAChangeEitherWay(t *testing.T) {
	for name, c := range map[string]struct{ copy, original, wantCopy, wantOriginal string }{
		"the program renews":   {"new", "the old", "new", "new"},
		"another run renews":   {"the old", "theirs", "theirs", "theirs"},
		"both renew":           {"new", "theirs", "new", "new"},
		"the copy was emptied": {"", "the old", "", "the old"},
	} {
		t.Run(name, func(t *testing.T) {
			m := mirror{copy: filepath.Join(t.TempDir(), "copy"), original: filepath.Join(t.TempDir(), "original"), last: []byte("the old")}
			for path, text := range map[string]string{m.copy: c.copy, m.original: c.original} {
				if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}

			m.update()

			if got := string(contentOf(m.copy)); got != c.wantCopy {
				t.Errorf("the copy has %q, want %q", got, c.wantCopy)
			}
			if got := string(contentOf(m.original)); got != c.wantOriginal {
				t.Errorf("the original has %q, want %q", got, c.wantOriginal)
			}
		})
	}
}
