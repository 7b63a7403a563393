package pool

// The submitter's end. Commands write files, and one process for each pool, the follower, carries them there and brings back what happens.
// It is to a pool's runs what a supervisor is to a local one, but keeps nothing that a new one could not find out.

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
)

// Order is the submitter's copy of a task, which is kept until the result is back.
type Order struct {
	Task   Task              `json:"task"`
	Source snapshot.Snapshot `json:"source"`
	// Origin has any base, and the patterns of --copy.
	Origin worktree.Origin `json:"origin,omitzero"`
	// Worktree names the one that is to get the change. It is the run's own id unless an earlier run has made one.
	Worktree string `json:"worktree"`
	// NoHook tells that an on_end has asked for the run, which then has none.
	NoHook bool `json:"no_hook,omitempty"`
}

// OrderIn reads a run's order. Its error is fs.ErrNotExist for a run that is not in a pool's care.
func OrderIn(dir session.RunDir) (Order, error) {
	var order Order
	data, err := files.Read(dir.PoolOrder())
	if err != nil {
		return Order{}, err
	}
	if err := json.Unmarshal(data, &order); err != nil {
		return Order{}, fmt.Errorf("%s is damaged: %w", dir.PoolOrder(), err)
	}
	if order.Task.Version > Version {
		return Order{}, fmt.Errorf("%s is from a newer apx; upgrade %s too", dir.PoolOrder(), programName)
	}
	return order, nil
}

// CancelFile is in the folder of a run that the user wants stopped.
func CancelFile(dir session.RunDir) string { return dir.Path("cancel") }

// SentFile is there once the pool has the task.
func SentFile(dir session.RunDir) string { return dir.Path("pool.json") }

// Open is the folder with a file for each run that the follower has to see to.
func (p Pool) Open() string { return p.Path("open") }

// Wake is the folder with a file for each that it should look at now.
func (p Pool) Wake() string { return p.Path("wake") }

// Enlist puts a run in Open. A power cut may undo that, so each reader of the run does it again.
func (p Pool) Enlist(id string) error {
	isNew, err := touch(filepath.Join(p.Open(), id))
	if err != nil || !isNew {
		return err
	}
	return p.Poke(id)
}

// Poke has the follower look at a run.
func (p Pool) Poke(id string) error {
	_, err := touch(filepath.Join(p.Wake(), id))
	return err
}

func touch(path string) (isNew bool, err error) {
	if err := os.MkdirAll(filepath.Dir(path), files.PrivateDir); err != nil {
		return false, err
	}
	err = files.Create(path, nil, files.PrivateFile)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	return err == nil, err
}

// Contact is how the follower stands with the pool.
type Contact struct {
	// Problem is why it cannot reach it. Since is when that began.
	Problem string    `json:"problem,omitempty"`
	Since   time.Time `json:"since"`
	// CaughtUp tells that it has looked at each run once.
	CaughtUp bool `json:"caught_up,omitempty"`
}

func (p Pool) contactFile() string { return p.Path("contact.json") }

// Contact is not known until the follower has tried.
func (p Pool) Contact() (contact Contact, known bool) {
	known = files.ReadJSON(p.contactFile(), &contact) == nil
	return contact, known
}

// SetContact is for the follower.
func (p Pool) SetContact(contact Contact) error {
	return files.SwapJSON(p.contactFile(), contact)
}

// FollowerLog has what the follower has to say.
func (p Pool) FollowerLog() string { return p.Path("follower.log") }

// FollowerLock is held for as long as it lives. It inherits that as descriptor 3.
func (p Pool) FollowerLock() string { return p.Path("follower.lock") }

// StartFollower does nothing if there is one.
func (p Pool) StartFollower() (started bool, err error) {
	if held, err := files.Held(p.FollowerLock()); err != nil || held {
		return false, err
	}
	command, err := p.Command(Follow, Call{})
	if err != nil {
		return false, err
	}
	lock, err := files.TryLock(p.FollowerLock())
	if errors.Is(err, files.ErrLocked) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer lock.Close()
	if err := files.Discard(p.contactFile()); err != nil {
		return false, err
	}
	const longestLog = 1 << 20
	if files.Size(p.FollowerLog()) > longestLog {
		_ = os.Rename(p.FollowerLog(), p.FollowerLog()+".old") // else it only grows on
	}
	command.Dir = "/"
	command.Env = append(enclosing.OutsideEnvironment(), process.Spare)
	command.Log = p.FollowerLog()
	command.ExtraFiles = []*os.File{lock}
	_, err = executor.Start(command)
	return err == nil, err
}
