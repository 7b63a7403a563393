// Package claim takes the id of a new attempt, before anything else is made in its name.
package claim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// Claim is the lock on an attempt's folder, which tells everyone that the attempt is supervised.
type Claim struct {
	dir  session.RunDir
	lock *os.File
}

// Take leaves the folder empty. If a run has that id already, it returns that run's record and changes nothing.
// If another process is just starting it, it waits to see.
func Take(ctx context.Context, store session.Store, id string) (*Claim, *session.Record, error) {
	c := &Claim{dir: session.Dir(store.Home, id)}
	var existing *session.Record
	err := poll.Until(ctx, func() (done bool, err error) {
		existing, err = recordOf(store, id)
		if err != nil || existing != nil {
			return true, err
		}
		c.lock, err = files.TryLock(c.dir.Lock())
		if errors.Is(err, files.ErrLocked) {
			return false, nil
		}
		return true, Unwritable(store.Home, err)
	})
	if err != nil || existing != nil {
		return nil, existing, err
	}
	existing, err = c.clearLeftovers(store, id)
	if err != nil || existing != nil {
		c.Release()
		return nil, existing, err
	}
	return c, nil, nil
}

func recordOf(store session.Store, id string) (*session.Record, error) {
	r, err := store.ByID(id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fault.Conflict.Errorf("the run %s may have been started already: %w", id, err)
	}
	return &r, nil
}

// clearLeftovers deletes what a process left that died before its attempt had a record, and so before any CLI ran.
// It returns the record if there is one after all, because a whole run came between the look for it and the lock.
func (c *Claim) clearLeftovers(store session.Store, id string) (*session.Record, error) {
	if names, err := files.Names(string(c.dir)); err != nil || len(names) == 1 { // That one is the lock.
		return nil, err
	}
	existing, err := recordOf(store, id)
	if err != nil || existing != nil {
		return existing, err
	}
	return nil, c.empty()
}

// empty deletes all but the lock.
func (c *Claim) empty() error {
	names, err := files.Names(string(c.dir))
	for _, name := range names {
		if path := c.dir.Path(name); path != c.dir.Lock() {
			err = cmp.Or(err, os.RemoveAll(path))
		}
	}
	return err
}

// Release ends the claim.
func (c *Claim) Release() { c.lock.Close() }

// Discard frees the id of an attempt that has got no record.
func (c *Claim) Discard() {
	// The lock goes last, because from then on the folder may be another's. Prune deletes what stays behind.
	_ = c.empty()
	_ = os.Remove(c.dir.Lock())
	_ = os.Remove(string(c.dir))
	c.Release()
}

// Unwritable is the error of a run that could not write its files under h. It is nil if the cause is.
func Unwritable(h home.Home, cause error) error {
	if cause == nil {
		return nil
	}
	if inPath, ok := errors.AsType[*os.PathError](cause); ok {
		cause = inPath.Err
	}
	return fmt.Errorf("the run was not started, because %s cannot be written to: %w; free some space or mend its permissions, or set APX_HOME to another folder",
		home.Abbreviate(string(h)), cause)
}
