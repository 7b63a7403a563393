//go:build released

package released

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// A daemon starts each supervisor from its own path. So after an upgrade, and until it is restarted, the old daemon
// writes the order that today's supervisor reads, and reads its reports. These tests make each field of both matter.

const (
	runRoute  = "/api/projects/1/runtime"
	chatRoute = "/api/projects/1/super-agent/chat"
)

// upgradeUnderDaemon leaves the old daemon running with today's apx in its place.
func upgradeUnderDaemon(u *user) *station {
	u.Helper()
	if runtime.GOOS != "linux" {
		u.Skip("needs /proc to tell which binary a process runs")
	}
	s := newStation(u)
	s.startDaemon()
	s.upgrade()
	s.wantBinary(s.pid, s.old)
	return s
}

func (u *user) wantBinary(pid int, from build) {
	u.Helper()
	running, err := os.Stat(fmt.Sprintf("/proc/%d/exe", pid))
	u.check(err)
	built, err := os.Stat(filepath.Join(from.bin, "apx"))
	u.check(err)
	if !os.SameFile(running, built) {
		u.Fatalf("the process %d is not the apx of %s", pid, from.name)
	}
}

// wantRecord checks that a reply has the whole record, as the release reads it from disk.
func (s *station) wantRecord(reply object) {
	s.Helper()
	stdout, _ := s.run(0, filepath.Join(s.old.bin, "apx"), "session", "get", s.text(reply, "apc_session"), "--json")
	record := s.decode(stdout)
	if reply["status"] == "launched" {
		record["status"] = "launched"
	}
	s.wantKeys(reply, record)
}

// callTool has the super-agent call a tool, and returns what the model was told.
func (s *station) callTool(name string, arguments object) string {
	s.Helper()
	s.post(http.StatusOK, chatRoute, object{"prompt": s.toolCall(name, arguments)})
	return strings.Join(s.lastModelRequest().ToolResults, "\n")
}

func TestTheOldDaemonStartsTodaysSupervisor(t *testing.T) {
	forEachRelease(t, func(u *user) {
		s := upgradeUnderDaemon(u)
		s.write(".apx/agents/vaulted.md", "---\nskills: absent\n---\nYou come from the vault.")
		s.write("shop/.apc/project.json", `{"name": "Corner Shop", "apx_id": "corner", "agents": {"imported": ["vaulted"]}}`)

		launched := s.post(http.StatusAccepted, "/api/projects/1/agents/vaulted/runtime", object{
			"runtime": "script", "permission": "full", "background": true,
			"prompt": held + `echo "level $SCRIPT_PERMISSION, depth $APX_RUN_DEPTH"; cat "$SCRIPT_SYSTEM"`,
		})
		_, supervisor := s.awaitHeld()
		s.wantBinary(supervisor, today)
		s.wantKeys(launched, object{"status": "launched", "agent": "vaulted", "cwd": s.path("shop"), "permission": "full"})
		s.wantRecord(launched)
		s.wantText(s.text(launched, "path"), s.path(".apx/projects/corner/agents/vaulted"))
		s.wantText(fmt.Sprint(launched["warnings"]), `the skill "absent"`)

		s.letGo()
		s.wantText(s.apx("session", "wait", s.text(launched, "id")), "level full, depth 1", "Corner Shop", "You come from the vault.")
	})
}

func TestTheOldDaemonGetsOutcomes(t *testing.T) {
	forEachRelease(t, func(u *user) {
		s := upgradeUnderDaemon(u)
		completed := s.post(http.StatusOK, runRoute, object{"runtime": "script", "permission": "read-only", "prompt": "echo @session n1; echo APC_RESULT: done"})
		s.wantKeys(completed, object{"status": "completed", "result": "done", "exit_code": 0})
		s.wantRecord(completed)

		followUp := s.post(http.StatusOK, "/api/runtime-sessions/n1/continue", object{"background": false, "prompt": `echo "$SCRIPT_SESSION $SCRIPT_PERMISSION"`})
		s.wantKeys(followUp, object{"parent": completed["id"], "relation": "follow_up", "output": "n1 read-only"})

		failed := s.post(http.StatusOK, runRoute, object{"runtime": "script", "prompt": "echo boom >&2; exit 3"})
		s.wantKeys(failed, object{"status": "failed", "exit_code": 3, "stderr": "boom\n"})

		timedOut := s.post(http.StatusOK, runRoute, object{"runtime": "script", "prompt": held, "timeoutMs": 1500})
		s.wantKeys(timedOut, object{"status": "timed_out"})
		s.wantText(s.text(timedOut, "error"), "1.5s")

		fallback := s.post(http.StatusOK, runRoute, object{"runtime": "limited,mirror", "prompt": "The task."})
		s.wantKeys(fallback, object{"status": "completed", "runtime": "mirror", "relation": "fallback"})
		s.wantText(fmt.Sprint(fallback["warnings"]), "limited failed (rate_limit)")

		inWorktree := s.post(http.StatusOK, runRoute, object{"runtime": "script", "worktree": true, "prompt": "echo new >new.txt"})
		s.wantFile("new.txt", "")
		_, diff := s.request("GET /api/runtime-sessions/"+s.text(inWorktree, "id")+"/diff", nil)
		s.wantText(diff, "+new")
	})
}

func TestTheOldDaemonGetsAnOutcomeThatCouldNotBeSaved(t *testing.T) {
	forEachRelease(t, func(u *user) {
		s := upgradeUnderDaemon(u)
		// With a file in the place of the records' folder, the outcome can come only in the supervisor's last report.
		script := `cd "$HOME"/.apx/projects/*/agents/_none
			until grep -qs "$APX_SESSION_ID" sessions/*.md; do sleep 0.02; done
			until rm -r sessions && touch sessions && [ -f sessions ]; do sleep 0.02; done
			echo Unsaved; echo @fail auth log in`
		reply := s.post(http.StatusOK, runRoute, object{"runtime": "script", "prompt": script})
		s.wantKeys(reply, object{"status": "failed", "error_kind": "auth", "output": "Unsaved"})
		if reply["hint"] == "" {
			s.Errorf("the hint is lost: %v", reply)
		}
		s.wantText(fmt.Sprint(reply["warnings"]), "could not be saved")
	})
}

func TestTheOldDaemonGetsRefusals(t *testing.T) {
	forEachRelease(t, func(u *user) {
		s := upgradeUnderDaemon(u)
		for message, body := range map[string]object{
			"this prompt is refused": {"runtime": "script", "prompt": "refuse"},
			"cannot enforce":         {"runtime": "echo", "prompt": "Hello", "permission": "full"},
			`no runtime "scrpit"`:    {"runtime": "scrpit", "prompt": "Hello"},
		} {
			s.wantText(s.text(s.post(http.StatusBadRequest, runRoute, body), "error"), message)
		}
		s.wantText(s.callTool("call_runtime", object{"runtime": "script", "prompt": "refuse"}), "this prompt is refused")
		s.wantText(s.apx("session", "list", "--all", "--json"), "[]")

		s.post(http.StatusOK, runRoute, object{"runtime": "script", "prompt": "echo @session n1"})
		busy := s.post(http.StatusAccepted, "/api/runtime-sessions/n1/continue", object{"prompt": held})
		cli, _ := s.awaitHeld()
		s.post(http.StatusConflict, "/api/runtime-sessions/n1/continue", object{"prompt": "true"})

		s.wantKeys(s.post(http.StatusOK, "/api/runtime-sessions/"+s.text(busy, "id")+"/cancel", nil), object{"status": "cancelled"})
		if alive(cli) {
			s.Error("the CLI is still running")
		}
	})
}

func TestTheOldDaemonLearnsThatACLIIsNotInstalled(t *testing.T) {
	forEachRelease(t, func(u *user) {
		s := upgradeUnderDaemon(u)
		// Even in the background the answer is the failure, not "launched".
		for _, background := range []bool{false, true} {
			reply := s.post(http.StatusOK, runRoute, object{"runtime": "gone", "prompt": "Hello", "background": background})
			s.wantKeys(reply, object{"status": "failed", "error_kind": "not_installed"})
			s.wantText(s.text(reply, "error")+s.text(reply, "hint"), "/opt/gone")
		}
		s.wantKeys(s.decode(s.callTool("call_runtime", object{"runtime": "gone", "prompt": "Hello"})), object{"status": "failed", "error_kind": "not_installed"})
	})
}

func TestTheOldDaemonsPermissionCapHolds(t *testing.T) {
	forEachRelease(t, func(u *user) {
		s := upgradeUnderDaemon(u)
		const showLevel = `echo @session n1; echo "level $SCRIPT_PERMISSION"`
		capped := object{"status": "completed", "permission": "read-only", "output": "level read-only"}

		// With no cap the level is wider, so only the cap can explain the runs below.
		s.wantKeys(s.post(http.StatusOK, runRoute, object{"runtime": "script", "prompt": showLevel}), object{"output": "level edit"})
		s.wantKeys(s.decode(s.callTool("send_to_session", object{"session": "n1", "prompt": showLevel})), capped)
		for _, task := range []object{
			{"runtime": "script", "prompt": showLevel},
			{"runtime": "script", "prompt": showLevel, "permission": "full"},
			{"runtime": "gone,script", "prompt": showLevel},
		} {
			s.wantKeys(s.decode(s.callTool("call_runtime", task)), capped)
		}

		s.write("shop/src/cart.js", "")
		inFolder := s.callTool("call_runtime", object{"runtime": "script", "prompt": "pwd", "cwd": "src"})
		s.wantKeys(s.decode(inFolder), object{"output": s.path("shop/src")})
	})
}

// In a chat the daemon chooses the run's id, and writes the callback under that id before the run starts.
func TestTheOldDaemonDeliversFromTodaysSupervisor(t *testing.T) {
	forEachRelease(t, func(u *user) {
		s := upgradeUnderDaemon(u)
		task := object{"runtime": "script", "prompt": held + `echo "<<say The level was $SCRIPT_PERMISSION.>>"`}
		s.bot.Write(owner, s.toolCall("call_runtime", task)+"<<say On it.>>")
		s.message("On it.")
		_, supervisor := s.awaitHeld()
		s.wantBinary(supervisor, today)
		id := s.text(s.json(0, "session", "get", "last"), "id")
		if s.read(".apx/pending-callbacks/"+id+".json") == "" {
			s.Fatalf("the run's id, %s, is not the one that the daemon chose", id)
		}
		s.letGo()
		s.wantText(s.message("The level was").Text, "read-only", id)
		s.await("the callback to go", func() bool { return s.pendingCallbacks() == 0 })
	})
}
