//go:build released

package released

import (
	"strings"
	"syscall"
	"testing"
)

// startInBackground returns the id of a new run.
func (u *user) startInBackground(runtimes, script string, flags ...string) string {
	u.Helper()
	args := append([]string{"run", "--runtime", runtimes, "--background", script}, flags...)
	return strings.TrimSpace(u.apx(args...))
}

func (u *user) kill(pid int) {
	u.Helper()
	u.check(syscall.Kill(pid, syscall.SIGKILL))
	u.await("the killed process to go", func() bool { return !alive(pid) })
}

func TestARunInFlightIsAwaited(t *testing.T) {
	forEachRelease(t, func(u *user) {
		id := u.startInBackground("script", "echo @session n1; "+held+"echo APC_RESULT: outlived")
		cli, _ := u.awaitHeld()
		u.await("its first event", func() bool { return strings.Contains(u.apx("session", "logs", id, "--json"), "n1") })
		u.upgrade()

		// Today's apx must see the old supervisor's locks, or it takes the run for dead and stops it.
		u.wantKeys(u.json(0, "session", "get", id), object{"status": "running"})
		u.exits(2, "session", "send", id, "echo too early")
		if !alive(cli) {
			u.Fatal("reading the run has ended it")
		}

		// The run goes on only once the wait has printed an event, so the wait began before the end.
		events, _ := u.run(0, "sh", "-c", `apx session wait "$0" --events | { read -r first; rm "$HOME/hold"; tail -n 1; }`, id)
		u.wantKeys(u.decode(events), object{"type": "end", "session": object{"id": id, "status": "completed", "exit_code": 0, "result": "outlived"}})
	})
}

func TestARunInFlightFallsBack(t *testing.T) {
	forEachRelease(t, func(u *user) {
		id := u.startInBackground("script,mirror", held+"echo @fail rate_limit quota spent")
		u.awaitHeld()
		u.upgrade()
		u.letGo()
		u.wantKeys(u.json(0, "session", "wait", id), object{"status": "completed", "runtime": "mirror", "parent": id})
	})
}

func TestARunInFlightIsCancelled(t *testing.T) {
	forEachRelease(t, func(u *user) {
		id := u.startInBackground("script", held)
		cli, _ := u.awaitHeld()
		u.upgrade()
		u.apx("session", "cancel", id)
		if alive(cli) {
			u.Error("the CLI is still running")
		}
		u.wantKeys(u.json(130, "session", "wait", id), object{"status": "cancelled"})
	})
}

func TestARunInFlightIsClosedFromInside(t *testing.T) {
	forEachRelease(t, func(u *user) {
		id := u.startInBackground("script", held+"apx session close --result 'closed by the new apx'")
		u.awaitHeld()
		u.upgrade()
		u.letGo()
		u.wantKeys(u.json(0, "session", "wait", id), object{"status": "completed", "result": "closed by the new apx"})
	})
}

func TestARunInFlightKeepsItsWorktree(t *testing.T) {
	forEachRelease(t, func(u *user) {
		id := u.startInBackground("script", "echo six >>cart.txt; "+held, "--worktree")
		u.awaitHeld()
		u.upgrade()
		u.exits(2, "session", "apply", id)
		u.apx("session", "prune", "--older-than", "1ms", "--force")
		u.letGo()
		u.apx("session", "wait", id)
		u.apx("session", "apply", id)
		u.wantText(u.read("shop/cart.txt"), "six")
	})
}

func TestARunWhoseSupervisorWasKilledIsInterrupted(t *testing.T) {
	forEachRelease(t, func(u *user) {
		id := u.startInBackground("script", "echo @session n1; echo Half done; "+held)
		cli, supervisor := u.awaitHeld()
		u.kill(supervisor)
		u.upgrade()
		u.wantKeys(u.json(1, "session", "wait", id), object{"status": "interrupted", "session_id": "n1", "output": "Half done"})
		if alive(cli) {
			u.Error("the CLI is still running")
		}
		u.wantKeys(u.json(0, "session", "send", id, `echo "$SCRIPT_SESSION"`), object{"output": "n1"})
	})
}

func TestARunThatFinishedWithoutItsSupervisorIsCompleted(t *testing.T) {
	forEachRelease(t, func(u *user) {
		id := u.startInBackground("script", held+"echo APC_RESULT: alone; echo @totals 100 20 0.5; echo @end")
		cli, supervisor := u.awaitHeld()
		u.kill(supervisor)
		u.letGo()
		u.await("the CLI to end", func() bool { return !alive(cli) })
		u.upgrade()
		u.wantKeys(u.json(0, "session", "wait", id), object{"status": "completed", "result": "alone", "input_tokens": 100})
	})
}
