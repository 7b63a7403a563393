package process

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/apx-runtimes/apx/internal/paths"
)

// canAdopt is set once this process is a subreaper.
var canAdopt bool

// Adopt makes this process the parent of its descendants that lose their own. Call it before starting any.
func Adopt() {
	err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	canAdopt = err == nil // without it, Tree.Mark still finds them
}

var knownBootID atomic.Pointer[string]

// bootID tells this boot's start times from those of another. It is empty on a system that has none.
func bootID() (string, error) {
	if known := knownBootID.Load(); known != nil {
		return *known, nil
	}
	text, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil && !isGoneOrHidden(err) {
		return "", err
	}
	id := strings.TrimSpace(string(text))
	knownBootID.Store(&id)
	return id, nil
}

// isGoneOrHidden is for a file in /proc. What is hidden is another user's, so it is not ours to end.
func isGoneOrHidden(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) || errors.Is(err, fs.ErrPermission)
}

// readStat takes three system calls where os.ReadFile takes ten, and a search reads every process's.
func readStat(pid int, buffer []byte) ([]byte, error) {
	descriptor, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(descriptor) //nolint:errcheck // it was only read
	n, err := unix.Read(descriptor, buffer)
	if err != nil {
		return nil, err
	}
	return buffer[:n], nil
}

func inspect(pid int) (entry, error) {
	var buffer [1024]byte
	stat, err := readStat(pid, buffer[:])
	if isGoneOrHidden(err) {
		return entry{}, os.ErrProcessDone
	}
	if err != nil {
		return entry{}, fmt.Errorf("process %d cannot be looked at: %w", pid, err)
	}
	// The fields that follow the name, which may itself hold spaces and brackets; see proc_pid_stat(5).
	const state, parent, session, threads, start = 0, 1, 3, 17, 19
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= start {
		return entry{}, os.ErrProcessDone
	}
	boot, err := bootID()
	if err != nil {
		return entry{}, err
	}
	found := entry{
		ID:     ID{PID: pid, Start: fields[start] + "@" + boot},
		zombie: fields[state] == "Z" && fields[threads] == "1",
		paused: strings.EqualFold(fields[state], "T"),
	}
	found.parent, _ = strconv.Atoi(fields[parent])
	found.session, _ = strconv.Atoi(fields[session])
	return found, nil
}

// isChild asks by a wait that neither blocks nor collects, which costs far less than reading /proc.
func isChild(pid int) bool {
	var info unix.Siginfo
	err := unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	return !errors.Is(err, unix.ECHILD)
}

// list returns the processes whose pid is wanted.
func list(wanted func(pid int) bool) ([]entry, error) {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer proc.Close()
	names, err := proc.Readdirnames(-1)
	if err != nil {
		return nil, err
	}
	var table []entry
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err != nil || !wanted(pid) {
			continue
		}
		found, err := inspect(pid)
		if errors.Is(err, os.ErrProcessDone) {
			continue
		}
		if err != nil {
			return nil, err
		}
		table = append(table, found)
	}
	return table, nil
}

// environment is empty for a process that has ended or is another user's.
func environment(pid int) ([]string, error) {
	block, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	if err != nil && !isGoneOrHidden(err) {
		return nil, err
	}
	return strings.Split(string(block), "\x00"), nil
}

// tick is the unit of ID.Start. USER_HZ is 100 on every architecture that Go supports.
const tick = 10 * time.Millisecond

// AnyWorksIn tells whether a process of this user has its working directory at or under a real path.
func AnyWorksIn(folder string) bool {
	links, _ := os.ReadDir("/proc") // Without it, stopping the run's processes has failed already.
	return slices.ContainsFunc(links, func(process os.DirEntry) bool {
		dir, err := os.Readlink("/proc/" + process.Name() + "/cwd")
		return err == nil && paths.Inside(folder, dir)
	})
}
