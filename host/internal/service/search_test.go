package service

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/index"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// history is a home whose records change at random, and what they should be.
type history struct {
	*testing.T
	random  *rand.Rand
	service Service
	records []session.Record
}

var (
	firstDay = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	phrases  = []string{"Fix the parser", "ΟΔΟΣ", `say "hi" OR not`, "naïve\nlines", "ok", ""}
)

func pick[T any](h *history, values ...T) T { return values[h.random.IntN(len(values))] }

func (h *history) check(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

// someTime often gives the same second twice.
func (h *history) someTime() time.Time {
	return firstDay.Add(time.Duration(h.random.IntN(12))*9*time.Hour + time.Duration(h.random.IntN(4))*400*time.Millisecond)
}

// fill sets all that may differ between two versions of a record.
func (h *history) fill(r *session.Record) {
	r.Status = pick(h, session.Completed, session.Failed)
	r.Prompt = pick(h, phrases...)
	r.SetOutput(pick(h, phrases...))
	r.Title, r.Error = pick(h, "", "", "The parsing"), pick(h, "", "", "not ok")
	r.Relation = pick(h, "", session.FollowUp, session.Retry, session.Fallback)
	r.Model = pick(h, "", "large")
	r.Files = pick(h, nil, []string{"src/parser.go"}, []string{"parser.go/src", "a.txt"})
	r.Labels = pick(h, nil, map[string]string{"ticket": "7"}, map[string]string{"ticket": "8", "night": "yes"})
	r.CostUSD = pick(h, nil, new(0.25), new(3.0))
	r.InputTokens = pick(h, nil, new(int64(100)))
}

// write is either apx's own, or one of which the index gets no note.
func (h *history) write(r session.Record) {
	if pick(h, true, false) {
		h.check(r.Save())
		return
	}
	place := r.Path
	r.Path = h.service.Home.Path("elsewhere", "1", "2", "3", "4", "record.md")
	h.check(r.Save())
	h.check(os.MkdirAll(filepath.Dir(place), 0o700))
	h.check(os.Rename(r.Path, place))
}

func (h *history) add() {
	r := session.Record{Format: 1, ID: fmt.Sprintf("%012x", h.random.Uint64()>>16), Agent: pick(h, "cody", "rex"), Runtime: pick(h, "one", "two"), Started: h.someTime()}
	r.Path = session.PathFor(h.service.Home, pick(h, "shop", "blog"), r)
	h.fill(&r)
	h.write(r)
	h.records = append(h.records, r)
}

func (h *history) replace() {
	r := &h.records[h.random.IntN(len(h.records))]
	h.fill(r)
	h.write(*r)
}

func (h *history) remove() {
	place := h.random.IntN(len(h.records))
	if pick(h, true, false) {
		h.check(h.records[place].Remove())
	} else {
		h.check(os.Remove(h.records[place].Path))
	}
	h.records = slices.Delete(h.records, place, place+1)
}

func (h *history) removeAndErase() {
	h.remove()
	index.EraseDeleted(h.Context(), h.service.Store())
}

func (h *history) harmIndex() {
	path := h.service.Home.Path("cache", "index", "records-4.db")
	data, _ := os.ReadFile(path)
	if len(data) == 0 {
		return
	}
	place := h.random.IntN(len(data))
	switch h.random.IntN(4) {
	case 0:
		h.check(os.RemoveAll(filepath.Dir(path)))
		return
	case 1:
		data = data[:place]
	case 2:
		data[place] ^= 0xFF
	case 3:
		clear(data[place:min(place+8192, len(data))])
	}
	h.check(os.WriteFile(path, data, 0o600))
}

func (h *history) someFilter() Filter {
	return Filter{
		Project:     apc.Project{ID: "shop"},
		AllProjects: pick(h, true, false),
		Status:      pick(h, "", "", "failed"),
		Since:       pick(h, time.Time{}, time.Time{}, h.someTime()),
		Until:       pick(h, time.Time{}, h.someTime().Add(108*time.Hour), firstDay.Add(100*time.Hour)),
		Grep:        pick(h, "", "", "", "", "", "THE PARS", "οδος", `"hi" OR`, "NAÏVE\nl", "ok", "absent", fmt.Sprintf("%.6s", pick(h, h.records...).ID)),
		File:        pick(h, "", "", "", "", "parser.go", "src/parser.go", "/src", "/"),
		Labels:      pick(h, nil, nil, []string{"ticket"}, []string{"ticket=8", "night"}),
	}
}

func (h *history) compare(f Filter) {
	q, err := h.service.query(h.Context(), f)
	h.check(err)
	slices.SortFunc(h.records, session.NewestFirst)
	var want, got []string
	wantUsage := session.Ledger{}
	for _, r := range h.records {
		if q.Selects(r) && (f.AllProjects || r.ProjectID() == f.Project.ID) {
			want = append(want, r.ID)
			wantUsage.Add(r)
		}
	}
	listed, err := h.service.List(h.Context(), f, 0)
	h.check(err)
	for _, r := range listed {
		got = append(got, r.ID)
	}
	if !slices.Equal(got, want) {
		h.Fatalf("%+v lists\n%v, want\n%v", f, got, want)
	}
	gotUsage, err := h.service.Usage(h.Context(), f, true)
	h.check(err)
	if !reflect.DeepEqual(gotUsage, wantUsage) {
		h.Fatalf("%+v adds up to\n%v, want\n%v", f, gotUsage, wantUsage)
	}
	gotUsage, err = h.service.Usage(h.Context(), f, false)
	h.check(err)
	for _, grouping := range []string{"runtime", "agent", "day", "model", "project"} {
		if got, want := gotUsage.By(grouping), wantUsage.By(grouping); !reflect.DeepEqual(got, want) {
			h.Fatalf("%+v by %s adds up to\n%v, want\n%v", f, grouping, got, want)
		}
	}
}

func TestAnswersAreTheRecordsWhateverBefallsTheIndex(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := &history{T: t, random: rand.New(rand.NewPCG(seed, 0))}
			h.service = New(home.Home(t.TempDir()), request.Caller{}, hclog.Off, func(warning string) { t.Error(warning) })
			for range 60 {
				h.add()
			}
			indexed := 0
			for range 80 {
				for range h.random.IntN(3) {
					pick(h, h.add, h.add, h.replace, h.replace, h.remove, h.removeAndErase, h.harmIndex)()
				}
				h.compare(pick(h, h.someFilter(), h.someFilter(), h.someFilter(), Filter{AllProjects: true}))
				if index.Exists(h.service.Home) {
					indexed++
				}
			}
			if indexed < 60 {
				t.Errorf("there was an index in only %d rounds", indexed)
			}
		})
	}
}
