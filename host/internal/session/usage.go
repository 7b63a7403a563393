package session

import (
	"cmp"
	"iter"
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

// Groupings are the ways to divide runs.
var Groupings = map[string]func(Record) string{
	"runtime": func(r Record) string { return r.Runtime },
	"agent":   func(r Record) string { return r.Agent },
	"day":     func(r Record) string { return r.Started.Local().Format(time.DateOnly) },
}

// Tally adds up records by group, in the groups' order, and all together.
func Tally(records iter.Seq[Record], groupOf func(Record) string) (groups []Usage, total Usage) {
	byName := map[string]Usage{}
	for r := range records {
		if r.Runtime == "" { // a note that the Node APX kept as a session
			continue
		}
		group := byName[groupOf(r)]
		group.Group = groupOf(r)
		byName[group.Group], total = group.plus(r), total.plus(r)
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b Usage) int { return cmp.Compare(a.Group, b.Group) }), total
}

func (u Usage) plus(r Record) Usage {
	u.Runs++
	u.InputTokens, u.OutputTokens, u.CostUSD = sum(u.InputTokens, r.InputTokens), sum(u.OutputTokens, r.OutputTokens), RoundCost(sum(u.CostUSD, r.CostUSD))
	if r.InputTokens == nil && r.OutputTokens == nil {
		u.RunsWithoutTokens++
	}
	if r.CostUSD == nil {
		u.RunsWithoutCost++
	}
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
