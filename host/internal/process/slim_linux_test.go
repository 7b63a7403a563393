package process

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
)

func residentFilePages(t *testing.T) int {
	status, err := os.ReadFile("/proc/self/smaps_rollup")
	if err != nil {
		t.Skip("needs /proc/self/smaps_rollup")
	}
	kibibytes := func(field string) int {
		n, _ := strconv.Atoi(string(regexp.MustCompile(`(?m)^` + field + `: +(\d+)`).FindSubmatch(status)[1]))
		return n
	}
	return kibibytes("Rss") - kibibytes("Anonymous")
}

func TestReleasingPagesShrinksAProcessThatThenGoesOn(t *testing.T) {
	before := residentFilePages(t)
	releaseProgramPages()
	if after := residentFilePages(t); after >= before {
		t.Errorf("%d KiB before, and %d KiB after", before, after)
	}
}

func TestAMappingWithAChangedPageIsKeptAlsoWhenThatIsSwappedOut(t *testing.T) {
	smaps := `1000-2000 r-xp 00026000 fe:00 71 /usr/lib/libc.so.6
Anonymous:             0 kB
Swap:                  0 kB
2000-3000 r--p 001cf000 fe:00 71 /usr/lib/libc.so.6
Anonymous:             4 kB
Swap:                  0 kB
3000-4000 r--p 00031000 fe:00 72 /usr/lib/ld-linux-x86-64.so.2
Anonymous:             0 kB
Swap:                  4 kB
4000-5000 rw-p 00033000 fe:00 72 /usr/lib/ld-linux-x86-64.so.2
Anonymous:             0 kB
Swap:                  0 kB
`
	if got := unchangedMappings(smaps); !slices.Equal(got, []mapping{{0x1000, 0x2000}}) {
		t.Errorf("it would release %x", got)
	}
}
