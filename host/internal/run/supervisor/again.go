package supervisor

import (
	"errors"
	"io/fs"
	"os"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// A retry that the user or a batch asks for, after the chain's own supervisor has gone.

// extend makes an attempt the next of a chain that has ended, and returns what it is to be asked.
// The caller must close the lock once the attempt has a record, or has failed to start.
func (c *chain) extend(last session.Record, id string) (asked prompt, lock *os.File, err error) {
	dir := session.Dir(c.store.Home, last.ID)
	busy := fault.Conflict.Errorf("%s is running, or has just been retried; wait for it with `apx session wait %[1]s`", last.ID)
	lock, err = files.TryLock(dir.RetryLock())
	if errors.Is(err, files.ErrLocked) {
		return prompt{}, nil, busy
	}
	if err != nil {
		return prompt{}, nil, plan.Unwritable(c.store.Home, err)
	}
	journal, ended, err := c.endOf(last)
	if err == nil && !ended {
		err = busy
	}
	if err == nil {
		journal.Next = id
		err = dir.SaveJournal(journal)
	}
	if err != nil {
		lock.Close()
		return prompt{}, nil, err
	}
	return promptAfter(last, journal, dir, c.spec, prompt{}), lock, nil
}

// endOf tells whether an attempt is over, and still the last of its chain.
func (c *chain) endOf(last session.Record) (journal session.Journal, ended bool, err error) {
	live, err := c.store.Supervised(last)
	if err != nil || live {
		return journal, false, err
	}
	journal, err = c.store.JournalOf(last)
	if err != nil {
		return journal, false, err
	}
	_, err = c.store.ByID(journal.Next)
	if errors.Is(err, fs.ErrNotExist) {
		return journal, true, nil
	}
	return journal, false, err
}
