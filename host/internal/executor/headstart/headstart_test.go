package headstart

import (
	"strings"
	"testing"
)

func TestOnlyARunOnThisMachineGetsAHeadStart(t *testing.T) {
	for line, want := range map[string]bool{
		"apx":                       false,
		"apx session list":          false,
		"apx run --runtime=x Hello": true,
		"apx run --dry-run Hello":   false,
		"apx run --pool team Hello": false,
		"apx run --pool=team Hello": false,
	} {
		if got := isWorthIt(strings.Fields(line)); got != want {
			t.Errorf("%s: %t", line, got)
		}
	}
}
