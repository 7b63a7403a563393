package session

import (
	"os"
	"path/filepath"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
)

// Thread is the folder that a plugin has for one native session. It is named by that session's first run.
type Thread string

// ThreadOf returns the thread with this name.
func ThreadOf(h home.Home, name string) Thread { return Thread(h.Path("threads", name)) }

// Name is the thread's name.
func (t Thread) Name() string { return filepath.Base(string(t)) }

// Lock is held during a follow-up or an interactive session.
func (t Thread) Lock() string { return string(t) + ".lock" }

func (t Thread) latestFile() string { return string(t) + ".latest" }

// Latest returns the id of the thread's newest run.
func (t Thread) Latest() (string, error) {
	id, err := files.ReadOptional(t.latestFile())
	if err != nil {
		return "", err
	}
	if !IsID(string(id)) {
		return t.Name(), nil
	}
	return string(id), nil
}

// SetLatest notes a follow-up. The caller holds the lock.
func (t Thread) SetLatest(id string) error { return files.Swap(t.latestFile(), []byte(id)) }

func (t Thread) stateFile() string { return string(t) + ".state" }

// State is the plugin's state after the latest follow-up, which outlives that follow-up's pruning.
func (t Thread) State() ([]byte, error) { return files.ReadOptional(t.stateFile()) }

// SetState stores it if it can. The run's journal has it too.
func (t Thread) SetState(state []byte) { _ = files.Swap(t.stateFile(), state) }

// Remove deletes all that belongs to the thread.
func (t Thread) Remove() {
	for _, path := range []string{string(t), t.latestFile(), t.stateFile(), t.Lock()} {
		_ = os.RemoveAll(path) // what stays behind is a few bytes that nothing reads
	}
}
