package claim

import (
	"errors"
	"io/fs"
	"os"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// Extend makes an attempt the next of a chain that has ended, and returns the journal of that chain's last.
// The caller must close the lock once the attempt has a record, or has failed to start.
func Extend(store session.Store, last session.Record, id string) (journal session.Journal, lock *os.File, err error) {
	dir := session.Dir(store.Home, last.ID)
	busy := fault.Conflict.Errorf("%s is running, or has just been retried; wait for it with `apx session wait %[1]s`", last.ID)
	lock, err = files.TryLock(dir.RetryLock())
	if errors.Is(err, files.ErrLocked) {
		return journal, nil, busy
	}
	if err != nil {
		return journal, nil, Unwritable(store.Home, err)
	}
	journal, ended, err := endOf(store, last)
	if err == nil && !ended {
		err = busy
	}
	if err == nil {
		journal.Next = id
		err = dir.SaveJournal(journal)
	}
	if err != nil {
		lock.Close()
		return journal, nil, err
	}
	return journal, lock, nil
}

// endOf tells whether an attempt is over, and still the last of its chain.
func endOf(store session.Store, last session.Record) (journal session.Journal, ended bool, err error) {
	live, err := store.Supervised(last)
	if err != nil || live {
		return journal, false, err
	}
	journal, err = store.JournalOf(last)
	if err != nil {
		return journal, false, err
	}
	_, err = store.ByID(journal.Next)
	if errors.Is(err, fs.ErrNotExist) {
		return journal, true, nil
	}
	return journal, false, err
}
