package pool

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/session"
)

// Status is how a whole pool stands.
type Status struct {
	Name    string   `json:"name"`
	Workers []Worker `json:"workers"`
	Queue   []Line   `json:"queue"`
	// Runs has those at work, and then the latest that have ended.
	Runs []Run `json:"runs"`
}

// Line is the queued tasks that wait for the same thing.
type Line struct {
	Runtime string `json:"runtime"`
	Tasks   int    `json:"tasks"`
	Reason  string `json:"reason"`
	// Blocked tells that no worker would take them even with room.
	Blocked bool      `json:"blocked"`
	Oldest  time.Time `json:"oldest"`
}

// Run is a task as everyone in the pool sees it.
type Run struct {
	ID          string          `json:"id"`
	User        string          `json:"user"`
	Subject     string          `json:"subject"`
	Runtime     string          `json:"runtime"`
	Worker      string          `json:"worker"`
	Status      session.Status  `json:"status"`
	Outcome     session.Outcome `json:"outcome"`
	CheckPassed *bool           `json:"check_passed"`
	CostUSD     *float64        `json:"cost_usd"`
	Submitted   time.Time       `json:"submitted"`
	Ended       *time.Time      `json:"ended"`
}

// NewStatus takes states in any order, and one that is there twice. It keeps so many of the runs that have ended.
func (p Pool) NewStatus(workers []Worker, states []State, recent int) Status {
	status := Status{Name: p.Name, Workers: append([]Worker{}, workers...), Queue: []Line{}, Runs: []Run{}}
	slices.SortFunc(states, func(a, b State) int { return cmp.Or(b.Ended.Compare(a.Ended), a.Submitted.Compare(b.Submitted)) })
	var ended []Run
	seen := map[string]bool{}
	for _, s := range states {
		switch {
		case seen[s.ID]:
		case s.Phase == Queued:
			status.addQueued(p, s)
		case s.Phase == Running:
			status.Runs = append(status.Runs, runOf(s))
		case len(ended) < recent:
			ended = append(ended, runOf(s))
		}
		seen[s.ID] = true
	}
	status.Runs = append(status.Runs, ended...)
	return status
}

func (status *Status) addQueued(p Pool, s State) {
	reason, blocked := p.WaitingReason(s, status.Workers)
	i := slices.IndexFunc(status.Queue, func(line Line) bool { return line.Reason == reason && line.Runtime == strings.Join(s.Runtimes, ",") })
	if i < 0 {
		i = len(status.Queue)
		status.Queue = append(status.Queue, Line{Runtime: strings.Join(s.Runtimes, ","), Reason: reason, Blocked: blocked, Oldest: s.Submitted})
	}
	status.Queue[i].Tasks++
}

func runOf(s State) Run {
	r := Run{
		ID: s.ID, User: s.User, Subject: s.Subject, Runtime: strings.Join(s.Runtimes, ","), Worker: s.Worker,
		Status: cmp.Or(s.Status, session.Running), CheckPassed: s.CheckPassed, CostUSD: s.CostUSD, Submitted: s.Submitted,
	}
	if r.Outcome = s.Outcome; !slices.Contains(session.Outcomes, r.Outcome) { // No worker has said.
		r.Outcome = session.Record{Status: r.Status, Verdict: session.Verdict{CheckPassed: r.CheckPassed}}.OwnOutcome()
	}
	if s.Phase == Done {
		r.Ended = &s.Ended
	}
	return r
}
