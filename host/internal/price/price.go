// Package price computes the cost of a run whose CLI reports only tokens, from the user's own prices.
package price

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
)

// Price is dollars for a million tokens. A nil CachedInput is the same as Input.
type Price struct {
	Input       *float64 `toml:"input" json:"input"`
	CachedInput *float64 `toml:"cached_input" json:"cached_input,omitempty"`
	Output      *float64 `toml:"output" json:"output"`
}

func (p Price) check() error {
	if p.Input == nil || p.Output == nil {
		return errors.New("needs both input and output, in dollars for a million tokens")
	}
	for _, dollars := range []float64{*p.Input, *cmp.Or(p.CachedInput, p.Input), *p.Output} {
		if dollars < 0 || math.IsNaN(dollars) || math.IsInf(dollars, 0) {
			return fmt.Errorf("has %v, which is no price; give dollars for a million tokens, such as 1.25", dollars)
		}
	}
	return nil
}

func (p Price) of(u sdk.Usage) float64 {
	input, output := max(0, u.InputTokens), max(0, u.OutputTokens)
	cached := min(max(0, u.CachedTokens), input)
	return (float64(input-cached)**p.Input + float64(cached)**cmp.Or(p.CachedInput, p.Input) + float64(output)**p.Output) / 1e6
}

// Table has the prices by model.
type Table map[string]Price

// Checked returns a table as the user typed it with its names in lower case, or says what is wrong with it.
func (t Table) Checked() (Table, error) {
	checked := Table{}
	for typed, price := range t {
		model := strings.ToLower(strings.TrimSpace(typed))
		if _, twice := checked[model]; twice {
			return nil, fmt.Errorf("%s is there twice, in different spellings; keep one", Heading(model))
		}
		if err := price.check(); err != nil {
			return nil, fmt.Errorf("%s %w", Heading(typed), err)
		}
		checked[model] = price
	}
	return checked, nil
}

// Heading is the line of runtimes.toml that starts a model's price.
func Heading(model string) string { return fmt.Sprintf("[price.%q]", model) }

// find also takes a name such as openai/gpt-6 without its provider.
func (t Table) find(model string) (Price, bool) {
	model = strings.ToLower(model)
	for _, name := range []string{model, path.Base(model)} {
		if price, found := t[name]; found && model != "" && price.check() == nil {
			return price, true
		}
	}
	return Price{}, false
}

// List is the prices of one attempt, as they were when it started.
type List struct {
	Prices Table `json:"prices"`
	// Model is the one that the attempt is meant to use, if that is known. Its price stands in for any model's that has none.
	Model string `json:"model,omitempty"`
}

// Covers tells that whatever the attempt uses will have a price.
func (l List) Covers() bool {
	_, found := l.Prices.find(l.Model)
	return found
}

// Cost is what an attempt has cost.
type Cost struct {
	// USD is nil if that is unknown.
	USD        *float64
	IsComputed bool
	// Remark tells of a price that has stood in for another, if one has.
	Remark string
}

// Of returns the cost of a result: the CLI's own, or else the computed one. A CLI gives 0 for a model that it has no price for.
func (l List) Of(result sdk.Result) Cost {
	reported := Cost{USD: result.CostUSD}
	usage := slices.Clone(result.Usage)
	if len(usage) == 0 && result.InputTokens != nil && result.OutputTokens != nil {
		usage = []sdk.Usage{{InputTokens: *result.InputTokens, OutputTokens: *result.OutputTokens}}
	}
	if len(usage) == 0 || result.CostUSD != nil && *result.CostUSD > 0 {
		return reported
	}
	for i := range usage {
		usage[i].Model = cmp.Or(usage[i].Model, result.Model)
	}
	if !l.Covers() {
		l.Model = result.Model
	}
	if computed := l.Compute(usage); computed.IsComputed {
		return computed
	}
	return reported
}

// Compute returns the cost of some tokens. It is unknown if any of them have no price.
func (l List) Compute(usage []sdk.Usage) Cost {
	cost := Cost{USD: new(0.0), IsComputed: true}
	for _, u := range usage {
		price, found := l.Prices.find(cmp.Or(u.Model, l.Model))
		if !found {
			if price, found = l.Prices.find(l.Model); !found {
				return Cost{}
			}
			cost.Remark = fmt.Sprintf("the tokens of %s are counted at the price of %s; add %s to runtimes.toml if it has another", u.Model, l.Model, Heading(u.Model))
		}
		*cost.USD += price.of(u)
	}
	return cost
}
