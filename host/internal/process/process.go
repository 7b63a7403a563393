// Package process finds and ends the processes of a run.
//
// An error other than os.ErrProcessDone means that something could not be told. Never take it for "ended".
package process

import (
	"errors"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Spare is the environment entry that keeps a process and its descendants out of every Tree.
// Daemons, the supervisors of background runs and plugins carry it.
const Spare = SpareVariable + "=1"

// SpareVariable is the name in Spare.
const SpareVariable = "APX_SPARE"

// ID names one process for good, which a pid alone does not.
type ID struct {
	PID   int    `json:"pid"`
	Start string `json:"start"`
}

// entry is a row of the system's process table.
type entry struct {
	ID
	parent  int
	session int
	zombie  bool
	paused  bool
}

// Identify returns the ID of the process that has this pid now, or os.ErrProcessDone.
func Identify(pid int) (ID, error) {
	found, err := inspect(pid)
	return found.ID, err
}

// find gives os.ErrProcessDone also for a zombie, and if the pid has gone to another process.
func (id ID) find() (entry, error) {
	if id.PID <= 0 {
		return entry{}, os.ErrProcessDone
	}
	found, err := inspect(id.PID)
	if err != nil {
		return entry{}, err
	}
	if found.ID != id || found.zombie {
		return entry{}, os.ErrProcessDone
	}
	return found, nil
}

// Alive tells whether the process is still there.
func (id ID) Alive() (bool, error) {
	_, err := id.find()
	if errors.Is(err, os.ErrProcessDone) {
		return false, nil
	}
	return err == nil, err
}

// Paused tells whether the process is known to have been stopped by a signal or a debugger.
func (id ID) Paused() bool {
	found, err := id.find()
	return err == nil && found.paused
}

// Signal signals the process if it is still there, and otherwise gives os.ErrProcessDone.
func (id ID) Signal(signal syscall.Signal) error {
	if _, err := id.find(); err != nil {
		return err
	}
	err := syscall.Kill(id.PID, signal)
	if errors.Is(err, syscall.ESRCH) {
		return os.ErrProcessDone
	}
	return err
}

// Terminate sends SIGTERM, and wakes the process in case it is paused and could not act on that.
func (id ID) Terminate() error {
	if err := id.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	_ = id.Signal(syscall.SIGCONT) // it may have ended already
	return nil
}

// startedAfter tells how long after first the second process started, if they are of one boot.
func startedAfter(first, second ID) (time.Duration, bool) {
	firstTicks, firstBoot, _ := strings.Cut(first.Start, "@")
	secondTicks, secondBoot, _ := strings.Cut(second.Start, "@")
	from, err := strconv.ParseInt(firstTicks, 10, 64)
	if err != nil {
		return 0, false
	}
	to, err := strconv.ParseInt(secondTicks, 10, 64)
	if err != nil {
		return 0, false
	}
	return time.Duration(to-from) * tick, firstBoot == secondBoot
}

// sessionOf gives -1 for a process that has ended.
func sessionOf(pid int) int {
	session, err := unix.Getsid(pid)
	if err != nil {
		return -1
	}
	return session
}

// ReapOrphans collects the adopted processes that have ended, but not the child whose pid is keep.
func ReapOrphans(keep int) {
	table, _ := list(isChild) // the next call collects them
	for _, p := range table {
		if p.zombie && p.PID != keep {
			_, _ = syscall.Wait4(p.PID, nil, syscall.WNOHANG, nil)
		}
	}
}

// AncestorEnvironments yields the environment of this process's parent, then of that one's, up to one that is spared.
func AncestorEnvironments() iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for pid := os.Getppid(); pid > 1; {
			ancestor, err := inspect(pid)
			if err != nil {
				return
			}
			env, err := environment(pid)
			if err != nil || slices.Contains(env, Spare) {
				return
			}
			if !yield(env) {
				return
			}
			pid = ancestor.parent
		}
	}
}
