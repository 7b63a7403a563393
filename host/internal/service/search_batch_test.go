package service

import (
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/session"
)

func TestASearchFindsABatchAndItsTask(t *testing.T) {
	s := New(home.Home(t.TempDir()), request.Caller{}, hclog.Off, func(warning string) { t.Error(warning) })
	for id, r := range map[string]session.Record{
		"00000000000a": {Batch: "chores", Title: "dishes"}, "00000000000b": {Batch: "chores"}, "00000000000c": {Title: "dishes"},
	} {
		r.Format, r.ID, r.Agent, r.Runtime, r.Status, r.Started = 1, id, "cody", "one", session.Completed, firstDay
		r.Path = session.PathFor(s.Home, "shop", r)
		if err := r.Save(); err != nil {
			t.Fatal(err)
		}
	}
	for text, want := range map[string]int{"Chores": 2, "chores/dishes": 1, "/dishes": 1, "chores/floor": 0} {
		if found, err := s.List(t.Context(), Filter{AllProjects: true, Grep: text}, 0); err != nil || len(found) != want {
			t.Errorf("%q finds %d, want %d: %v", text, len(found), want, err)
		}
	}
}
