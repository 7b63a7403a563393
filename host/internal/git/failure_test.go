package git

import (
	"testing"

	"github.com/apx-runtimes/apx/host/internal/fault"
)

func TestOnlyAFullDiskIsTheMachinesFault(t *testing.T) {
	for stderr, want := range map[string]fault.Kind{
		"error: unable to create temporary file: No space left on device\nfatal: adding files failed\n": fault.Machine,
		"fatal: sha1 file '/tmp/index.lock' write error. Out of diskspace\n":                            fault.Machine,
		"fatal: write error: Disk quota exceeded":                                                       fault.Machine,
		"error: invalid path 'a: No space left on device'\n":                                            fault.Other,
		"fatal: not a git repository: workspace\n":                                                      fault.Other,
	} {
		if got := fault.KindOf(classify(&Error{}, stderr)); got != want {
			t.Errorf("%q is of the kind %q, want %q", stderr, got, want)
		}
	}
}
