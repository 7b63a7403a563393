package process

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"syscall"
	"time"
)

const (
	pollInterval = 50 * time.Millisecond
	// killRounds is counted, not timed, so that a caller that loses the processor for a while still sends SIGKILL.
	killRounds = 40
	// fullSearchTime is how long a subreaper spends on reading every process; see search.wanted.
	fullSearchTime = 20 * time.Millisecond
)

// Tree is a process that leads a session, with all that it started.
type Tree struct {
	Root ID
	// Mark is an environment entry that the members inherit. It finds those that have lost their parent.
	Mark string
	// Lifetime is how long after the root a process can have started and still be a member by its session id alone,
	// which finds those whose environment is cleared or hidden. Later, the id may have gone to another session.
	Lifetime time.Duration
	// Adopted adds this process's own children, for a caller of Adopt.
	Adopted bool
}

// Stop sends SIGTERM to every member, and SIGKILL to those that are left after grace. Nothing calls it off,
// since half of it is no use, and it ends about three seconds after grace at the latest.
// An error means that a member may still be running.
func (t Tree) Stop(grace time.Duration) error {
	s := &search{Tree: t, known: map[ID]bool{t.Root: true}, began: time.Now()}
	killAt := s.began.Add(grace)
	for time.Now().Before(killAt) {
		members, err := s.members()
		if err != nil {
			return err
		}
		members = signalEach(members, ID.Terminate)
		if len(members) == 0 {
			return nil
		}
		awaitEnd(members, killAt)
	}
	return s.kill()
}

func (s *search) kill() error {
	sendKill := func(id ID) error { return id.Signal(syscall.SIGKILL) }
	// A subreaper loses no child by killing its parent unsearched, and so as a rule needs only one more search.
	if s.seesEveryOrphan() {
		known := slices.Collect(maps.Keys(s.known))
		awaitEnd(signalEach(known, sendKill), time.Now().Add(time.Second))
	}
	var left []ID
	for range killRounds {
		members, err := s.members()
		if err != nil {
			return err
		}
		left = signalEach(members, sendKill)
		if len(left) == 0 {
			return nil
		}
		awaitEnd(left, time.Now().Add(pollInterval))
	}
	return fmt.Errorf("the process %d is still there after SIGKILL", left[0].PID)
}

// signalEach returns the members that are this user's to end. One that has just ended is among them,
// because it may have left a child that only another search finds.
func signalEach(members []ID, signal func(ID) error) []ID {
	var signalled []ID
	for _, member := range members {
		if err := signal(member); !errors.Is(err, syscall.EPERM) {
			signalled = append(signalled, member)
		}
	}
	return signalled
}

// awaitEnd looks at the members alone. Searching the whole table each time would slow down many stops at once.
func awaitEnd(members []ID, deadline time.Time) {
	pause := time.Millisecond
	for len(members) > 0 && time.Now().Before(deadline) {
		if alive, err := members[0].Alive(); err == nil && !alive {
			members = members[1:]
			continue
		}
		time.Sleep(pause)
		pause = min(2*pause, pollInterval)
	}
}

// search finds a tree's members, as often as it is asked.
type search struct {
	Tree
	// known has the members of earlier passes, because ending a parent hides whose its children were.
	known    map[ID]bool
	began    time.Time
	searched bool
}

// wanted tells whether a process is worth reading. When hundreds of runs stop at once, there is no time for each to read all.
// A subreaper can do without: as long as any member is left, one is its own child, and the rest become so as their parents end.
// It then finds those in the root's session in its first search, and any other once its parent has ended.
func (s *search) wanted(pid int) bool {
	if !s.seesEveryOrphan() || time.Since(s.began) < fullSearchTime {
		return true
	}
	return isChild(pid) || !s.searched && sessionOf(pid) == s.Root.PID
}

func (s *search) members() ([]ID, error) {
	table, err := list(s.wanted)
	s.searched = true
	if err != nil {
		return nil, fmt.Errorf("the processes cannot be listed: %w", err)
	}
	table = slices.DeleteFunc(table, func(p entry) bool { return p.zombie || p.PID == os.Getpid() })
	queue, err := s.founders(table)
	if err != nil {
		return nil, err
	}
	children := map[int][]entry{}
	for _, p := range table {
		children[p.parent] = append(children[p.parent], p)
	}
	var members []ID
	visited := map[ID]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		p := queue[0]
		if visited[p.ID] {
			continue
		}
		visited[p.ID] = true
		spared, err := hasVariable(p.PID, Spare)
		if err != nil {
			return nil, err
		}
		if spared {
			continue
		}
		s.known[p.ID] = true
		members = append(members, p.ID)
		queue = append(queue, children[p.PID]...)
	}
	return members, nil
}

// founders returns the processes that are members in their own right, and not just as a member's child.
func (s *search) founders(table []entry) ([]entry, error) {
	pidReused := slices.ContainsFunc(table, func(p entry) bool { return p.PID == s.Root.PID && p.ID != s.Root })
	var founders []entry
	for _, p := range table {
		member := s.known[p.ID] || s.Adopted && p.parent == os.Getpid() || !pidReused && s.inSession(p)
		if !member && !s.seesEveryOrphan() {
			marked, err := hasVariable(p.PID, s.Mark)
			if err != nil {
				return nil, err
			}
			member = marked
		}
		if member {
			founders = append(founders, p)
		}
	}
	return founders, nil
}

func (s *search) inSession(p entry) bool {
	if s.Root.PID <= 0 || p.session != s.Root.PID {
		return false
	}
	later, ok := startedAfter(s.Root, p.ID)
	return ok && later >= 0 && later <= s.Lifetime
}

// seesEveryOrphan tells that all members descend from this process, which spares reading every environment.
func (s *search) seesEveryOrphan() bool { return s.Adopted && canAdopt }

func hasVariable(pid int, entry string) (bool, error) {
	env, err := environment(pid)
	if err != nil {
		return false, fmt.Errorf("the environment of process %d cannot be read: %w", pid, err)
	}
	return entry != "" && slices.Contains(env, entry), nil
}
