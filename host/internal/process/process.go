// Package process finds and ends the processes of a run.
package process

import (
	"iter"
	"os"
	"slices"
	"syscall"
	"time"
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

type entry struct {
	ID
	parent int
	zombie bool
}

// Identify returns the ID of the process that has this pid now, or the zero ID.
func Identify(pid int) ID {
	found, _ := inspect(pid)
	return found.ID
}

// Signal signals the process if it still exists, and otherwise gives os.ErrProcessDone.
func (id ID) Signal(signal syscall.Signal) error {
	if id.PID <= 0 || Identify(id.PID) != id {
		return os.ErrProcessDone
	}
	return syscall.Kill(id.PID, signal)
}

// Tree is a process with all that it started.
type Tree struct {
	Root ID
	// Mark is an environment entry that the members inherit. It finds those that have lost their parent.
	Mark string
	// Adopted adds this process's own children, for a caller of Adopt.
	Adopted bool
}

// Stop sends SIGTERM to every member, and SIGKILL to those that are left after grace.
func (t Tree) Stop(grace time.Duration) {
	search := search{Tree: t, known: map[ID]bool{t.Root: true}, traits: map[ID]traits{}}
	warned := map[ID]bool{}
	killAt := time.Now().Add(grace)
	giveUpAt := killAt.Add(2 * time.Second) // on a process that is stuck in the kernel
	for pause := time.Millisecond; time.Now().Before(giveUpAt); pause = min(2*pause, 50*time.Millisecond) {
		left := 0
		for _, member := range search.members() {
			signal := syscall.Signal(0)
			if time.Now().After(killAt) {
				signal = syscall.SIGKILL
			} else if !warned[member] {
				signal, warned[member] = syscall.SIGTERM, true
			}
			if member.Signal(signal) != syscall.EPERM { //nolint:errorlint // Kill returns a bare Errno
				left++
			}
		}
		if left == 0 {
			return
		}
		time.Sleep(pause)
	}
}

type traits struct{ marked, spared bool }

// search remembers members between passes, because ending a parent hides whose its children were.
type search struct {
	Tree
	known  map[ID]bool
	traits map[ID]traits
}

func (s search) members() []ID {
	self := os.Getpid()
	children := map[int][]entry{}
	var queue []entry
	for _, p := range all() {
		if p.zombie || p.PID == self {
			continue
		}
		children[p.parent] = append(children[p.parent], p)
		if s.known[p.ID] || s.Adopted && p.parent == self || s.traitsOf(p.ID).marked {
			queue = append(queue, p)
		}
	}
	var members []ID
	visited := map[ID]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if p := queue[0]; !visited[p.ID] && !s.traitsOf(p.ID).spared {
			visited[p.ID], s.known[p.ID] = true, true
			members = append(members, p.ID)
			queue = append(queue, children[p.PID]...)
		}
	}
	return members
}

func (s search) traitsOf(id ID) traits {
	found, ok := s.traits[id]
	if !ok {
		env := environment(id.PID)
		found = traits{marked: slices.Contains(env, s.Mark), spared: slices.Contains(env, Spare)}
		if len(env) > 1 { // it reads as empty in the middle of an exec
			s.traits[id] = found
		}
	}
	return found
}

// ReapOrphans collects the adopted processes that have ended, but not the child whose pid is keep.
func ReapOrphans(keep int) {
	for _, p := range all() {
		if p.zombie && p.parent == os.Getpid() && p.PID != keep {
			_, _ = syscall.Wait4(p.PID, nil, syscall.WNOHANG, nil)
		}
	}
}

// AncestorEnvironments yields the environment of this process's parent, then of that one's, up to one that is spared.
func AncestorEnvironments() iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for p, ok := inspect(os.Getppid()); ok && p.PID > 1; p, ok = inspect(p.parent) {
			if env := environment(p.PID); slices.Contains(env, Spare) || !yield(env) {
				return
			}
		}
	}
}
