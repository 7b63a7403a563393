package watch

import (
	"cmp"
	"fmt"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/price"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// Meter holds a chain to its budget, and counts its retries.
type Meter struct {
	Limit run.Budget
	account
}

// account is what earlier attempts have spent, and what this one has. It is stored with the attempt, so that no crash makes it start anew.
type account struct {
	Before run.Spent  `json:"before"`
	Now    run.Budget `json:"now"`
}

func accountFile(dir session.RunDir) string { return dir.Path("spent.json") }

// NewMeter returns one for a spec's chain.
func NewMeter(spec run.Spec) Meter {
	return Meter{Limit: spec.Options.Budget, account: account{Before: spec.Spent}}
}

// Note stores the account with an attempt, if there is a limit that it counts towards.
func (m *Meter) Note(dir session.RunDir) {
	if m.Limit != (run.Budget{}) || m.Before.Retries > 0 {
		_ = files.SwapJSON(accountFile(dir), m.account) // Without it, the record's cost still counts.
	}
}

// SpentBy returns what a chain had spent when its last attempt ended, however that did.
func SpentBy(h home.Home, last session.Record) run.Spent {
	var stored account
	_ = files.ReadJSON(accountFile(session.Dir(h, last.ID)), &stored) // A run with no limit has none.
	stored.Now.CostUSD = max(stored.Now.CostUSD, *cmp.Or(last.CostUSD, new(0.0)))
	return run.Spent{Budget: stored.Before.Plus(stored.Now), Retries: stored.Before.Retries}
}

// NoteSpent stores what a worker says that a chain has spent, so that SpentBy returns that for its record.
func NoteSpent(dir session.RunDir, spent run.Spent, r session.Record) {
	if spent.CostUSD = max(0, spent.CostUSD-*cmp.Or(r.CostUSD, new(0.0))); spent != (run.Spent{}) {
		_ = files.SwapJSON(accountFile(dir), account{Before: spent}) // Without it, the record's cost still counts.
	}
}

// observe counts an event, and returns a failure once the attempt must stop.
func (m *Meter) observe(event sdk.Event) *session.Failure {
	if event.Type == sdk.EventTurn {
		m.Now.Turns++
	}
	if event.Type == sdk.EventCost && event.CostUSD > m.Now.CostUSD {
		m.Now.CostUSD = event.CostUSD
	}
	// A turn is counted when the model is about to be asked again, so the last that is allowed must not be.
	if m.turnsAreSpent() {
		return m.outOfTurns()
	}
	return m.overCost()
}

func (m *Meter) turnsAreSpent() bool { return m.Limit.Turns > 0 && m.Spent().Turns >= m.Limit.Turns }

// Spent is what all the attempts have so far.
func (m *Meter) Spent() run.Budget { return m.Before.Plus(m.Now) }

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
func (m *Meter) Settle(dir session.RunDir, answered bool) {
	if answered {
		m.Now.Turns++
	}
	m.Note(dir)
	m.Before.Budget, m.Now = m.Spent(), run.Budget{}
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
	cost := a.Journal.Prices.Of(result)
	if cost.USD != nil {
		a.Meter.observe(sdk.Event{Type: sdk.EventCost, CostUSD: *cost.USD})
	}
	if a.Meter.Now.CostUSD == 0 && !cost.IsComputed && result.Failure == nil {
		a.Warn(a.Record.Runtime + " reported no cost, so --max-cost had no effect; give its model a price, as " + price.Heading(cmp.Or(result.Model, "MODEL")) + " in runtimes.toml")
	}
	if a.Journal.Failure == nil && (result.Failure == nil || result.Failure.Kind == sdk.KindBudget) {
		a.Journal.Failure = a.Meter.overCost()
	}
}
