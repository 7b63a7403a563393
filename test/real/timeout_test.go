//go:build real

package real

import (
	"slices"
	"testing"

	"github.com/apx-runtimes/apx/internal/modelserver"
)

func TestHangingModelTimesOutAndLeavesNoProcess(t *testing.T) {
	eachCLI(t, func(t *testing.T, w *world, c cli) {
		w.write("linger.sh", "setsid sleep 600 </dev/null >/dev/null 2>&1 &\ntouch lingering\n")
		hanging := func(r modelserver.Request) bool { return len(r.ToolResults) > 0 }
		script := "<<shell sh linger.sh>><<hang>>"
		level := "full"
		if c.noTools {
			script = "<<hang>>"
			level = "edit"
			hanging = func(modelserver.Request) bool { return true }
		}
		// On a busy machine the time can run out before the model hangs, which would prove less.
		for _, timeout := range []string{"12", "40", "120"} {
			r := w.run(c, script, "--permission", level, "--timeout", timeout)
			if r.exit != 124 || r.Status != "timed_out" {
				t.Fatalf("exit %d, status %s: %s", r.exit, r.Status, r.Error)
			}
			if !eventually(func() bool { return len(w.processes()) == 0 }) {
				t.Fatalf("still running: %q", w.processes())
			}
			if slices.ContainsFunc(w.model.Requests(), hanging) {
				break
			}
		}
		if !slices.ContainsFunc(w.model.Requests(), hanging) {
			t.Error("the model never hung")
		}
		if !c.noTools && !w.exists("lingering") {
			t.Errorf("the shell tool never started its child: %q", w.lastRequest().ToolResults)
		}
	})
}
