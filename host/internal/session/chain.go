package session

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// Supervised tells whether a record's supervisor is still at work on it. An error means that this cannot be told.
func (s Store) Supervised(r Record) (bool, error) {
	if r.Format == 0 {
		return false, nil
	}
	return Dir(s.Home, r.ID).Supervised()
}

// Attempts yields a record and then the header of each later attempt of its chain. An error is the last thing that it yields.
//
// It looks for the next only when asked, so it sees a chain grow. An attempt has its record and its lock before the one
// that it takes over from is made final, so a caller that finds an attempt ended is sure to be given the next.
func (s Store) Attempts(r Record) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for attempt := r; yield(attempt, nil); {
			journal, err := s.JournalOf(attempt)
			if err == nil {
				attempt, err = s.ByID(journal.Next)
			}
			if errors.Is(err, fs.ErrNotExist) {
				return
			}
			if err != nil {
				yield(Record{}, err)
				return
			}
		}
	}
}

// LiveAttempt returns the attempt of a record's chain that a supervisor is at work on, if there is one.
func (s Store) LiveAttempt(r Record) (attempt Record, live bool, err error) {
	for attempt, err := range s.Attempts(r) {
		if err != nil {
			return Record{}, false, err
		}
		live, err := s.Supervised(attempt)
		if err != nil || live {
			return attempt, live, err
		}
	}
	return Record{}, false, nil
}

// IsLaterAttempt tells that a record goes on with a run, where any other begins one.
func (r Record) IsLaterAttempt() bool { return r.Relation == Retry || r.Relation == Fallback }

// FirstAttempt returns the header of the attempt that a record's chain began with. Its error is fs.ErrNotExist if that has been pruned.
func (s Store) FirstAttempt(r Record) (first Record, err error) {
	for r.IsLaterAttempt() {
		r, err = s.ByID(r.Parent)
		if err != nil {
			return Record{}, err
		}
	}
	return r, nil
}

// LastTurn returns the header of the attempt that a follow-up to a record goes on from: the latest of its chain.
// It passes over a queued message that was given up before its turn.
func (s Store) LastTurn(r Record) (Record, error) {
	for {
		for attempt, err := range s.Attempts(r) {
			if err != nil {
				return Record{}, err
			}
			r = attempt
		}
		journal, err := s.JournalOf(r)
		if err != nil || journal.Phase != Queued || r.Status == Running {
			return r, err
		}
		r, err = s.ByID(r.Parent)
		if err != nil {
			return Record{}, fmt.Errorf("the session that a queued message was for cannot be read: %w", err)
		}
	}
}

// Family returns the headers of all the runs that a record is linked to by parent, oldest first.
func (s Store) Family(r Record) ([]Record, error) {
	return s.linkedTo(r, func(_, _ Record) bool { return true })
}

// Conversation is the part of a record's family that takes turns with it. A hand-off to another runtime or agent
// works side by side with the session that it came from, unless they share a worktree.
func (s Store) Conversation(r Record) ([]Record, error) {
	return s.linkedTo(r, func(parent, child Record) bool {
		isSameWorker := child.Runtime == parent.Runtime && child.Agent == parent.Agent
		return child.Relation != Handoff || isSameWorker || child.Worktree != ""
	})
}

// Turns is Conversation in the order in which they have ended, so that the last has the last word. It has at least one.
// It leaves out a queued message that was given up before its turn.
func (s Store) Turns(r Record) ([]Record, error) {
	if r.Format == 0 {
		return []Record{r}, nil
	}
	turns, err := s.Conversation(r)
	if err != nil || len(turns) == 1 {
		return turns, err
	}
	turns = slices.DeleteFunc(turns, func(turn Record) bool {
		if turn.Status == Running || turn.PluginVersion != "" { // It has been planned.
			return false
		}
		journal, err := s.JournalOf(turn)
		return err == nil && journal.Phase == Queued
	})
	never := time.Now().AddDate(100, 0, 0)
	slices.SortStableFunc(turns, func(a, b Record) int { return cmp.Or(a.Completed, &never).Compare(*cmp.Or(b.Completed, &never)) })
	if len(turns) == 0 {
		turns = []Record{r}
	}
	return turns, nil
}

func (s Store) linkedTo(r Record, counts func(parent, child Record) bool) ([]Record, error) {
	family := []Record{r}
	seen := map[string]bool{r.ID: true}
	for i := 0; i < len(family); i++ {
		children, err := Dir(s.Home, family[i].ID).Children()
		if err != nil {
			return nil, err
		}
		for _, id := range append(children, family[i].Parent) {
			if seen[id] {
				continue
			}
			seen[id] = true
			relative, err := s.ByID(id)
			if files.Exhausted(err) {
				return nil, err
			}
			if err != nil { // it is pruned or damaged
				continue
			}
			parent, child := family[i], relative
			if id == family[i].Parent {
				parent, child = child, parent
			}
			if counts(parent, child) {
				family = append(family, relative)
			}
		}
	}
	slices.SortFunc(family, func(a, b Record) int { return a.Started.Compare(b.Started) })
	return family, nil
}
