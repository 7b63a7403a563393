package transcript

import (
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyAPlainTranscriptIsCopiedAside(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	file := filepath.Join(t.TempDir(), "session.jsonl")
	link := file + ".link"
	if err := os.WriteFile(file, []byte("words"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(file, link); err != nil {
		t.Fatal(err)
	}

	if err := (&located{path: link}).copyAside(); err == nil {
		t.Error("a link was followed")
	}

	found := located{path: file}
	if err := found.copyAside(); err != nil {
		t.Fatal(err)
	}
	defer found.temporary.Remove()
	if data, _ := os.ReadFile(found.path); found.path == file || found.temporary == nil || string(data) != "words" {
		t.Errorf("got %+v with %q", found, data)
	}
}
