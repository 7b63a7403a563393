package apc

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
)

// wantRefused checks that write is refused with that phrase, and leaves the file as it was, or absent.
func (w *world) wantRefused(path, phrase string, write func() error) {
	w.Helper()
	before, errBefore := os.ReadFile(path)
	err := write()
	if fault.KindOf(err) != fault.Usage || !strings.Contains(err.Error(), phrase) {
		w.Errorf("want a refusal with %q, got %v", phrase, err)
	}
	after, errAfter := os.ReadFile(path)
	if string(before) != string(after) || (errBefore == nil) != (errAfter == nil) {
		w.Errorf("%s went from %d bytes to %d", path, len(before), len(after))
	}
}

func TestMemoryThatCouldNotBeReadIsNotWritten(t *testing.T) {
	w := newWorld(t)
	memory := w.project.Memory(w.home, "a")
	w.check(memory.Replace(t.Context(), strings.Repeat("x", files.MaxText)))
	_, err := memory.Read()
	w.check(err)

	w.wantRefused(string(memory), "--replace", func() error { return memory.Append(t.Context(), "One more.", time.Now()) })
	// Each invalid byte is read as a replacement character, which takes three.
	w.wantRefused(string(memory), "limit of 8 MiB", func() error { return memory.Replace(t.Context(), strings.Repeat("\xff", files.MaxText/2)) })
}

func TestAnAgentThatCouldNotBeReadIsNotWritten(t *testing.T) {
	w := newWorld(t)
	add := func(instructions string) func() error {
		return func() error {
			_, err := w.project.AddAgent(Agent{Slug: "a", Instructions: instructions})
			return err
		}
	}
	// The instructions alone are within the limit.
	w.wantRefused(w.inProject("agents/a.md"), "limit of 8 MiB", add(strings.Repeat("x", files.MaxText)))

	w.check(os.Remove(w.inProject("agents")))
	w.check(os.Symlink(t.TempDir(), w.inProject("agents")))
	w.wantRefused(w.inProject("agents/a.md"), "outside the project", add("x"))
}

func TestAManifestThatCouldNotBeReadIsNotWritten(t *testing.T) {
	w := newWorld(t)
	// Storing the id indents the file, and this one would grow from 8 KB to 32 MB.
	w.write(w.inProject("project.json"), `{"x": `+strings.Repeat("[", 4000)+strings.Repeat("]", 4000)+"}")
	w.wantRefused(w.inProject("project.json"), "limit of 8 MiB", func() error {
		_, err := Register(t.Context(), w.home, w.project)
		return err
	})

	dir := t.TempDir()
	w.check(os.Symlink(t.TempDir(), filepath.Join(dir, ".apc")))
	w.wantRefused(filepath.Join(dir, manifestPath), "outside the project", func() error {
		_, _, err := Init(dir, "")
		return err
	})
}

func TestARegistryThatCouldNotBeReadIsNotWritten(t *testing.T) {
	w := newWorld(t)
	w.write(w.home.ConfigPath(), `{"notes": "`+strings.Repeat("x", files.MaxText-20)+`"}`)
	w.wantRefused(w.home.ConfigPath(), "limit of 8 MiB, so it was not written", func() error {
		_, err := Register(t.Context(), w.home, w.project)
		return err
	})
}
