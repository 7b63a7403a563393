package watch

import (
	"fmt"

	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// Meter holds a chain to its budget.
type Meter struct {
	Limit run.Budget
	// before is what earlier attempts have spent, and now what this one has.
	before, now run.Budget
}

// observe counts an event, and returns a failure once the attempt must stop.
func (m *Meter) observe(event sdk.Event) *session.Failure {
	if event.Type == sdk.EventTurn {
		m.now.Turns++
	}
	if event.Type == sdk.EventCost && event.CostUSD > m.now.CostUSD {
		m.now.CostUSD = event.CostUSD
	}
	// A turn is counted when the model is about to be asked again, so the last that is allowed must not be.
	if m.turnsAreSpent() {
		return m.outOfTurns()
	}
	return m.overCost()
}

func (m *Meter) turnsAreSpent() bool { return m.Limit.Turns > 0 && m.Spent().Turns >= m.Limit.Turns }

// Spent is what all the attempts have so far.
func (m *Meter) Spent() run.Budget {
	return run.Budget{Turns: m.before.Turns + m.now.Turns, CostUSD: m.before.CostUSD + m.now.CostUSD}
}

func (m *Meter) outOfTurns() *session.Failure {
	return &session.Failure{
		Kind:    sdk.KindBudget,
		Message: fmt.Sprintf("it had not finished within --max-turns %d", m.Limit.Turns),
		Hint:    "go on with `apx session send`, or raise --max-turns",
	}
}

func (m *Meter) overCost() *session.Failure {
	if m.Limit.CostUSD == 0 || m.Spent().CostUSD <= m.Limit.CostUSD {
		return nil
	}
	return m.outOfMoney()
}

func (m *Meter) outOfMoney() *session.Failure {
	return &session.Failure{
		Kind:    sdk.KindBudget,
		Message: fmt.Sprintf("it had cost %s, and --max-cost is %s", run.Dollars(m.Spent().CostUSD), run.Dollars(m.Limit.CostUSD)),
		Hint:    "go on with `apx session send`, or raise --max-cost",
	}
}

// Settle closes an attempt's account. answered tells that it ended in an answer, for which there is no event.
func (m *Meter) Settle(answered bool) {
	if answered {
		m.now.Turns++
	}
	m.before = m.Spent()
	m.now = run.Budget{}
}

// Exhausted returns a failure if nothing is left for another attempt.
func (m *Meter) Exhausted() *session.Failure {
	switch {
	case m.turnsAreSpent():
		return m.outOfTurns()
	case m.Limit.CostUSD > 0 && m.Spent().CostUSD >= m.Limit.CostUSD:
		return m.outOfMoney()
	}
	return nil
}

// WeighCost holds the final cost against the budget, since the last request may have had no event.
func (a *Attempt) WeighCost(result sdk.Result) {
	if a.Meter.Limit.CostUSD == 0 || a.CLI == nil {
		return
	}
	if result.CostUSD != nil {
		a.Meter.observe(sdk.Event{Type: sdk.EventCost, CostUSD: *result.CostUSD})
	}
	if a.Meter.now.CostUSD == 0 && result.Failure == nil {
		a.Warn(a.Record.Runtime + " reported no cost, so --max-cost had no effect; it may not know this model's prices")
	}
	if a.Journal.Failure == nil && (result.Failure == nil || result.Failure.Kind == sdk.KindBudget) {
		a.Journal.Failure = a.Meter.overCost()
	}
}
