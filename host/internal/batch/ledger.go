package batch

import (
	"cmp"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// State is how a task stands.
type State string

// The states of a task. One that was interrupted, or stopped by a quota, is queued again.
const (
	Queued    State = "queued"
	Running   State = "running"
	Passed    State = "passed"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// HasEnded tells that running the batch again would not go on with the task unasked.
func (s State) HasEnded() bool { return s == Passed || s == Failed }

// Standing is what is known of a task's chain.
type Standing struct {
	State State `json:"state"`
	// Outcome is that of its latest run, and is empty before the first.
	Outcome session.Outcome `json:"outcome"`
	// Session is the id of its latest attempt, if it has one.
	Session    string       `json:"session"`
	Attempts   int          `json:"attempts"`
	WaitingFor session.Wait `json:"waiting_for"`
	CostUSD    *float64     `json:"cost_usd"`
	// CostComputed tells that the cost is from the user's prices, at least in part.
	CostComputed bool `json:"cost_computed"`
	// Seconds is how long its attempts have worked, and Denied has the first few actions that they were not allowed.
	Seconds float64  `json:"seconds"`
	Denied  []string `json:"denied,omitempty"`
	// Detail is its result, or why it has none.
	Detail string `json:"detail"`
	// Refused tells that Detail is why it could not be started, which no record has.
	Refused bool `json:"refused,omitempty"`

	// record is the attempt that Session names, if that is still there.
	record *session.Record
}

// cost counts one that is unknown as nothing.
func (s Standing) cost() float64 { return *cmp.Or(s.CostUSD, new(0.0)) }

// Entry is a line of the ledger, which says that a task is about to start or has ended.
// The records are the truth. The ledger spares reading them, and outlives their pruning.
type Entry struct {
	UUID string `json:"uuid"`
	Standing
	// Place is its line's number in the ledger.
	Place int `json:"-"`
}

func (f Folder) ledger() string { return f.path("ledger.jsonl") }

// Note adds an entry. It may be called from several processes at once.
func (f Folder) Note(uuid string, standing Standing) error {
	return files.AppendJSON(f.ledger(), Entry{UUID: uuid, Standing: standing})
}

// Ledger is the latest entry of each task, by its UUID, as far as it has been read.
type Ledger struct {
	Entries map[string]Entry

	reader logReader[Entry]
	lines  int
}

// Ledger returns one of which nothing has been read yet.
func (f Folder) Ledger() *Ledger {
	return &Ledger{Entries: map[string]Entry{}, reader: logReader[Entry]{path: f.ledger()}}
}

// Length is the Place of the last entry that has been read.
func (l *Ledger) Length() int { return l.lines }

// ReadOn reads what has been added, and passes each new entry to seen, which may be nil.
func (l *Ledger) ReadOn(seen func(Entry)) error {
	return l.reader.readOn(func(entry Entry) {
		l.lines++
		entry.Place = l.lines
		if l.Entries[entry.UUID] = entry; seen != nil {
			seen(entry)
		}
	})
}
