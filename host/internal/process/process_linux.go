package process

import (
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Adopt makes this process the parent of its descendants that lose their own.
func Adopt() {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // without it, Tree.Mark still finds them
}

var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
})

func inspect(pid int) (entry, bool) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The fields that follow the name, which may itself hold spaces and brackets; see proc_pid_stat(5).
	const state, parent, threads, start = 0, 1, 17, 19
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if err != nil || len(fields) <= start {
		return entry{}, false
	}
	ppid, _ := strconv.Atoi(fields[parent])
	zombie := fields[state] == "Z" && fields[threads] == "1"
	return entry{ID: ID{PID: pid, Start: fields[start] + "@" + bootID()}, parent: ppid, zombie: zombie}, true
}

func all() []entry {
	names, _ := os.ReadDir("/proc")
	var entries []entry
	for _, name := range names {
		if pid, err := strconv.Atoi(name.Name()); err == nil {
			if found, ok := inspect(pid); ok {
				entries = append(entries, found)
			}
		}
	}
	return entries
}

func environment(pid int) []string {
	env, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return strings.Split(string(env), "\x00")
}
