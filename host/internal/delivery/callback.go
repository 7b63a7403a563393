// Package delivery keeps the callbacks, which say which chat is owed the result of which run.
package delivery

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/session"
)

const (
	format = 1
	// Telegram is the one channel that apx delivers to.
	Telegram = "telegram"
)

// ErrUndeliverable wraps the error of a chat that refuses for good.
var ErrUndeliverable = errors.New("the chat refuses messages")

// ChatID is a chat's number, which the Node APX may have stored as a string.
type ChatID int64

// UnmarshalJSON takes either.
func (id *ChatID) UnmarshalJSON(data []byte) error {
	number, err := strconv.ParseInt(strings.Trim(string(data), `"`), 10, 64)
	*id = ChatID(number)
	return err
}

// Address is a place to send a message to.
type Address struct {
	// Bot is the name of a channel in telegram.channels.
	Bot   string `json:"tg_channel"`
	Chat  ChatID `json:"chat_id"`
	Topic int    `json:"message_thread_id,omitempty"`
}

// Callback is pending-callbacks/<id>.json. The Node APX's have no format, and a path in place of a run's id.
type Callback struct {
	Format  int    `json:"format,omitempty"`
	ID      string `json:"session_id"`
	Path    string `json:"session_path,omitempty"`
	Channel string `json:"channel"`
	Address
	Runtime string    `json:"runtime"`
	Agent   string    `json:"agent"`
	Created time.Time `json:"created"`
	// Direct skips the super-agent, for a run that the user started with a command.
	Direct bool `json:"direct,omitempty"`
	// Depth counts the reports that led to this run.
	Depth int `json:"depth,omitempty"`
	// Parts is the message, once it has been composed. The first Sent of them have gone.
	Parts []string `json:"parts,omitempty"`
	Sent  int      `json:"sent,omitempty"`
	// Problem is why the last try failed. With Undeliverable, there is no next one.
	Problem       string `json:"problem,omitempty"`
	Undeliverable bool   `json:"undeliverable,omitempty"`
}

// Folder is pending-callbacks.
type Folder struct{ home home.Home }

// In returns the folder of a home.
func In(h home.Home) Folder { return Folder{h} }

// New returns the callback for a run that is about to start.
func New(to Address) Callback {
	return Callback{Format: format, Channel: Telegram, Address: to, Created: session.Now()}
}

func (f Folder) path(id string) string { return f.home.Path("pending-callbacks", id+".json") }

// IDs lists the callbacks.
func (f Folder) IDs() (ids []string, err error) {
	names, err := files.Names(f.home.Path("pending-callbacks"))
	for _, name := range names {
		if id, ok := strings.CutSuffix(name, ".json"); ok {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// Read gives fs.ErrNotExist for a callback that has been delivered.
func (f Folder) Read(id string) (Callback, error) {
	var c Callback
	err := files.ReadJSON(f.path(id), &c)
	if errors.Is(err, fs.ErrNotExist) || files.Exhausted(err) {
		return c, err
	}
	if err == nil && c.Format > format {
		err = fmt.Errorf("it has format %d, from a later apx", c.Format)
	}
	c.ID = id
	if err != nil {
		return c, fault.Usage.Errorf("%s cannot be read (%w); mend or delete it", f.path(id), err)
	}
	return c, nil
}

// Save writes a callback so that it outlives a power cut.
func (f Folder) Save(c Callback) error {
	return files.WriteJSON(f.path(c.ID), c)
}

// Delete forgets a callback.
func (f Folder) Delete(id string) error { return files.Remove(f.path(id)) }

// Record reads the header of the record that a callback is for. It is always in this home, even if that has moved.
func (f Folder) Record(c Callback) (session.Record, error) {
	if session.IsID(c.ID) {
		return session.Store{Home: f.home}.ByID(c.ID)
	}
	parts := strings.Split(c.Path, "/")
	within := filepath.Join(parts[max(0, len(parts)-5):]...) // APX_ID/agents/SLUG/sessions/NAME
	if !filepath.IsLocal(within) {
		return session.Record{}, fs.ErrNotExist
	}
	return session.ReadHeader(f.home.Path("projects", within))
}

// Owed returns the records whose result a chat is still waiting for.
func (f Folder) Owed() ([]session.Record, error) {
	ids, err := f.IDs()
	if err != nil {
		return nil, err
	}
	var records []session.Record
	for _, id := range ids {
		c, err := f.Read(id)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		r, err := f.Record(c)
		if files.Exhausted(err) {
			return nil, err
		}
		if err == nil { // else it is gone or damaged, and nothing lists it
			records = append(records, r)
		}
	}
	return records, nil
}
