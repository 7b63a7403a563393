package session

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
)

// Usage adds up a group of runs. A sum covers the attempts that reported that number, and is nil if none did.
type Usage struct {
	Group string `json:"group"`
	// Runs counts each run where its first attempt is.
	Runs         int      `json:"runs"`
	InputTokens  *int64   `json:"input_tokens"`
	OutputTokens *int64   `json:"output_tokens"`
	CostUSD      *float64 `json:"cost_usd"`
	// These two count attempts.
	RunsWithoutTokens int `json:"runs_without_tokens"`
	RunsWithoutCost   int `json:"runs_without_cost"`
	Attempts          int `json:"attempts"`
}

// Ledger holds usage in its finest groups, from which any coarser ones can be added up.
type Ledger map[ledgerKey]Usage

type ledgerKey struct {
	runtime, agent, day, model, project string
	// labels has each KEY=VALUE, in order, with a NUL between.
	labels string
}

// Add counts a record.
func (l Ledger) Add(r Record) {
	one := Usage{Attempts: 1, InputTokens: r.InputTokens, OutputTokens: r.OutputTokens, CostUSD: r.CostUSD}
	if !r.IsLaterAttempt() {
		one.Runs = 1
	}
	if r.InputTokens == nil && r.OutputTokens == nil {
		one.RunsWithoutTokens = 1
	}
	if r.CostUSD == nil {
		one.RunsWithoutCost = 1
	}
	l.AddLike(r, one)
}

// AddLike counts the usage of runs that are in the same groups as a record. It passes over a note that the Node APX kept as a session.
func (l Ledger) AddLike(r Record, usage Usage) {
	if r.Runtime == "" {
		return
	}
	key := ledgerKey{
		runtime: r.Runtime, agent: r.Agent, day: r.Started.Local().Format(time.DateOnly), model: r.Model, project: r.ProjectID(),
		labels: strings.Join(r.LabelList(), "\x00"),
	}
	l[key] = l[key].Plus(usage)
}

// LabelList returns each label as KEY=VALUE, in order.
func (r Record) LabelList() []string {
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(r.Labels)) {
		labels = append(labels, key+"="+r.Labels[key])
	}
	return labels
}

// On returns the part of the ledger for one local day.
func (l Ledger) On(day time.Time) Ledger {
	date := day.Format(time.DateOnly)
	part := maps.Clone(l)
	maps.DeleteFunc(part, func(key ledgerKey, _ Usage) bool { return key.day != date })
	return part
}

// By adds the ledger up by "runtime", "agent", "day", "model", "project" or "label", sorted by name. Any other word gives one group, of that name.
// A run is in the group of each of its labels.
func (l Ledger) By(grouping string) []Usage {
	groups := map[string]Usage{}
	for key, usage := range l {
		for name := range strings.SplitSeq(key.group(grouping), "\x00") {
			sum := groups[name].Plus(usage)
			sum.Group = name
			groups[name] = sum
		}
	}
	sorted := slices.AppendSeq([]Usage{}, maps.Values(groups))
	slices.SortFunc(sorted, func(a, b Usage) int { return cmp.Compare(a.Group, b.Group) })
	return sorted
}

func (k ledgerKey) group(grouping string) string {
	switch grouping {
	case "runtime":
		return k.runtime
	case "agent":
		return k.agent
	case "day":
		return k.day
	case "model":
		return k.model
	case "project":
		return k.project
	case "label":
		return k.labels
	}
	return grouping
}

// Plus returns the sum of two.
func (u Usage) Plus(more Usage) Usage {
	u.Runs += more.Runs
	u.Attempts += more.Attempts
	u.InputTokens = Sum(u.InputTokens, more.InputTokens)
	u.OutputTokens = Sum(u.OutputTokens, more.OutputTokens)
	u.CostUSD = AddCosts(u.CostUSD, more.CostUSD)
	u.RunsWithoutTokens += more.RunsWithoutTokens
	u.RunsWithoutCost += more.RunsWithoutCost
	return u
}

// AddCosts is Sum for dollars.
func AddCosts(a, b *float64) *float64 { return RoundCost(Sum(a, b)) }

// Sum is unknown only if both are.
func Sum[N int64 | float64](a, b *N) *N {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return new(*a + *b)
}

// RoundCost drops the noise that adding and subtracting floats leaves.
func RoundCost(usd *float64) *float64 {
	if usd == nil {
		return nil
	}
	return new(math.Round(*usd*1e9) / 1e9)
}
