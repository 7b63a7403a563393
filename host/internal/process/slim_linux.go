package process

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// releaseProgramPages takes only the mappings of a file that are read-only and have no changed page, as a relocated one would.
// Whatever fails, the process just stays larger.
func releaseProgramPages() {
	mappings, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		return
	}
	var start, end uintptr
	isReadOnlyFile := false
	for line := range strings.Lines(string(mappings)) {
		fields := strings.Fields(line)
		switch {
		case len(fields) < 2:
		case !strings.HasSuffix(fields[0], ":"): // START-END PERMISSIONS OFFSET DEVICE INODE PATH
			_, err := fmt.Sscanf(fields[0], "%x-%x", &start, &end)
			isReadOnlyFile = err == nil && len(fields) > 5 && fields[5][0] == '/' && (fields[1] == "r--p" || fields[1] == "r-xp")
		case isReadOnlyFile && fields[0] == "Anonymous:" && fields[1] == "0":
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}
