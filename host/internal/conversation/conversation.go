// Package conversation stores what was said to a model, one turn a line.
package conversation

import (
	"cmp"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/engine"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/sdk"
)

const (
	format    = 1
	extension = ".jsonl"
	// superAgent is the folder of the super-agent's conversations. No slug can start with an underscore.
	superAgent = "_super"
)

// Turn is a prompt and all that followed from it. Being one line, it is stored whole or not at all.
type Turn struct {
	Format   int              `json:"format"`
	Time     time.Time        `json:"time"`
	Engine   string           `json:"engine"`
	Messages []engine.Message `json:"messages"`
}

// Conversation names a stored conversation, which has no file until its first turn.
type Conversation struct {
	ID   string `json:"id"`
	Path string `json:"path"`
}

// Folder holds the conversations with one agent.
type Folder string

// With returns the folder of an agent in a project, or of the super-agent there if slug is empty.
func With(h home.Home, projectID, slug string) Folder {
	return Folder(filepath.Join(h.AgentDir(projectID, cmp.Or(slug, superAgent)), "conversations"))
}

// Named returns the conversation with an id that apx chose.
func (f Folder) Named(id string) Conversation {
	return Conversation{ID: id, Path: filepath.Join(string(f), id+extension)}
}

// Open returns the conversation that a user names: by id or as "last". An empty name starts a new one.
func (f Folder) Open(name string) (Conversation, error) {
	if name == "" {
		return f.Named(time.Now().UTC().Format(time.DateOnly) + "-" + strings.ToLower(rand.Text()[:8])), nil
	}
	var ids []string
	for _, c := range f.newestFirst() {
		if c.ID == name || name == "last" && !strings.HasPrefix(c.ID, "chat-") {
			return c, nil
		}
		ids = append(ids, c.ID)
	}
	if len(ids) == 0 {
		return Conversation{}, fault.NotFound.Errorf("there is no conversation with this agent in this project yet; start one without naming it")
	}
	return Conversation{}, fault.NotFound.Errorf("no conversation %q with this agent in this project (the newest: %s)", name, fault.Choices(ids[:min(len(ids), 5)]))
}

// OfChat returns the one conversation that a chat of a messaging service has.
func (f Folder) OfChat(key string) Conversation { return f.Named("chat-" + key) }

func (f Folder) newestFirst() []Conversation {
	var all []Conversation
	written := map[string]time.Time{}
	for _, path := range sdk.FindFiles(string(f), "*"+extension) {
		if info, err := os.Stat(path); err == nil {
			all, written[path] = append(all, f.Named(strings.TrimSuffix(filepath.Base(path), extension))), info.ModTime()
		}
	}
	slices.SortFunc(all, func(a, b Conversation) int { return written[b.Path].Compare(written[a.Path]) })
	return all
}

// Archive moves the conversation aside, so that its id starts afresh.
func (c Conversation) Archive() error {
	aside := strings.TrimSuffix(c.Path, extension) + time.Now().UTC().Format("-20060102T150405.000") + extension
	for _, suffix := range []string{draftSuffix, ""} {
		if err := os.Rename(c.Path+suffix, aside+suffix); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return nil
}
