package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// newLargeShop returns a user in a repository of so many files, one of which has an uncommitted edit.
func newLargeShop(b *testing.B, files int) *user {
	u := newUser(b)
	for n := range files {
		u.write(fmt.Sprintf("shop/%d/%d/%d.txt", n/5000, n/100, n), strings.Repeat(strconv.Itoa(n)+"\n", 100))
	}
	u.dir = u.path("shop")
	u.timeShell("git init -q && git add . && git -c user.name=a -c user.email=a@b -c gc.auto=0 commit -qm start && git gc -q && echo mine >>0/0/0.txt")
	// Git reads a file again for as long as its index is no newer.
	time.Sleep(time.Second)
	u.timeShell("git status && sync")
	return u
}

// megabytesIn is what a folder takes on the disk.
func (u *user) megabytesIn(path string) float64 {
	// Files come and go while a batch is at work, which du reports as errors. Given two operands, it counts a folder once even if that is renamed.
	kilobytes, _ := strconv.ParseFloat(strings.Fields(u.shell(".", "du -sk "+path+" /dev/null 2>/dev/null || :"))[0], 64)
	return kilobytes / 1024
}

// BenchmarkWorktreeBatch times 100 checked tasks on 20,000 files, and their apply, against 100 of git's own worktrees.
func BenchmarkWorktreeBatch(b *testing.B) {
	const tasks = 100
	u := newLargeShop(b, 20_000)
	var lines strings.Builder
	for n := range tasks {
		fmt.Fprintf(&lines, "echo task >>0/%d/%d.txt; echo new >made-%[1]d-%[2]d\n", n/2, n/2*100+1+n%2)
	}
	u.write("night.txt", lines.String())
	var plain time.Duration
	for range tasks {
		plain += u.timeShell("git worktree add -q --detach ../plain")
		u.timeShell("git worktree remove --force ../plain")
	}
	u.timeShell("git worktree add -q --detach ../plain && sync")
	checkout := u.megabytesIn("plain")

	took := u.timeShell("apx batch run ../night.txt -j 2 --runtime script --check 'touch litter && test -s 0/0/0.txt'")
	u.await("the runner to tidy up", func() bool { return len(u.processes("__batch")) == 0 })
	kept := u.megabytesIn(".apx")
	applying := u.timeShell("apx batch apply night")
	if made := u.count("shop/made-*"); made != tasks {
		b.Fatalf("%d tasks were applied", made)
	}
	// Measuring the disk would slow the batch, so its peak is that of a second one.
	u.timeShell("git checkout -q . && git clean -qf && apx session prune --older-than 1ms --force")
	u.apx("batch", "run", "../night.txt", "--name", "again", "-j", "2", "--runtime", "script", "--check", "true", "--background")
	peak := 0.0
	for len(u.processes("__batch")) > 0 {
		peak = max(peak, u.megabytesIn(".apx"))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took.Seconds(), "s")
	b.ReportMetric(plain.Seconds(), "s-git")
	b.ReportMetric(took.Seconds()/plain.Seconds(), "ratio")
	b.ReportMetric(peak/checkout, "checkouts-peak")
	b.ReportMetric(kept/checkout, "checkouts-kept")
	b.ReportMetric(applying.Seconds(), "s-apply")
	b.ReportMetric(applying.Seconds()/plain.Seconds()*tasks, "adds-apply")
}

// BenchmarkWorktreeSteps times each step of one run's way into the user's files.
func BenchmarkWorktreeSteps(b *testing.B) {
	for _, files := range []int{200, 200_000} {
		b.Run(strconv.Itoa(files), func(b *testing.B) {
			u := newLargeShop(b, files)
			steps := [][2]string{
				{"git-add", "git worktree add -q --detach ../plain"},
				{"git-status", "git status"},
				{"run", "apx run --worktree --runtime script --check true 'echo run >>0/0/1.txt; echo new >made'"},
				{"diff", "apx session diff last"},
				{"apply", "apx session apply last"},
			}
			const rounds = 3
			times := map[string][]float64{}
			for round := range rounds {
				// A new edit makes a new snapshot.
				u.timeShell(fmt.Sprintf("echo %d >>0/0/2.txt", round))
				for _, step := range steps {
					u.timeShell("sync")
					times[step[0]] = append(times[step[0]], u.timeShell(step[1]).Seconds()*1000)
				}
				u.timeShell("git worktree remove --force ../plain && apx session rm last && rm made")
			}
			b.ReportMetric(0, "ns/op")
			for name, all := range times {
				b.ReportMetric(slices.Sorted(slices.Values(all))[rounds/2], "ms-"+name)
			}
		})
	}
}
