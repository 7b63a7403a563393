package batch

// The words for how a batch and its tasks stand, which every surface shows.

import (
	"slices"

	"github.com/apx-runtimes/apx/host/internal/session"
)

// waitingWord is for a task that has begun and does no work, and for a batch that has only such tasks.
const waitingWord = "waiting"

// Count is how many tasks have one word.
type Count struct {
	Word  string `json:"word"`
	Tasks int    `json:"tasks"`
}

// Tally goes by outcome for the tasks that have ended, and by state for the others. Those that are waiting do not count as running.
func Tally(counts map[State]int, outcomes map[session.Outcome]int, waiting int) []Count {
	var all []Count
	for _, outcome := range session.Outcomes {
		all = append(all, Count{string(outcome), outcomes[outcome]})
	}
	all = append(all, Count{string(Cancelled), counts[Cancelled]}, Count{string(Running), counts[Running] - waiting}, Count{waitingWord, waiting}, Count{string(Queued), counts[Queued]})
	return slices.DeleteFunc(all, func(count Count) bool { return count.Tasks == 0 })
}

// IsWaiting tells that it has begun, and waits for a slot, a quota, a worker or an answer.
func (s Standing) IsWaiting() bool { return s.State == Running && s.WaitingFor != "" }

// IsAtWork tells whether it has a runner, or a task that has begun and not ended.
func (s Summary) IsAtWork() bool { return s.Active || s.Counts[Running] > 0 }

func (s Status) word(isCancelled bool) string {
	has := func(is func(TaskStatus) bool) bool { return slices.ContainsFunc(s.Tasks, is) }
	switch {
	case s.Paused != "":
		return "paused"
	case s.Counts[Running] > s.Waiting:
		return string(Running)
	case s.Activity != "":
		return "landing"
	case s.Waiting > 0:
		return waitingWord
	case s.Active:
		return string(Running)
	case s.Passed():
		return string(Passed)
	case isCancelled && (s.Counts[Cancelled] > 0 || s.IsToLand && has(TaskStatus.AwaitsLanding)):
		return string(Cancelled)
	case has(func(t TaskStatus) bool { return t.NeedsPerson() && !t.Changed && t.Outcome != session.NeedsReview }):
		return string(Failed)
	case has(func(t TaskStatus) bool { return t.NeedsPerson() && !t.Changed }):
		return string(session.NeedsReview)
	case s.Changed+s.Counts[Queued]+s.Counts[Cancelled] > 0 || s.IsToLand && has(TaskStatus.AwaitsLanding):
		return "stopped"
	}
	return string(Failed)
}
