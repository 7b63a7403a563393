package report

import (
	"slices"

	"github.com/apx-runtimes/apx/sdk"
)

// maxModels bounds the memory that output of any kind can take. The tokens of any more count as the last one's.
const maxModels = 32

// Tally adds up the tokens of requests, for each model. The zero value is ready to use.
type Tally []sdk.Usage

// Add counts one request, or several.
func (t *Tally) Add(u sdk.Usage) {
	u.Model = clip(u.Model)
	at := slices.IndexFunc(*t, func(counted sdk.Usage) bool { return counted.Model == u.Model })
	if at < 0 && len(*t) < maxModels {
		*t = append(*t, u)
		return
	}
	if at < 0 {
		at = maxModels - 1
	}
	sum := &(*t)[at]
	sum.InputTokens += u.InputTokens
	sum.CachedTokens += u.CachedTokens
	sum.OutputTokens += u.OutputTokens
}

// Total is the tokens of all the models.
func (t Tally) Total() (total sdk.Usage) {
	for _, u := range t {
		total.InputTokens += u.InputTokens
		total.CachedTokens += u.CachedTokens
		total.OutputTokens += u.OutputTokens
	}
	return total
}

// Event returns the event for the tokens counted so far.
func (t Tally) Event() []sdk.Event {
	return []sdk.Event{{Type: sdk.EventUsage, Usage: slices.Clone(t)}}
}

// SetUsage gives a result the tokens of the fullest of several counts of one run, or of the first of those that are equal.
// A CLI often counts in more than one place, and each may leave something out: a sub-agent, a side request, or a run that was stopped.
func SetUsage(result *sdk.Result, counts ...Tally) {
	var fullest Tally
	for _, count := range counts {
		if len(fullest) == 0 || count.Total().InputTokens > fullest.Total().InputTokens {
			fullest = count
		}
	}
	if len(fullest) == 0 {
		return
	}
	total := fullest.Total()
	result.Usage, result.InputTokens, result.OutputTokens = fullest, &total.InputTokens, &total.OutputTokens
}
