package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/apx-runtimes/apx/host/internal/home"
)

func saveRun(t *testing.T, h home.Home, number int, started time.Time) Record {
	r := Record{Format: Format, ID: fmt.Sprintf("%012x", number), Runtime: "tool", Status: Completed, Started: started}
	r.Path = PathFor(h, "project", r)
	if err := r.Save(); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestASearchStopsWhenItsCallerHasLeft(t *testing.T) {
	store := Store{Home: home.Home(t.TempDir())}
	saveRun(t, store.Home, 1, Now())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var last error
	for _, last = range store.All(ctx, Query{Runtime: "none that ran"}) { //nolint:revive // only the last matters
	}
	if !errors.Is(last, context.Canceled) {
		t.Errorf("the search ended with %v", last)
	}
}

func TestARecordSavedAfterTheClockSteppedBackKeepsItsPlace(t *testing.T) {
	r := saveRun(t, home.Home(t.TempDir()), 1, Now().Add(time.Hour))
	info, err := os.Stat(r.Path)
	if err != nil || info.ModTime().Before(r.Started) {
		t.Errorf("its file is older than its start: %v", err)
	}
}
