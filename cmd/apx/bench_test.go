package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/internal/probe"
)

// The figures in docs/performance.md come from these. Those on memory and CPU read /proc, so they need Linux.

// median reports the middle time of an operation, which a hiccup of the disk does not move.
func median(b *testing.B, operation func()) {
	var times []time.Duration
	for b.Loop() {
		began := time.Now()
		operation()
		times = append(times, time.Since(began))
	}
	reportMedian(b, times)
}

func reportMedian(b *testing.B, times []time.Duration) {
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(times[len(times)/2].Microseconds())/1000, "ms")
}

// BenchmarkBarePlugin is the floor: starting a plugin through go-plugin, one call, and stopping it.
func BenchmarkBarePlugin(b *testing.B) {
	median(b, func() {
		client, err := pluginclient.Start(b.Context(), filepath.Join(bin, "apx-runtime-echo"), pluginclient.Options{Logger: hclog.NewNullLogger(), Deadline: time.Minute})
		if err != nil {
			b.Fatal(err)
		}
		client.Close()
	})
}

func BenchmarkRun(b *testing.B) {
	u := newUser(b)
	u.apx("init")
	u.apx("agent", "add", "reviewer", "--prompt", "List findings.")
	run := func(b *testing.B) {
		median(b, func() { u.apx("run", "reviewer", "--runtime", "echo", "Review this.") })
	}
	b.Run("unpinned", run)
	u.apx("plugin", "pin", "echo")
	b.Run("pinned", run)
}

// BenchmarkSandbox times a turn that needs no new copy: one that only reads, and a follow-up in a worktree. "copy" is a whole run in the user's own files.
func BenchmarkSandbox(b *testing.B) {
	for _, count := range []int{1_000, 50_000} {
		u := newUser(b)
		u.enterRepository()
		u.apx("init")
		for n := range count {
			u.write(fmt.Sprintf("project/%d/%d.txt", n/25, n), fmt.Sprint(n))
		}
		u.shell("project", "git add .; git -c gc.auto=0 -c user.name=a -c user.email=a@b commit -qm start; git gc -q")
		run := []string{"run", "--runtime", "script", "echo @session s"}
		b.Run(fmt.Sprint(count, "-files/read-only"), func(b *testing.B) { timeSandbox(b, u, append(run, "--permission", "read-only")...) })
		b.Run(fmt.Sprint(count, "-files/copy"), func(b *testing.B) { timeSandbox(b, u, run...) })
		u.apx(append(run, "--worktree", "--sandbox")...)
		b.Run(fmt.Sprint(count, "-files/worktree"), func(b *testing.B) { timeSandbox(b, u, "session", "send", "last", "echo @session s") })
	}
}

// timeSandbox takes turns, so that a change in the machine's load falls on both alike.
func timeSandbox(b *testing.B, u *user, args ...string) {
	times := map[string][]time.Duration{}
	for b.Loop() {
		for _, flag := range slices.Repeat([]string{"--no-sandbox", "--sandbox"}, 21) { // One turn in a large repository says little.
			began := time.Now()
			u.apx(append(args, flag)...)
			times[flag] = append(times[flag], time.Since(began))
		}
	}
	middle := func(flag string) float64 {
		slices.Sort(times[flag])
		return times[flag][len(times[flag])/2].Seconds() * 1000
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(middle("--no-sandbox"), "ms-unconfined")
	b.ReportMetric(middle("--sandbox")-middle("--no-sandbox"), "ms-added")
}

// BenchmarkDetect has seven runtimes whose CLI takes half a second to print its version.
func BenchmarkDetect(b *testing.B) {
	u := newUser(b)
	u.write("cli", "#!/bin/sh\nsleep 0.5; echo 1.0.0\n")
	u.check(os.Chmod(u.path("cli"), 0o700))
	var settings strings.Builder
	for n := range 6 {
		fmt.Fprintf(&settings, "[runtime.r%d]\nplugin = 'script'\n", n)
	}
	u.write(".apx/runtimes.toml", settings.String()+"[runtime.script]\nbinary = '~/cli'\n")
	b.Run("first", func(b *testing.B) { median(b, func() { u.apx("env", "detect", "--refresh") }) })
	b.Run("next", func(b *testing.B) { median(b, func() { u.apx("env", "detect") }) })
}

// megabytes reads a field of a process's status, or gives 0 if it has ended.
func megabytes(pid int, field string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	match := regexp.MustCompile(field + `:\s+(\d+) kB`).FindSubmatch(status)
	if match == nil {
		return 0
	}
	kibibytes, _ := strconv.ParseFloat(string(match[1]), 64)
	return kibibytes * 1024 / 1e6
}

// cpuTime adds up how long a process's threads have run.
func cpuTime(pid int) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, path := range threads {
		var nanoseconds time.Duration
		text, _ := os.ReadFile(path)
		_, _ = fmt.Sscan(string(text), &nanoseconds)
		total += nanoseconds
	}
	return total
}

// supervisorAndPlugin needs a script that has written $PPID to the file "pid".
func (u *user) supervisorAndPlugin() (supervisor, plugin int) {
	if !probe.Executable("/proc/self/exe") {
		u.Skip("needs /proc")
	}
	supervisor = u.pid()
	return supervisor, childrenOf(supervisor, "apx-runtime-script")[0]
}

func BenchmarkOutput(b *testing.B) {
	for _, size := range []int{200, 2000} {
		b.Run(fmt.Sprintf("%d MB", size), func(b *testing.B) {
			peaks := map[string]float64{}
			median(b, func() {
				u := newUser(b)
				// One line in ten is a tool call, which goes through the plugin to the log of events.
				cmd, _, _ := u.start("run", "--runtime", "script", fmt.Sprintf(`echo $PPID >pid; `+
					`yes "$(printf '@skip %%0200d\n' 1 2 3 4 5 6 7 8 9; printf '@tool shell %%0194d' 0)" | head -c %d000000; echo; echo done`, size))
				supervisor, plugin := u.supervisorAndPlugin()
				for ; megabytes(cmd.Process.Pid, "VmHWM") > 0; time.Sleep(2 * time.Millisecond) {
					for name, pid := range map[string]int{"command": cmd.Process.Pid, "supervisor": supervisor, "plugin": plugin} {
						peaks[name] = max(peaks[name], megabytes(pid, "VmHWM"))
					}
				}
				u.check(cmd.Wait())
				u.check(os.RemoveAll(u.path(".apx")))
			})
			for name, peak := range peaks {
				b.ReportMetric(peak, name+"-MB")
			}
		})
	}
}

func reportIdle(b *testing.B, pids ...int) {
	const window = 5 * time.Second
	var private float64
	var used time.Duration
	for b.Loop() {
		time.Sleep(3 * time.Second) // until its start is over
		private = 0
		used = 0
		for _, pid := range pids {
			used -= cpuTime(pid)
		}
		time.Sleep(window)
		for _, pid := range pids {
			private += megabytes(pid, "RssAnon")
			used += cpuTime(pid)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(private, "private-MB")
	b.ReportMetric(100*used.Seconds()/window.Seconds(), "CPU-%")
}

func BenchmarkWaitingRun(b *testing.B) {
	u := newUser(b)
	u.apx("run", "--runtime", "script", "--background", "echo $PPID >pid; sleep 300")
	defer u.apx("session", "cancel", "last")
	supervisor, plugin := u.supervisorAndPlugin()
	reportIdle(b, supervisor, plugin)
}

func BenchmarkIdleDaemon(b *testing.B) {
	s := &station{user: newUser(b), config: object{"port": 0}}
	s.configure(nil)
	defer s.apx("daemon", "stop")
	reportIdle(b, s.startDaemon().PID)
}

// BenchmarkEvent times a line from the CLI's printing it to its showing on a terminal.
func BenchmarkEvent(b *testing.B) {
	u := newUser(b)
	u.check(syscall.Mkfifo(u.path("lines"), 0o600))
	lines, err := os.OpenFile(u.path("lines"), os.O_RDWR, 0)
	u.check(err)
	cmd := u.command("run", "--runtime", "script", "cat lines")
	terminal, err := pty.Start(cmd)
	u.check(err)
	defer terminal.Close()
	screen := bufio.NewScanner(terminal)
	var times []time.Duration
	for n := 0; b.Loop(); n++ {
		time.Sleep(time.Duration(30+n*7%23) * time.Millisecond) // out of step with any polling
		began := time.Now()
		fmt.Fprintf(lines, "@tool step %d.\n", n)
		for screen.Scan() && !strings.Contains(screen.Text(), fmt.Sprintf("step %d.", n)) { //nolint:revive // scanning is the work
		}
		times = append(times, time.Since(began))
	}
	u.check(errors.Join(lines.Close(), cmd.Wait()))
	reportMedian(b, times)
	b.ReportMetric(float64(slices.Max(times).Microseconds())/1000, "worst-ms")
}
