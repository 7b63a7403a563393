package supervisor

import (
	"fmt"

	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// meter holds a chain to its budget.
type meter struct {
	limit run.Budget
	// before is what earlier attempts have spent, and now what this one has.
	before, now run.Budget
}

// observe counts an event, and returns a failure once the attempt must stop.
func (m *meter) observe(event sdk.Event) *session.Failure {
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

func (m *meter) turnsAreSpent() bool { return m.limit.Turns > 0 && m.spent().Turns >= m.limit.Turns }

func (m *meter) spent() run.Budget {
	return run.Budget{Turns: m.before.Turns + m.now.Turns, CostUSD: m.before.CostUSD + m.now.CostUSD}
}

func (m *meter) outOfTurns() *session.Failure {
	return &session.Failure{
		Kind:    sdk.KindBudget,
		Message: fmt.Sprintf("it had not finished within --max-turns %d", m.limit.Turns),
		Hint:    "go on with `apx session send`, or raise --max-turns",
	}
}

func (m *meter) overCost() *session.Failure {
	if m.limit.CostUSD == 0 || m.spent().CostUSD <= m.limit.CostUSD {
		return nil
	}
	return m.outOfMoney()
}

func (m *meter) outOfMoney() *session.Failure {
	return &session.Failure{
		Kind:    sdk.KindBudget,
		Message: fmt.Sprintf("it had cost %s, and --max-cost is %s", run.Dollars(m.spent().CostUSD), run.Dollars(m.limit.CostUSD)),
		Hint:    "go on with `apx session send`, or raise --max-cost",
	}
}

// settle closes an attempt's account. answered tells that it ended in an answer, for which there is no event.
func (m *meter) settle(answered bool) {
	if answered {
		m.now.Turns++
	}
	m.before = m.spent()
	m.now = run.Budget{}
}

// exhausted returns a failure if nothing is left for another attempt.
func (m *meter) exhausted() *session.Failure {
	switch {
	case m.turnsAreSpent():
		return m.outOfTurns()
	case m.limit.CostUSD > 0 && m.spent().CostUSD >= m.limit.CostUSD:
		return m.outOfMoney()
	}
	return nil
}
