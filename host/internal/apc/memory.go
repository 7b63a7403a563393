package apc

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
)

const notesHeading = "Recent context"

// Memory is the path of an agent's runtime memory, which is the user's own and stays out of the repository.
type Memory string

// Memory returns where an agent's runtime memory is, whether or not it has any.
func (p Project) Memory(h home.Home, slug string) Memory {
	return Memory(filepath.Join(h.AgentDir(OwnID(p.ID), slug), "memory.md"))
}

// Read returns the memory's text.
func (m Memory) Read() (string, error) {
	text, err := files.ReadTextFile(string(m))
	return strings.ReplaceAll(text, "\r\n", "\n"), err
}

// Replace makes text the whole memory.
func (m Memory) Replace(ctx context.Context, text string) error {
	return m.edit(ctx, func() (string, error) { return text, nil })
}

// Append puts a dated note at the top of the last "Recent context" section, which it adds if need be.
func (m Memory) Append(ctx context.Context, note string, now time.Time) error {
	entry := "- " + now.Format(time.DateOnly) + ": " + strings.ReplaceAll(strings.TrimSpace(note), "\n", "\n  ")
	return m.edit(ctx, func() (string, error) {
		text, err := m.Read()
		text = strings.TrimRight(text, "\n")
		lines := strings.Split(text, "\n")
		for i, line := range slices.Backward(lines) {
			if strings.HasPrefix(line, "#") && strings.EqualFold(strings.Trim(line, "#: \t"), notesHeading) {
				return strings.Join(slices.Insert(lines, i+1, entry), "\n") + "\n", err
			}
		}
		return strings.TrimLeft(text+"\n\n## "+notesHeading+"\n"+entry+"\n", "\n"), err
	})
}

func (m Memory) edit(ctx context.Context, next func() (string, error)) error {
	lock, err := files.Lock(ctx, filepath.Join(filepath.Dir(string(m)), ".memory.lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	text, err := next()
	if err != nil {
		return err
	}
	if err := files.CheckText(string(m), text, "shorten the memory, in that file or with --replace"); err != nil {
		return err
	}
	return files.Write(string(m), []byte(text), files.PrivateFile)
}
