package git

import (
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
)

// fullDiskEndings are how git ends a line about a write that found no room. Git has no exit status for that.
// Only the end of a line counts, since a file may have any name.
var fullDiskEndings = []string{": No space left on device", ": Disk quota exceeded", ": Disc quota exceeded", ". Out of diskspace"}

// classify gives a failure its kind, if the machine is at fault.
func classify(failed *Error, stderr string) error {
	if failed.Exit.Signal != 0 && failed.Exit.WasKilled() { // A status of 129 is git's own, for bad arguments.
		return fault.Killed.Errorf("%w", failed)
	}
	for _, ending := range fullDiskEndings {
		if strings.Contains(stderr+"\n", ending+"\n") {
			return fault.Machine.Errorf("%w", failed)
		}
	}
	return failed
}
