// Package claim takes the id of a new attempt, before anything else is made in its name.
package claim

import (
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
		if err != nil {
			return true, Unwritable(store.Home, err)
		}
		return true, nil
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
	entries, err := os.ReadDir(string(c.dir))
	if err != nil {
		return nil, err
	}
	if len(entries) == 1 { // the lock
		return nil, nil
	}
	existing, err := recordOf(store, id)
	if err != nil || existing != nil {
		return existing, err
	}
	return nil, c.empty()
}

// empty deletes all but the lock.
func (c *Claim) empty() error {
	entries, err := os.ReadDir(string(c.dir))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := c.dir.Path(entry.Name())
		if path == c.dir.Lock() {
			continue
		}
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	return nil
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

// Unwritable is the error of a run that could not write its files under h.
func Unwritable(h home.Home, cause error) error {
	if inPath, ok := errors.AsType[*os.PathError](cause); ok {
		cause = inPath.Err
	}
	return fmt.Errorf("the run was not started, because %s cannot be written to: %w; free some space or mend its permissions, or set APX_HOME to another folder",
		home.Abbreviate(string(h)), cause)
}
