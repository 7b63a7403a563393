package process

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// releaseProgramPages leaves the process larger if anything fails, and no worse.
func releaseProgramPages() {
	smaps, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		return
	}
	for _, m := range unchangedMappings(string(smaps)) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED)
	}
}

type mapping struct{ start, end uintptr }

// unchangedMappings returns the mappings of a file that are read-only and have no changed page, as a relocated one would.
// Such a page counts as Anonymous or, once it has been swapped out, as Swap, which comes later.
func unchangedMappings(smaps string) []mapping {
	var unchanged []mapping
	var current mapping
	isCandidate := false
	for line := range strings.Lines(smaps) {
		fields := strings.Fields(line)
		switch {
		case len(fields) < 2:
		case !strings.HasSuffix(fields[0], ":"): // START-END PERMISSIONS OFFSET DEVICE INODE PATH
			_, err := fmt.Sscanf(fields[0], "%x-%x", &current.start, &current.end)
			isCandidate = err == nil && len(fields) > 5 && fields[5][0] == '/' && (fields[1] == "r--p" || fields[1] == "r-xp")
		case fields[0] == "Anonymous:" && fields[1] != "0":
			isCandidate = false
		case isCandidate && fields[0] == "Swap:" && fields[1] == "0":
			unchanged = append(unchanged, current)
		}
	}
	return unchanged
}
