package batch

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/apx-runtimes/apx/host/internal/home"
)

func TestAPauseOfAnHourStopsTheBatchWithItsReason(t *testing.T) {
	r := &runner{folder: Folder(t.TempDir())}
	r.Home = home.Home(t.TempDir())
	if r.awaitMachine(t.Context(), errors.New("the disk is full"), time.Now().Add(-machinePatience)) == nil {
		t.Fatal("the task goes on")
	}
	if r.awaitSurroundings(t.Context()) == nil {
		t.Error("the next task starts")
	}
	// A full disk has no room for this file.
	if err := os.Remove(r.folder.path(stopFile)); err != nil {
		t.Fatal(err)
	}
	if reason := r.folder.Stop(); !strings.HasSuffix(reason, "an hour: the disk is full") {
		t.Errorf("the reason is %q", reason)
	}
}
