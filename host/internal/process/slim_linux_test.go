package process

import (
	"os"
	"regexp"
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
