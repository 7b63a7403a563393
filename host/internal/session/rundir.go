package session

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/sdk"
)

const idLength = 12

// IDOf returns the id of the run that is offered this UUID.
func IDOf(uuid string) string { return strings.ReplaceAll(uuid, "-", "")[:idLength] }

// IsID tells whether s has the form of a run's id.
func IsID(s string) bool { return len(s) == idLength && strings.Trim(s, "0123456789abcdef") == "" }

// RunDir is the folder that holds one run's raw files.
type RunDir string

// Dir returns the folder of a run.
func Dir(h home.Home, id string) RunDir { return RunDir(h.Path("runs", id)) }

// Path joins a name to the folder.
func (d RunDir) Path(name string) string { return filepath.Join(string(d), name) }

// Lock is held by the run's supervisor for as long as that is at work.
func (d RunDir) Lock() string { return d.Path("lock") }

// RewriteLock is held by whoever changes the record after its supervisor has gone.
func (d RunDir) RewriteLock() string { return d.Path("rewrite.lock") }

// Stdout is the file that the CLI's standard output goes to.
func (d RunDir) Stdout() string { return d.Path("stdout") }

// Stderr is the file that the CLI's standard error goes to.
func (d RunDir) Stderr() string { return d.Path("stderr") }

// Events is the log of the run's events.
func (d RunDir) Events() string { return d.Path("events.jsonl") }

// Inbox is the one folder that the runtime may write to.
func (d RunDir) Inbox() string { return d.Path("inbox") }

// SystemPrompt is the file with the run's system prompt.
func (d RunDir) SystemPrompt() string { return d.Path("system.md") }

// Prompt is the file with the run's prompt, for as long as the run lasts.
func (d RunDir) Prompt() string { return d.Path("prompt.md") }

// Supervised tells whether the run's supervisor is still at work.
func (d RunDir) Supervised() bool {
	held, err := files.Held(d.Lock())
	return held || err != nil
}

// AddChild notes a run that goes on from this one, if it can. The child's record says so too.
func (d RunDir) AddChild(id string) { _ = appendLine(d.Path("children"), id) }

// Children lists the ids of the runs that go on from this one, which spares a search of all records.
func (d RunDir) Children() []string {
	ids, _ := files.Read(d.Path("children"))
	return strings.Fields(string(ids))
}

// Journal is what a supervisor notes for whoever has to go on from where it got to. It holds no environment.
type Journal struct {
	// Record is the record's path within the apx home.
	Record string `json:"record"`
	// Project is the project's root folder, if there is one.
	Project string `json:"project,omitempty"`
	// Thread names the native session: it is the id of that session's first run.
	Thread     string        `json:"thread"`
	Supervisor process.ID    `json:"supervisor"`
	CLI        process.ID    `json:"cli,omitzero"`
	Timeout    time.Duration `json:"timeout_ns"`
	// HadArgs tells that the user gave extra arguments, which are not kept because they may hold secrets.
	HadArgs bool `json:"had_args,omitempty"`
	// State is the plugin's state as BuildArgs left it, and FinalState as ParseResult did.
	State      []byte `json:"state,omitempty"`
	FinalState []byte `json:"final_state,omitempty"`
	// Stopping is why the supervisor has begun to stop the CLI.
	Stopping sdk.End `json:"stopping,omitempty"`
	// End is set, with ExitCode and any failure that the supervisor saw itself, once no process needs stopping.
	End      sdk.End      `json:"end,omitempty"`
	ExitCode int          `json:"exit_code"`
	Failure  *sdk.Failure `json:"failure,omitempty"`
	// Next is the id of the run that this one falls back to. It counts only if that run has a record.
	Next string `json:"next,omitempty"`
	// Finished is set once the record is final. Hint and Warnings are for whoever reports on it.
	Finished bool     `json:"finished,omitempty"`
	Hint     string   `json:"hint,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// LatestState is the state that a follow-up starts from.
func (j Journal) LatestState() []byte {
	if len(j.FinalState) > 0 {
		return j.FinalState
	}
	return j.State
}

func (d RunDir) journal() string { return d.Path("journal.jsonl") }

// Journal reads the last whole entry of the run's journal.
func (d RunDir) Journal() (Journal, error) {
	data, err := files.Read(d.journal())
	for _, line := range slices.Backward(bytes.Split(data, []byte("\n"))) {
		var journal Journal
		if json.Unmarshal(line, &journal) == nil {
			return journal, nil
		}
	}
	return Journal{}, cmp.Or(err, fs.ErrNotExist)
}

// SaveJournal adds an entry. Replacing the file each time would make some file systems flush it.
func (d RunDir) SaveJournal(journal Journal) error {
	data, err := json.Marshal(journal)
	if err != nil {
		return err
	}
	return appendLine(d.journal(), string(data))
}

// appendLine starts with the line break, so that a line torn by a full disk spoils no other.
func appendLine(path, line string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, files.PrivateFile)
	if err != nil {
		return err
	}
	_, err = file.WriteString("\n" + line)
	return errors.Join(err, file.Close())
}
