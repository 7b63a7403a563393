package process

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// macOS has no subreapers, so Tree.Mark and the session id find the orphans.
const canAdopt = false

// Adopt does nothing here.
func Adopt() {}

func entryOf(p *unix.KinfoProc) entry {
	const stopped, zombie = 4, 5 // SSTOP and SZOMB
	pid := int(p.Proc.P_pid)
	return entry{
		ID:      ID{PID: pid, Start: strconv.FormatInt(p.Proc.P_starttime.Nano(), 10)},
		parent:  int(p.Eproc.Ppid),
		session: sessionOf(pid),
		zombie:  p.Proc.P_stat == zombie,
		paused:  p.Proc.P_stat == stopped,
	}
}

func inspect(pid int) (entry, error) {
	// As a list, because the call for a single process gives the same error for "none" as for a failure.
	found, err := unix.SysctlKinfoProcSlice("kern.proc.pid", pid)
	if err != nil {
		return entry{}, fmt.Errorf("process %d cannot be looked at: %w", pid, err)
	}
	if len(found) == 0 {
		return entry{}, os.ErrProcessDone
	}
	return entryOf(&found[0]), nil
}

func isChild(pid int) bool {
	found, err := inspect(pid)
	return err == nil && found.parent == os.Getpid()
}

// list returns the processes whose pid is wanted.
func list(wanted func(pid int) bool) ([]entry, error) {
	all, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	if err != nil {
		return nil, err
	}
	var table []entry
	for i := range all {
		if wanted(int(all[i].Proc.P_pid)) {
			table = append(table, entryOf(&all[i]))
		}
	}
	return table, nil
}

// environment returns the arguments too, which the kernel gives in the same block. The system's own shells hide theirs.
func environment(pid int) ([]string, error) {
	block, _ := unix.SysctlRaw("kern.procargs2", pid) // it has ended, or is another user's
	return strings.Split(string(block), "\x00"), nil
}

// tick is the unit of ID.Start.
const tick = time.Nanosecond

// AnyWorksIn is false, since macOS tells another process's working directory only through a C library.
func AnyWorksIn(string) bool { return false }
