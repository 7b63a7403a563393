package session

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"iter"
	"path/filepath"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/home"
)

// noAgent is the folder of runs that have no agent. No slug can start with an underscore.
const noAgent = "_none"

// PathFor returns where a new record belongs.
func PathFor(h home.Home, projectID string, r Record) string {
	name := r.Started.Format(time.DateOnly) + "-" + r.Runtime + "-" + r.ID + ".md"
	return filepath.Join(h.AgentDir(projectID, cmp.Or(r.Agent, noAgent)), "sessions", name)
}

// Store reads the records in one apx home, as they are stored. Reading changes nothing.
type Store struct {
	Home home.Home
	// Warn is told of each record or folder that a search passes over because it cannot be read.
	Warn func(error)
}

// Query selects records. An empty field selects all.
type Query struct {
	// Project is an apx_id.
	Project string
	Agent   string
	Runtime string
	Status  Status
	Since   time.Time
}

// mayMatch rules most records out by their text, which costs far less than parsing it.
// One that is running or waits for its plugin may have any status once it is recovered.
func (q Query) mayMatch(header string) bool {
	has := func(text string) bool { return strings.Contains(header, text) }
	final := has("\nformat:") && !has(string(Running)) && !has("error_kind: plugin")
	return has(q.Runtime) && (q.Status == "" || !final || has("status: "+string(q.Status)) || has(`status: "`) || has("status: '"))
}

// All yields the records that match, newest first and without prompt and reply. It reads no more files than it must.
// A record that may be unfinished passes any filter on status, for the caller to recover it and look again.
// An error is the last thing that it yields.
func (s Store) All(ctx context.Context, q Query) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		all, err := s.files(q.Project, q.Agent)
		if err != nil {
			yield(Record{}, err)
			return
		}
		for r, err := range s.newestFirst(ctx, all, q.mayMatch) {
			if err != nil {
				yield(Record{}, err)
				return
			}
			if r.Started.Before(q.Since) {
				return
			}
			if q.Runtime != "" && r.Runtime != q.Runtime && r.Plugin != q.Runtime {
				continue
			}
			if !q.HasStatus(r) && !r.MayBeUnfinished() {
				continue
			}
			if !yield(r, nil) {
				return
			}
		}
	}
}

// HasStatus tells whether a record passes the query's filter on status.
func (q Query) HasStatus(r Record) bool { return q.Status == "" || r.Status == q.Status }

// Count returns how many records match, or -1 if that cannot be told from the files' names.
func (s Store) Count(q Query) (int, error) {
	if q != (Query{Project: q.Project, Agent: q.Agent}) {
		return -1, nil
	}
	all, err := s.files(q.Project, q.Agent)
	return len(all), err
}

// LoadBodies adds prompt and reply to listed records.
func LoadBodies(records []Record) error {
	for i, r := range records {
		whole, err := Read(r.Path)
		if errors.Is(err, fs.ErrNotExist) { // pruned meanwhile
			continue
		}
		if err != nil {
			return err
		}
		records[i].Prompt = whole.Prompt
		records[i].SetOutput(whole.Output)
		records[i].SessionID = whole.SessionID
	}
	return nil
}
