//go:build released

package released

import (
	"net/http"
	"testing"
)

// A daemon starts each supervisor from its own path, so after an upgrade the old daemon gives its order to today's apx.
func TestTheOldDaemonIsRefusedUntilItIsRestarted(t *testing.T) {
	forEachRelease(t, func(u *user) {
		s := newStation(u)
		s.startDaemon()
		s.upgrade()
		task := object{"runtime": "script", "prompt": "echo APC_RESULT: done"}
		_, reply := s.request("POST /api/projects/1/runtime", task)
		s.wantText(reply, "another version of apx", "apx daemon restart")
		s.wantText(s.apx("session", "list", "--all", "--json"), "[]")

		s.apx("daemon", "restart")
		s.startDaemon()
		s.wantKeys(s.post(http.StatusOK, "/api/projects/1/runtime", task), object{"status": "completed", "result": "done"})
	})
}
