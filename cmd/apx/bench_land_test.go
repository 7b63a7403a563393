package main

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

// BenchmarkLanding lands tasks on 20,000 files: all of them, and then with a check that two of them break.
// The checks take no time, so all of it is apx's own, with a fresh copy for each check.
func BenchmarkLanding(b *testing.B) {
	for _, tasks := range []int{100, 1000} {
		b.Run(strconv.Itoa(tasks), func(b *testing.B) {
			u := newLargeShop(b, 20_000)
			var lines strings.Builder
			for n := range tasks {
				fmt.Fprintf(&lines, "echo task >>%d/%d/%d.txt; echo new >made-%d\n", n*20/5000, n*20/100, n*20+1, n)
			}
			u.write("night.txt", lines.String())
			u.timeShell("apx batch run ../night.txt -j 2 --runtime script --check true")
			u.await("the runner to tidy up", func() bool { return len(u.processes("__batch")) == 0 })
			land := func(branch, check string, want int) (msPerTask float64, checks int) {
				took := u.timeShell(fmt.Sprintf("apx batch land night --branch %s --check 'echo >>%s; %s' || :", branch, u.path(branch), check))
				u.await("the runner to tidy up", func() bool { return len(u.processes("__batch")) == 0 })
				if landed := strings.TrimSpace(u.shell("shop", "git rev-list --count HEAD.."+branch)); landed != strconv.Itoa(want) {
					b.Fatalf("%s tasks have landed on %s, want %d", landed, branch, want)
				}
				return float64(took.Milliseconds()) / float64(tasks), strings.Count(u.read(branch), "\n")
			}
			green, greenChecks := land("green", "true", tasks)
			red, redChecks := land("red", fmt.Sprintf("test ! -e made-%d && test ! -e made-%d", tasks*17/100, tasks*58/100), tasks-2)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(green, "ms/task")
			b.ReportMetric(float64(greenChecks), "checks")
			b.ReportMetric(red, "ms/task-two-culprits")
			b.ReportMetric(float64(redChecks), "checks-two-culprits")
			b.ReportMetric(float64(u.timeShell("apx batch status night").Milliseconds()), "ms-status")
		})
	}
}
