package session

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"iter"
	"path/filepath"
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

// All yields the records that a query may select, newest first and as Query.Read has them. It uses no index, and reads no more files than it must.
// The caller recovers one that may be unfinished, and looks again.
// An error is the last thing that it yields.
func (s Store) All(ctx context.Context, q Query) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		all, err := s.files(q.Project, q.Agent)
		if err != nil {
			yield(Record{}, err)
			return
		}
		for r, err := range s.newestFirst(ctx, all, q.Read) {
			if err != nil {
				yield(Record{}, err)
				return
			}
			if r.Started.Before(q.Since) {
				return
			}
			if q.MaySelect(r) && !yield(r, nil) {
				return
			}
		}
	}
}

// Count returns how many records match, or -1 if that cannot be told from the files' names.
func (s Store) Count(q Query) (int, error) {
	if q.IsFiltered() {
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
