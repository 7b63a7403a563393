package session

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"
)

// Usage adds up a group of runs. A sum covers the runs that reported that number, and is nil if none did.
type Usage struct {
	Group             string   `json:"group"`
	Runs              int      `json:"runs"`
	InputTokens       *int64   `json:"input_tokens"`
	OutputTokens      *int64   `json:"output_tokens"`
	CostUSD           *float64 `json:"cost_usd"`
	RunsWithoutTokens int      `json:"runs_without_tokens"`
	RunsWithoutCost   int      `json:"runs_without_cost"`
}

// Ledger holds usage in its finest groups, from which any coarser ones can be added up.
type Ledger map[ledgerKey]Usage

type ledgerKey struct{ runtime, agent, day string }

// Add counts a record. It passes over a note that the Node APX kept as a session.
func (l Ledger) Add(r Record) {
	if r.Runtime == "" {
		return
	}
	one := Usage{Runs: 1, InputTokens: r.InputTokens, OutputTokens: r.OutputTokens, CostUSD: r.CostUSD}
	if r.InputTokens == nil && r.OutputTokens == nil {
		one.RunsWithoutTokens = 1
	}
	if r.CostUSD == nil {
		one.RunsWithoutCost = 1
	}
	key := ledgerKey{runtime: r.Runtime, agent: r.Agent, day: r.Started.Local().Format(time.DateOnly)}
	l[key] = l[key].plus(one)
}

// On returns the part of the ledger for one local day.
func (l Ledger) On(day time.Time) Ledger {
	date := day.Format(time.DateOnly)
	part := maps.Clone(l)
	maps.DeleteFunc(part, func(key ledgerKey, _ Usage) bool { return key.day != date })
	return part
}

// By adds the ledger up by "runtime", "agent" or "day", sorted by name. Any other word gives one group, of that name.
func (l Ledger) By(grouping string) []Usage {
	groups := map[string]Usage{}
	for key, usage := range l {
		name := key.group(grouping)
		usage = groups[name].plus(usage)
		usage.Group = name
		groups[name] = usage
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
	}
	return grouping
}

func (u Usage) plus(more Usage) Usage {
	u.Runs += more.Runs
	u.InputTokens = sum(u.InputTokens, more.InputTokens)
	u.OutputTokens = sum(u.OutputTokens, more.OutputTokens)
	u.CostUSD = RoundCost(sum(u.CostUSD, more.CostUSD))
	u.RunsWithoutTokens += more.RunsWithoutTokens
	u.RunsWithoutCost += more.RunsWithoutCost
	return u
}

func sum[N int64 | float64](a, b *N) *N {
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
