package process

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Adopt does nothing: macOS has no subreapers, so Tree.Mark finds the orphans.
func Adopt() {}

func entryOf(p *unix.KinfoProc) entry {
	const zombie = 5 // SZOMB
	start := strconv.FormatInt(p.Proc.P_starttime.Nano(), 10)
	return entry{ID: ID{PID: int(p.Proc.P_pid), Start: start}, parent: int(p.Eproc.Ppid), zombie: p.Proc.P_stat == zombie}
}

func inspect(pid int) (entry, bool) {
	p, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return entry{}, false
	}
	return entryOf(p), true
}

func all() []entry {
	table, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	entries := make([]entry, len(table))
	for i := range table {
		entries[i] = entryOf(&table[i])
	}
	return entries
}

// environment returns the arguments too, which the kernel gives in the same block.
func environment(pid int) []string {
	block, _ := unix.SysctlRaw("kern.procargs2", pid)
	return strings.Split(string(block), "\x00")
}
