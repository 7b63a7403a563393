package run

import (
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// MaxRepairs is how often a runtime is asked again for a reply that fits the schema.
const MaxRepairs = 2

// Options are the run options that a follow-up keeps. They are part of an Order, and are stored in an attempt's folder.
type Options struct {
	Model string `json:"model,omitempty"`
	// ModelOn is the runtime that Model is for, once a run has used it. No other would know the name.
	ModelOn string               `json:"model_on,omitempty"`
	MCP     map[string]MCPServer `json:"mcp,omitempty"`
	// Allow has patterns for ParseAllow.
	Allow     []string `json:"allow,omitempty"`
	Budget    Budget   `json:"budget,omitzero"`
	RawPrompt bool     `json:"raw_prompt,omitempty"`
	Ask       bool     `json:"ask,omitempty"`
	Sandbox   Sandbox  `json:"sandbox,omitzero"`
	Forge     *Forge   `json:"forge,omitempty"`
}

// ModelFor returns Model if it is for this runtime.
func (o Options) ModelFor(runtime string) string {
	if o.ModelOn != "" && o.ModelOn != runtime {
		return ""
	}
	return o.Model
}

// RunsCommands tells whether the options let something run that a level would not.
func (o Options) RunsCommands() bool { return len(o.MCP) > 0 || len(o.Allow) > 0 }

// Budget is a number of the model's answers, and dollars. As a limit, 0 is none.
type Budget struct {
	Turns   int     `json:"turns,omitempty"`
	CostUSD float64 `json:"cost_usd,omitempty"`
}

// Plus adds two amounts.
func (b Budget) Plus(other Budget) Budget {
	return Budget{Turns: b.Turns + other.Turns, CostUSD: b.CostUSD + other.CostUSD}
}

// Spent is what a run has used of its limits.
type Spent struct {
	Budget
	Retries int `json:"retries,omitempty"`
}

// Dollars writes an amount with as many digits as it needs, so that a limit and what passed it do not read the same.
func Dollars(amount float64) string {
	return "$" + strconv.FormatFloat(*session.RoundCost(&amount), 'f', -1, 64)
}

// Less returns what is left of a limit, which must not be used up.
func (b Budget) Less(spent Budget) Budget {
	if b.Turns > 0 {
		b.Turns -= spent.Turns
	}
	if b.CostUSD > 0 {
		b.CostUSD -= spent.CostUSD
	}
	return b
}

// Image is an attached one.
type Image struct {
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// ParseAllow reads a pattern such as "go test *". It takes only what every CLI's own rules can say in the same way.
func ParseAllow(pattern string) (sdk.AllowedCommand, error) {
	command := sdk.AllowedCommand{Words: strings.Fields(pattern)}
	if last := len(command.Words) - 1; last >= 0 && command.Words[last] == "*" {
		command.Words = command.Words[:last]
		command.More = true
	}
	const ordinary = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=./:@% "
	switch {
	case len(command.Words) == 0:
		return sdk.AllowedCommand{}, fault.Usage.Errorf("--allow %q names no command; to allow any, use --permission full", pattern)
	case strings.Trim(strings.Join(command.Words, " "), ordinary) != "" || strings.Contains(pattern, "\n"):
		return sdk.AllowedCommand{}, fault.Usage.Errorf("--allow %q must be one plain command, with * only as its last word, as in 'go test *'; repeat the flag for more", pattern)
	}
	return command, nil
}
