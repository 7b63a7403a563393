package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

func (u *user) timeShell(script string) time.Duration {
	u.Helper()
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir = u.dir
	cmd.Env = u.env
	began := time.Now()
	if output, err := cmd.CombinedOutput(); err != nil {
		u.Fatalf("%s: %v\n%.2000s", script, err, output)
	}
	return time.Since(began)
}

// compareTimes runs both in turn, so that a slow spell of the machine falls on each, and reports their medians.
func compareTimes(b *testing.B, ours, theirs func() time.Duration) {
	const rounds = 3
	var with, without []time.Duration
	for range rounds {
		without = append(without, theirs())
		with = append(with, ours())
	}
	slices.Sort(with)
	slices.Sort(without)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(with[rounds/2].Seconds(), "s")
	b.ReportMetric(without[rounds/2].Seconds(), "s-without")
	b.ReportMetric(with[rounds/2].Seconds()/without[rounds/2].Seconds(), "ratio")
}

func BenchmarkBatchAgainstXargs(b *testing.B) {
	timeOf := func(script string) func() time.Duration {
		return func() time.Duration {
			u := newUser(b)
			u.write("tasks.txt", strings.Repeat("Review this.\n", 1000))
			return u.timeShell(script)
		}
	}
	compareTimes(b, timeOf("apx batch run tasks.txt -j 8 --runtime echo"), timeOf("xargs -P8 -I{} apx run --runtime echo {} <tasks.txt"))
}

// BenchmarkBatchQueue has 10,000 tasks behind one that does not end.
func BenchmarkBatchQueue(b *testing.B) {
	u := newUser(b)
	var lines strings.Builder
	for n := range 10_001 {
		fmt.Fprintf(&lines, `{"name": "ticket-%d", "prompt": "echo $$ >pid; exec sleep 600 # %s"}`+"\n", n, strings.Repeat("Mend the flaky test. ", 10))
	}
	u.write("tasks.jsonl", lines.String())
	began := time.Now()
	watcher, _, _ := u.start("batch", "run", "tasks.jsonl", "--runtime", "script")
	u.pid()
	b.ReportMetric(time.Since(began).Seconds(), "s-to-first")
	time.Sleep(2 * time.Second) // for the peaks to be reached
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(u.processes(""))), "processes")
	b.ReportMetric(megabytes(u.processes("__batch")[0], "VmHWM"), "MB-runner")
	b.ReportMetric(megabytes(watcher.Process.Pid, "VmHWM"), "MB-command")
	b.ReportMetric(megabytes(u.processes("__batch")[0], "VmRSS")+megabytes(watcher.Process.Pid, "VmRSS"), "MB-both-waiting")
	u.apx("batch", "cancel", "tasks")
	_ = watcher.Wait() // which exits 1
}
