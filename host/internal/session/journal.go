package session

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/price"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/sdk"
)

// JournalFormat is the journal format that this apx writes. The first release wrote the same, but without the key.
const JournalFormat = 1

// Journal is what a supervisor notes for whoever has to go on from where it got to. It holds no environment.
type Journal struct {
	Format int `json:"format,omitempty"`
	// Record is the record's path within the apx home.
	Record string `json:"record"`
	// Project is the project's root folder, if there is one.
	Project string `json:"project,omitempty"`
	// DirProject is the root of another project that holds the folder of the run. Its lock binds too.
	DirProject string `json:"dir_project,omitempty"`
	// Checkout is the user's own folder, for a run in a worktree of it.
	Checkout string `json:"checkout,omitempty"`
	// DirectCopy names the copy that takes the writes of a sandboxed run in the user's own files.
	DirectCopy string `json:"direct_copy,omitempty"`
	// Commit is the one that the attempt has started from.
	Commit string `json:"commit,omitempty"`
	// ReadDirs are the folders that the native session's prompts name.
	ReadDirs []string `json:"read_dirs,omitempty"`
	// Thread names the native session: it is the id of that session's first run.
	Thread     string        `json:"thread"`
	Supervisor process.ID    `json:"supervisor"`
	CLI        process.ID    `json:"cli,omitzero"`
	Timeout    time.Duration `json:"timeout_ns"`
	// HadArgs tells that the user gave extra arguments, which are not kept because they may hold secrets.
	HadArgs bool `json:"had_args,omitempty"`
	// HasSchema tells that the reply must fit the schema in the run's folder.
	HasSchema bool `json:"has_schema,omitempty"`
	// Asks tells that the attempt may have questions.
	Asks bool `json:"asks,omitempty"`
	// Prices are the user's own, for a CLI that reports no cost.
	Prices price.List `json:"prices,omitzero"`
	// Objected tells that Failure is the caller's own, which no close overrules.
	Objected bool `json:"objected,omitempty"`
	// State is the plugin's state as BuildArgs left it, and FinalState as ParseResult did.
	State      []byte `json:"state,omitempty"`
	FinalState []byte `json:"final_state,omitempty"`
	// Stopping is why the supervisor has begun to stop the CLI. Survivors tells that it may have missed a process.
	Stopping  sdk.End `json:"stopping,omitempty"`
	Survivors bool    `json:"survivors,omitempty"`
	// End is set, with ExitCode and any failure that the supervisor saw itself, once the CLI needs no more watching.
	End      sdk.End  `json:"end,omitempty"`
	ExitCode int      `json:"exit_code"`
	Failure  *Failure `json:"failure,omitempty"`
	// Task is what the chain was asked for, as far as the record does not say.
	Task Task `json:"task,omitzero"`
	// Pooled is set for a run in a pool.
	Pooled Pooled `json:"pooled,omitzero"`
	// Phase is the last that the attempt has begun. It stays when the attempt ends.
	Phase Phase `json:"phase,omitempty"`
	// WorkBegan is when its waits were over. Worked is how long it went on from then, and is set once it has ended.
	WorkBegan time.Time     `json:"work_began,omitzero"`
	Worked    time.Duration `json:"worked_ns,omitempty"`
	// Setup and Check are each set just before that command starts.
	Setup *Command `json:"setup,omitempty"`
	Check *Command `json:"check,omitempty"`
	// Verdict is set once the check has ended.
	Verdict Verdict `json:"verdict,omitzero"`
	// OnlyCheck tells that the attempt starts no CLI, since the one before had done its work.
	OnlyCheck bool `json:"only_check,omitempty"`
	// IsIdle tells that neither it nor any turn before it has changed one of the user's own files.
	IsIdle bool `json:"idle,omitempty"`
	// CutShort tells that the supervisor died, that someone killed the CLI, its copier or the setup, or that the machine had a fault.
	// A failure is then not the task's own. MachineFault says what that fault was, if it is known.
	CutShort     bool   `json:"cut_short,omitempty"`
	MachineFault string `json:"machine_fault,omitempty"`
	// Next is the id of the run that this one falls back to, or is retried as. It counts only if that run has a record.
	Next string `json:"next,omitempty"`
	// SlowRecovery is when a plugin last kept a recovery waiting, and then failed it.
	SlowRecovery time.Time `json:"slow_recovery,omitzero"`
	// Finished is set once the record is final. Hint and Warnings are for whoever reports on it.
	Finished bool     `json:"finished,omitempty"`
	Hint     string   `json:"hint,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Failure is an sdk.Failure as it is stored.
type Failure struct {
	Kind     sdk.FailureKind `json:"kind"`
	Message  string          `json:"message"`
	Hint     string          `json:"hint"`
	ResetsAt time.Time       `json:"resets_at,omitzero"`
}

// Task is what a retry asks for again. Its commands have their secrets blanked.
type Task struct {
	// Runtimes is the whole list, if there was one.
	Runtimes string `json:"runtimes,omitempty"`
	Commands
	WaitForQuota time.Duration `json:"wait_for_quota_ns,omitempty"`
	// Ceiling is the level that the run had to stay within, if any.
	Ceiling sdk.Permission `json:"ceiling,omitempty"`
}

// Commands are the user's own shell commands around a CLI.
type Commands struct {
	// Setup runs before the CLI, in a worktree that has not been set up.
	Setup string `json:"setup,omitempty"`
	// Check tests the work once the CLI has completed. Retries is how often the runtime is told that it failed.
	Check   string `json:"check,omitempty"`
	Retries int    `json:"retries,omitempty"`
	// Protect has globs for more files that the work may not edit to pass. An empty one turns the usual ones off.
	Protect []string `json:"protect,omitempty"`
}

// Redacted returns them with their secrets blanked.
func (c Commands) Redacted(redact func(string) string) Commands {
	c.Setup, c.Check = redact(c.Setup), redact(c.Check)
	return c
}

// Pooled is what a pool needs to go on from a run, on its worker or on another.
type Pooled struct {
	// Run is the id that the worker knows it by.
	Run string `json:"run,omitempty"`
	// The rest made its first worktree.
	Base     string   `json:"base,omitempty"`
	Setup    string   `json:"setup,omitempty"`
	Copy     []string `json:"copy,omitempty"`
	CopyFrom string   `json:"copy_from,omitempty"`
}

// Command is how a setup or a check stands.
type Command struct {
	Process process.ID `json:"process,omitzero"`
	// Ended is set once none of its processes is left.
	Ended bool `json:"ended,omitempty"`
	// Fault says how a check failed, in words that follow its name.
	Fault string `json:"fault,omitempty"`
	// IsProvisional tells that a check's failure does not outlast its supervisor: a retry is due, or the same crash may have killed it.
	IsProvisional bool `json:"provisional,omitempty"`
	// Error is why a check could not be run, and Cure what to do about that, if it is known.
	Error string `json:"error,omitempty"`
	Cure  string `json:"cure,omitempty"`
}

// AwaitsCheck tells that an attempt with this record has done its work, and that only a verdict is lacking.
func (j Journal) AwaitsCheck(r Record) bool {
	return (j.OnlyCheck || j.Phase == Checking) && r.CheckPassed == nil
}

// WorkSeconds is Worked as a record has it.
func (j Journal) WorkSeconds() float64 { return float64(j.Worked.Milliseconds()) / 1000 }

// LatestState is the state that a follow-up starts from.
func (j Journal) LatestState() []byte {
	if len(j.FinalState) > 0 {
		return j.FinalState
	}
	return j.State
}

func (d RunDir) journal() string { return d.Path("journal.jsonl") }

// Journal reads the last whole entry of the run's journal. With none, its error is fs.ErrNotExist.
func (d RunDir) Journal() (Journal, error) {
	data, err := files.Read(d.journal())
	if err != nil {
		return Journal{}, err
	}
	for _, line := range slices.Backward(bytes.Split(data, []byte("\n"))) {
		var journal Journal
		err := json.Unmarshal(line, &journal)
		if journal.Format > JournalFormat {
			return Journal{}, fmt.Errorf("%s has format %d and this apx knows only %d; upgrade apx", d.journal(), journal.Format, JournalFormat)
		}
		if err == nil {
			if journal.Phase == "" {
				journal.Phase = phaseOfFlags(line)
			}
			return journal, nil
		}
	}
	return Journal{}, fs.ErrNotExist
}

// SaveJournal adds an entry. Replacing the file each time would make some file systems flush it.
func (d RunDir) SaveJournal(journal Journal) error {
	return files.AppendJSON(d.journal(), journal)
}

// NewJournal returns what a record alone tells of its journal.
func (s Store) NewJournal(r Record) Journal {
	if r.Format == 0 {
		sum := sha256.Sum256([]byte(r.ProjectID() + "/" + r.Name()))
		return Journal{Thread: hex.EncodeToString(sum[:idLength/2])}
	}
	path, _ := filepath.Rel(string(s.Home), r.Path) // both are absolute
	return Journal{Record: path, Thread: r.ID, ExitCode: -1}
}

// JournalOf returns a run's journal, or NewJournal if it has none: the Node APX keeps none, and a power cut can take one.
func (s Store) JournalOf(r Record) (Journal, error) {
	if r.Format == 0 {
		return s.NewJournal(r), nil
	}
	journal, err := Dir(s.Home, r.ID).Journal()
	if errors.Is(err, fs.ErrNotExist) {
		return s.NewJournal(r), nil
	}
	return journal, err
}
