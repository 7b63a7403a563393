package acp

// Some agents keep tokens, and even errors, only in their own file of a session.

import (
	"encoding/json"
	"io"

	"github.com/apx-runtimes/apx/sdk/report"
	"github.com/apx-runtimes/apx/sdk/settings"
)

const maxLog = 256 << 20

// sessionLog is what such a file says. It is empty if there is none.
type sessionLog struct {
	totals totals
	// lastError is set if the model's last answer was an error.
	lastError string
}

func (t *totals) add(input, output int64, costUSD float64) {
	t.Input += input
	t.Output += output
	t.CostUSD += costUSD
}

// decodeLog returns the JSON values in a file, as far as it can be read. A run does not fail for want of its numbers.
func decodeLog[T any](path string) []T {
	file, err := settings.OpenPlain(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	var values []T
	for decoder := json.NewDecoder(io.LimitReader(file, maxLog)); ; {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); err != nil {
			return values
		}
		values = append(values, decode[T](raw))
	}
}

func (c *conversation) addLog(log sessionLog, saved *state) {
	if log.lastError != "" {
		c.report.Fail(classify(log.lastError), oneLine(log.lastError))
	}
	if log.totals == (totals{}) {
		return
	}
	c.report.AddTokens(report.Increase(saved.Before.Input, log.totals.Input), report.Increase(saved.Before.Output, log.totals.Output))
	if log.totals.CostUSD > 0 { // a model with no known price is not free
		c.report.AddCost(report.Increase(saved.Before.CostUSD, log.totals.CostUSD))
	}
	saved.Totals = log.totals
}
