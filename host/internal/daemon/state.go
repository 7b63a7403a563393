package daemon

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/delivery"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/process"
)

func lockPath(h home.Home) string  { return h.Path("daemon.lock") }
func statePath(h home.Home) string { return h.Path("daemon.json") }
func tokenPath(h home.Home) string { return h.Path("daemon.token") }

// LogPath is where a daemon in the background logs.
func LogPath(h home.Home) string { return h.Path("daemon.log") }

// Token reads the bearer token of the HTTP API.
func Token(h home.Home) (string, error) {
	text, err := files.Read(tokenPath(h))
	return strings.TrimSpace(string(text)), err
}

// State is what a running daemon says of itself.
type State struct {
	Process process.ID `json:"process"`
	URL     string     `json:"url"`
	Version string     `json:"version"`
	Started time.Time  `json:"started"`
	// Channels has each bot's current problem, or "".
	Channels map[string]string `json:"channels"`
}

// Running returns the state of the home's daemon, once that is ready.
func Running(h home.Home) (state State, running bool, err error) {
	held, err := files.Held(lockPath(h))
	if err != nil || !held {
		return State{}, false, err
	}
	data, err := files.Read(statePath(h))
	if errors.Is(err, fs.ErrNotExist) {
		return State{}, false, nil
	}
	if err != nil {
		return State{}, false, err
	}
	if json.Unmarshal(data, &state) != nil { // left by a power cut, and about to be replaced
		return State{}, false, nil
	}
	alive, err := state.Process.Alive()
	if err != nil || !alive {
		return State{}, false, err
	}
	return state, true, nil
}

type publisher struct {
	home home.Home
	log  hclog.Logger
	mu   sync.Mutex
	State
}

func (p *publisher) publish() error {
	return files.SwapJSON(statePath(p.home), p.State)
}

// setProblem logs only a change, because a poll that fails does so every few seconds.
func (p *publisher) setProblem(channel, problem string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.Channels[channel] == problem {
		return
	}
	p.Channels[channel] = problem
	if problem == "" {
		p.log.Info("Telegram answers again", "channel", channel)
	} else {
		p.log.Warn("Telegram cannot be polled", "channel", channel, "error", problem)
	}
	_ = p.publish() // the log has it
}

// Pending is a result that a chat has not had yet.
type Pending struct {
	ID            string          `json:"id"`
	Runtime       string          `json:"runtime"`
	Chat          delivery.ChatID `json:"chat_id"`
	Undeliverable bool            `json:"undeliverable"`
	Problem       string          `json:"problem"`
}

// Status is what `apx daemon status` shows.
type Status struct {
	Running bool       `json:"running"`
	PID     int        `json:"pid,omitempty"`
	URL     string     `json:"url,omitempty"`
	Version string     `json:"version,omitempty"`
	Started *time.Time `json:"started,omitempty"`
	// Channels has each bot's current problem, or "".
	Channels map[string]string `json:"channels"`
	Pending  []Pending         `json:"pending"`
}

// StatusOf reads the files; it does not ask the daemon.
func StatusOf(h home.Home) (Status, error) {
	state, running, err := Running(h)
	if err != nil {
		return Status{}, err
	}
	status := Status{Channels: map[string]string{}, Pending: []Pending{}}
	if running {
		status = Status{Running: true, PID: state.Process.PID, URL: state.URL, Version: state.Version, Started: &state.Started, Channels: state.Channels, Pending: status.Pending}
	}
	callbacks := delivery.In(h)
	ids, err := callbacks.IDs()
	if err != nil {
		return Status{}, err
	}
	for _, id := range ids {
		callback, err := callbacks.Read(id)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			callback.Undeliverable = true
			callback.Problem = err.Error()
		case callback.Channel != delivery.Telegram:
			callback.Problem = "apx does not deliver to the channel " + callback.Channel
		}
		status.Pending = append(status.Pending, Pending{id, callback.Runtime, callback.Chat, callback.Undeliverable, callback.Problem})
	}
	return status, nil
}

// refuseBesideNodeAPX goes by daemon.pid, which only the Node APX writes.
func refuseBesideNodeAPX(h home.Home) error {
	path := h.Path("daemon.pid")
	text, _ := files.Read(path)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return nil
	}
	_, err = process.Identify(pid)
	if errors.Is(err, os.ErrProcessDone) {
		return nil
	}
	if err != nil {
		return err
	}
	return fault.Conflict.Errorf("the Node APX's daemon is running for this home (pid %d), and two daemons would take each other's messages and callbacks; "+
		"stop it with its own `apx daemon stop`, or delete %s if that process is something else", pid, path)
}
