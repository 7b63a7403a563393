package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// BenchmarkPoolRun has server, worker and submitter on one machine. It takes turns with a local run in a worktree, which is what a pool's is.
func BenchmarkPoolRun(b *testing.B) {
	for _, flag := range []string{"--no-sandbox", "--sandbox"} {
		b.Run(flag[2:], func(b *testing.B) {
			if flag == "--sandbox" && !hasSandbox() {
				b.Skip("needs bubblewrap")
			}
			t := newTeam(b)
			t.addWorker(slices.DeleteFunc([]string{flag}, func(flag string) bool { return flag == "--sandbox" })...)
			t.shell("project", "for i in $(seq 100); do echo $i >file-$i; done; git add .; git -c user.name=T -c user.email=t@example.com commit -qm More; echo two >>a.txt")
			timeRun := func(flags ...string) time.Duration {
				began := time.Now()
				t.apx(slices.Concat([]string{"run", "-r", "script"}, flags, []string{"echo $APX_SESSION_ID >made.txt"})...)
				return time.Since(began)
			}
			timeRun("--pool", "team")
			var local, warm, cold []time.Duration
			for range 31 {
				local = append(local, timeRun("--worktree", flag))
				warm = append(warm, timeRun("--pool", "team"))
				t.await("the follower to have nothing open", func() bool { return t.count(".apx/pools/team/open/*") == 0 })
				t.killFollower()
				cold = append(cold, timeRun("--pool", "team"))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(middle(local), "ms-local")
			b.ReportMetric(middle(warm)-middle(local), "ms-added")
			b.ReportMetric(middle(cold)-middle(local), "ms-added-with-a-new-follower")
		})
	}
}

func middle(times []time.Duration) (milliseconds float64) {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

// BenchmarkPoolSnapshot moves 200 MB that cannot be compressed, as one file and as 2,000, and reads each process's peak while it lives.
func BenchmarkPoolSnapshot(b *testing.B) {
	for _, count := range []int{1, 2000} {
		b.Run(fmt.Sprint(count, "-files"), func(b *testing.B) {
			t := newTeam(b)
			w, _ := t.addWorker("--no-sandbox")
			t.shell("project", fmt.Sprintf("head -c 200000000 /dev/urandom | split -a 4 -b %d; git add .; git -c user.name=T -c user.email=t@example.com commit -qm Large", 200_000_000/count))
			peaks := map[string]float64{}
			ended := make(chan struct{})
			var watching sync.WaitGroup
			watching.Go(func() {
				for {
					for name, pids := range map[string][]int{
						"server": t.processes("\x00serve\x00"), "follower": t.processes("\x00follow\x00"), "worker": w.processes("\x00work\x00"),
						"git-packing": t.processes("pack-objects"), "git-on-the-worker": w.processes("git"),
					} {
						field := "VmHWM"
						if strings.HasPrefix(name, "git") { // which maps the files that it reads
							field = "RssAnon"
						}
						for _, pid := range pids {
							peaks[name] = max(peaks[name], megabytes(pid, field))
						}
					}
					select {
					case <-ended:
						return
					case <-time.After(200 * time.Millisecond):
					}
				}
			})
			began := time.Now()
			t.want(t.apx("run", "--pool", "team", "-r", "script", "cat x* | wc -c"), "200000000")
			b.ReportMetric(time.Since(began).Seconds(), "s")
			close(ended)
			watching.Wait()
			b.ReportMetric(0, "ns/op")
			for name, peak := range peaks {
				b.ReportMetric(peak, "MB-"+name)
			}
		})
	}
}

// BenchmarkPoolQueue sends a whole batch, and then has a worker do the first hundred tasks with the rest waiting behind them.
func BenchmarkPoolQueue(b *testing.B) {
	for _, count := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			const done = 100
			t := newTeam(b)
			var lines strings.Builder
			for i := range count {
				fmt.Fprintf(&lines, "echo %d >made.txt\n", i)
			}
			t.write("tasks.txt", lines.String())
			began := time.Now()
			t.apx("batch", "run", t.path("tasks.txt"), "--pool", "team", "-r", "script", "--background")
			b.ReportMetric(time.Since(began).Seconds()*1000/float64(count), "ms-to-send-a-task")

			began = time.Now()
			t.want(t.apx("pool", "status", "team"), fmt.Sprint(count))
			b.ReportMetric(time.Since(began).Seconds()*1000, "ms-status")

			t.addWorker("--no-sandbox", "-j", "2")
			began = time.Now()
			for ended := 0; ended < done; time.Sleep(50 * time.Millisecond) {
				changes, _ := filepath.Glob(t.path(".apx/worktrees/*.data/objects/pack/*.pack"))
				ended = len(changes)
			}
			b.ReportMetric(time.Since(began).Seconds()*1000/done, "ms-to-do-a-task")
			b.ReportMetric(megabytes(t.processes("\x00follow\x00")[0], "VmHWM"), "MB-follower")
			b.ReportMetric(megabytes(t.processes("__batch")[0], "VmHWM"), "MB-runner")
			b.ReportMetric(0, "ns/op")
		})
	}
}
