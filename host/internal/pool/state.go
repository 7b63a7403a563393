package pool

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// Phase is how far a task has come.
type Phase string

// The phases. Nothing follows Done.
const (
	Queued  Phase = "queued"
	Running Phase = "running"
	Done    Phase = "done"
)

// State is how a task stands. It changes only against the revision that was read, so it alone says whose the task is and which result counts.
type State struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	// Submitter is the address to tell of each change, and User who that is.
	Submitter string         `json:"submitter"`
	User      string         `json:"user"`
	Subject   string         `json:"subject"`
	Submitted time.Time      `json:"submitted"`
	Runtimes  []string       `json:"runtimes"`
	Model     string         `json:"model,omitempty"`
	Needs     sdk.Permission `json:"needs"`
	// Prefers is the worker that has the session which the task goes on from.
	Prefers string `json:"prefers,omitempty"`

	Phase Phase `json:"phase"`
	// Take is one worker's try at the task, named by the id of its run there. It is empty unless one is under way, or has given the result.
	Take   string `json:"take,omitempty"`
	Worker string `json:"worker,omitempty"`
	// Lost has the workers that were lost with it, and HandedBack those that gave it up. Notes tell the user of both.
	Lost       []string `json:"lost,omitempty"`
	HandedBack []string `json:"handed_back,omitempty"`
	Notes      []string `json:"notes,omitempty"`

	// Spent is what those takes have used of its limits, as far as they could say.
	Spent run.Spent `json:"spent,omitzero"`
	// Cancel and Answers are the submitter's word to the worker.
	Cancel  bool              `json:"cancel,omitempty"`
	Answers map[string]Answer `json:"answers,omitempty"`

	// Error is why it has ended with no result. CostUSD covers the takes that were handed back too.
	Status      session.Status  `json:"status,omitempty"`
	CheckPassed *bool           `json:"check_passed,omitempty"`
	Outcome     session.Outcome `json:"outcome,omitempty"`
	Error       string          `json:"error,omitempty"`
	CostUSD     *float64        `json:"cost_usd,omitempty"`
	Ended       time.Time       `json:"ended,omitzero"`
}

// Answer is a person's answer to a question of the task's.
type Answer struct {
	Answer session.Answer `json:"answer"`
	By     string         `json:"by"`
}

// Requeue ends the take that is under way.
func (s *State) Requeue(note string) {
	s.Phase = Queued
	s.Take = ""
	s.Worker = ""
	s.Prefers = ""
	s.Answers = nil
	s.Notes = append(s.Notes, plain.Line(note, 500))
}

// Lose is Requeue for a take that has died. It ends a task that has had too many of those.
func (s *State) Lose() {
	s.Lost = append(s.Lost, s.Worker)
	if len(s.Lost) >= MaxDeaths {
		s.End(session.Failed, fmt.Sprintf("%d workers were lost while they ran this task (%s), so it may be what kills them", len(s.Lost), fault.Choices(s.Lost)))
		return
	}
	s.Requeue("the worker " + s.Worker + " was lost while it ran this task, which was then started afresh")
}

// End ends the task with no result.
func (s *State) End(status session.Status, reason string) {
	s.Phase = Done
	s.Take = ""
	s.Status = status
	s.Error = reason
	s.Ended = session.Now()
}

// Worker is what a worker says of itself. The pool forgets one that stops saying it.
type Worker struct {
	Name       string         `json:"name"`
	APX        string         `json:"apx"`
	Runtimes   []string       `json:"runtimes"`
	Permission sdk.Permission `json:"permission"`
	Sandbox    bool           `json:"sandbox"`
	Jobs       int            `json:"jobs"`
	Busy       int            `json:"busy"`
	Draining   bool           `json:"draining"`
	// Paused has why it takes no work for a runtime, by QuotaName.
	Paused map[string]string `json:"paused"`
}

// QuotaName is a runtime with the model that a task asks for, since services count each by itself.
func QuotaName(runtime, model string) string { return strings.TrimSuffix(runtime+" "+model, " ") }

// Usable returns those of a task's runtimes that the worker would use now, once it has room.
func (w Worker) Usable(s State) []string {
	if w.Draining || !w.allows(s) {
		return nil
	}
	return slices.DeleteFunc(w.Installed(s), func(runtime string) bool { return w.whyPaused(runtime, s.Model) != "" })
}

func (w Worker) allows(s State) bool { return run.Ceiling{Level: w.Permission}.Allows(s.Needs) }

// Installed returns those of a task's runtimes that the worker has.
func (w Worker) Installed(s State) []string {
	return slices.DeleteFunc(slices.Clone(s.Runtimes), func(runtime string) bool { return !slices.Contains(w.Runtimes, runtime) })
}

func (w Worker) whyPaused(runtime, model string) string {
	return cmp.Or(w.Paused[runtime], w.Paused[QuotaName(runtime, model)])
}

// These start the reason of a run that is held up between this machine and the pool.
const (
	NotSent   = "the pool does not have it yet: "
	NotStored = "this machine cannot store what the pool has of it, and goes on trying: "
)

// InQueue is the reason to wait when nothing is known to be in a task's way.
func InQueue(runtimes []string) string {
	return "it is in the queue for " + strings.Join(runtimes, " or ")
}

// WaitingReason says what a queued task waits for. blocked tells that no worker would take it even with room.
// It has no figure that changes as a queue moves, since each change rewrites every record.
func (p Pool) WaitingReason(s State, workers []Worker) (reason string, blocked bool) {
	wanted := strings.Join(s.Runtimes, " or ")
	workers = slices.DeleteFunc(slices.Clone(workers), func(w Worker) bool { return w.Draining })
	having := slices.DeleteFunc(slices.Clone(workers), func(w Worker) bool { return len(w.Installed(s)) == 0 })
	allowing := slices.DeleteFunc(slices.Clone(having), func(w Worker) bool { return !w.allows(s) })
	switch {
	case len(workers) == 0:
		return fmt.Sprintf("the pool has no worker; start one with `apx pool work %s`", p.Name), true
	case len(having) == 0:
		return fmt.Sprintf("no worker has %s; `apx pool status %s` shows what they have", wanted, p.Name), true
	case len(allowing) == 0:
		return fmt.Sprintf("no worker that has %s allows %s; start one with `apx pool work %s --permission %[2]s`", wanted, s.Needs, p.Name), true
	case slices.ContainsFunc(allowing, func(w Worker) bool { return len(w.Usable(s)) > 0 }):
		return InQueue(s.Runtimes), false
	}
	first := allowing[0]
	runtime := first.Installed(s)[0]
	return plain.Line(fmt.Sprintf("every worker has paused %s; on %s, %s", wanted, first.Name, first.whyPaused(runtime, s.Model)), 500), true
}
