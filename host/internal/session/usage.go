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

// Groupings are the ways to divide runs.
var Groupings = map[string]func(Record) string{
	"runtime": func(r Record) string { return r.Runtime },
	"agent":   func(r Record) string { return r.Agent },
	"day":     func(r Record) string { return r.Started.Local().Format(time.DateOnly) },
}

// Tallies add up runs by group. The nil value is empty.
type Tallies map[string]Usage

// Add counts a record in a group. It passes over a note that the Node APX kept as a session.
func (t Tallies) Add(group string, r Record) Tallies {
	if t == nil {
		t = Tallies{}
	}
	if usage := t[group]; r.Runtime != "" {
		usage.Group = group
		t[group] = usage.plus(r)
	}
	return t
}

// Sorted lists the groups by name.
func (t Tallies) Sorted() []Usage {
	groups := slices.AppendSeq([]Usage{}, maps.Values(t))
	slices.SortFunc(groups, func(a, b Usage) int { return cmp.Compare(a.Group, b.Group) })
	return groups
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
