package session

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
)

// Key identifies a record within any apx home, even one that has been moved.
func (r Record) Key() string { return keyOf(r.Path) }

func keyOf(path string) string {
	parts := strings.Split(path, "/")
	return strings.Join(parts[max(0, len(parts)-5):], "/")
}

// Owed returns the keys of the records whose result a chat is still waiting for.
func Owed(h home.Home) (map[string]bool, error) {
	owed := map[string]bool{}
	entries, err := os.ReadDir(h.Path("pending-callbacks"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		path := h.Path("pending-callbacks", entry.Name())
		var callback struct {
			ID   string `json:"session_id"`
			Path string `json:"session_path"`
		}
		data, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil || json.Unmarshal(data, &callback) != nil {
			return nil, fault.Usage.Errorf("%s cannot be read, so it is not known which session it waits for; mend or delete it", path)
		}
		owed[keyOf(callback.Path)] = true
		if r, err := ByID(h, callback.ID); err == nil {
			owed[r.Key()] = true
		}
	}
	return owed, nil
}
