package plan

// Whether what an attempt costs can be known, and who keeps it to a limit.

import (
	"cmp"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/price"
	"github.com/apx-runtimes/apx/sdk"
)

// unreachedCost is the limit for a run that has none of its own, but whose cost must be known.
// With any limit, a CLI that has no price for its model refuses before it spends anything.
const unreachedCost = 1_000_000

// addCost gives the plugin its part in counting the cost. The host keeps the limit itself if the plugin can only count tokens.
func addCost(options *sdk.Options, in Input) {
	info := in.Runtime.Info
	hasPrice := price.List{Prices: in.Runtime.Prices(), Model: in.model()}.Covers()
	options.Usage = info.Honours(sdk.OptionUsage) && (len(in.Runtime.Prices()) > 0 || in.Spec.NeedsCost || options.MaxCostUSD > 0)
	switch {
	case info.Honours(sdk.OptionUsage) && (hasPrice || !info.Honours(sdk.OptionMaxCost)):
		options.MaxCostUSD = 0
	case in.Spec.NeedsCost && info.Honours(sdk.OptionMaxCost) && !hasPrice:
		options.MaxCostUSD = cmp.Or(options.MaxCostUSD, unreachedCost)
	}
}

// settlePrices keeps the prices for the attempt, and refuses a limit that nothing could count towards. It needs the plugin's command.
func (p Planner) settlePrices(plan *Plan, in Input) error {
	prices := price.List{Prices: in.Runtime.Prices(), Model: plain.Line(cmp.Or(in.model(), plan.Command.Model), 300)}
	if len(prices.Prices) > 0 {
		plan.Journal.Prices = prices
	}
	limit := "--max-cost"
	switch {
	case in.Interactive || in.Spec.OnlyCheck || in.Runtime.Info.Cost || prices.Covers():
		return nil
	case in.Spec.NeedsCost:
		limit = "--max-total-cost"
	case in.Spec.Options.Budget.CostUSD == 0:
		return nil
	}
	table := price.Heading(cmp.Or(prices.Model, "MODEL")) + " to " + home.Abbreviate(p.Store.Home.SettingsPath()) + ", with input and output in dollars for a million tokens"
	if prices.Model == "" {
		table += ", and name that model with --model"
	}
	return unsupported{fault.Usage.Errorf("%s reports no cost, so %s needs a price; add %s", in.Runtime.Name, limit, table)}
}
