package supervisor

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime/debug"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// folder is the folder of an attempt whose id this process has claimed. Its lock tells everyone that the attempt is supervised.
type folder struct {
	home home.Home
	id   string
	uuid string
	dir  session.RunDir
	// log gets no prompt, argument or variable, and errors only with their secrets blanked.
	log hclog.Logger

	lock    *os.File
	logFile *os.File
}

// claimFolder takes an attempt's id, before anything else is made in its name. If a run has that id already,
// it returns that run's record and changes nothing. If another supervisor is just starting it, it waits to see.
func claimFolder(ctx context.Context, store session.Store, uuid string, level hclog.Level) (*folder, *session.Record, error) {
	id := session.IDOf(uuid)
	f := &folder{home: store.Home, id: id, uuid: uuid, dir: session.Dir(store.Home, id)}
	var existing *session.Record
	err := files.Poll(ctx, func() (done bool, err error) {
		existing, err = recordOf(store, id)
		if err != nil || existing != nil {
			return true, err
		}
		f.lock, err = files.TryLock(f.dir.Lock())
		if errors.Is(err, files.ErrLocked) {
			return false, nil
		}
		if err != nil {
			return true, plan.Unwritable(store.Home, err)
		}
		return true, nil
	})
	if err != nil || existing != nil {
		return nil, existing, err
	}
	existing, err = f.clearLeftovers(store)
	if err != nil || existing != nil {
		f.lock.Close()
		return nil, existing, err
	}
	if err := f.openLog(level); err != nil {
		f.discard()
		return nil, nil, plan.Unwritable(store.Home, err)
	}
	return f, nil, nil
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

// clearLeftovers deletes what a supervisor left that died before its attempt had a record, and so before any CLI ran.
// It returns the record if there is one after all, because a whole run came between the look for it and the lock.
func (f *folder) clearLeftovers(store session.Store) (*session.Record, error) {
	entries, err := os.ReadDir(string(f.dir))
	if err != nil {
		return nil, err
	}
	if len(entries) == 1 { // the lock
		return nil, nil
	}
	existing, err := recordOf(store, f.id)
	if err != nil || existing != nil {
		return existing, err
	}
	return nil, f.empty()
}

// empty deletes all but the lock.
func (f *folder) empty() error {
	entries, err := os.ReadDir(string(f.dir))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := f.dir.Path(entry.Name())
		if path == f.dir.Lock() {
			continue
		}
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	return nil
}

func (f *folder) openLog(level hclog.Level) error {
	file, err := os.OpenFile(f.dir.SupervisorLog(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, files.PrivateFile)
	if err != nil {
		return err
	}
	f.logFile = file
	_ = debug.SetCrashOutput(file, debug.CrashOptions{}) // without it, a panic leaves no trace
	var output io.Writer = file
	if level != hclog.NoLevel && level <= hclog.Info {
		output = io.MultiWriter(file, os.Stderr)
	}
	f.log = hclog.New(&hclog.LoggerOptions{Name: "supervisor", Level: hclog.Info, Output: output})
	return nil
}

// release tells everyone that the attempt is supervised no longer.
func (f *folder) release() {
	f.logFile.Close()
	f.lock.Close()
}

// discard frees the id of an attempt that has got no record.
func (f *folder) discard() {
	// The lock goes last, because from then on the folder may be another supervisor's. Prune deletes what stays behind.
	_ = f.empty()
	_ = os.Remove(f.dir.Lock())
	_ = os.Remove(string(f.dir))
	f.release()
}
