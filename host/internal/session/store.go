package session

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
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
		if err == nil {
			err = s.newestFirst(ctx, all, q.Read, func(r Record) bool { return !r.Started.Before(q.Since) && (!q.MaySelect(r) || yield(r, nil)) })
		}
		if err != nil {
			yield(Record{}, err)
		}
	}
}

// ReadSome is All for the files that an index has named.
func (s Store) ReadSome(ctx context.Context, q Query, paths []string) ([]Record, error) {
	var records []Record
	for _, path := range paths {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		r, err := q.Read(path)
		if err != nil && s.passOver(err) != nil {
			return nil, err
		}
		if err == nil && q.MaySelect(r) {
			records = append(records, r)
		}
	}
	slices.SortFunc(records, NewestFirst)
	return records, nil
}

// CanChange tells whether reading a record later may give another answer, though nobody has written its file in between.
// So it is for one that a recovery would complete, and for one of the Node APX's that counts as running until it is old.
func (s Store) CanChange(r Record) bool {
	if r.Status == Running {
		return true
	}
	if !r.MayBeUnfinished() {
		return false
	}
	journal, err := Dir(s.Home, r.ID).Journal()
	return !journal.Finished && !errors.Is(err, fs.ErrNotExist)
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

// Move gives a record whose run is over to another project. At every moment its journal names a file that exists.
func (s Store) Move(r Record, projectID string) error {
	journal, err := s.JournalOf(r)
	if err != nil {
		return err
	}
	moved := filepath.Join(s.Home.AgentDir(projectID, folderOf(r.Path).Agent()), "sessions", filepath.Base(r.Path))
	if err := os.MkdirAll(filepath.Dir(moved), files.PrivateDir); err != nil {
		return err
	}
	if err := os.Link(r.Path, moved); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	journal.Record, _ = filepath.Rel(string(s.Home), moved) // Both are absolute.
	if err := Dir(s.Home, r.ID).SaveJournal(journal); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return r.Remove()
}
