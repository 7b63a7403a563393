package client

// Some agents keep tokens, and even errors, only in their own file of a session.

import (
	"encoding/json"
	"io"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk/report"
	"github.com/apx-runtimes/apx/sdk/settings"
)

const maxLog = 256 << 20

// SessionLog is what such a file says. It is empty if there is none.
type SessionLog struct {
	Totals Totals
	// LastError is set if the model's last answer was an error.
	LastError string
	// Reply is the model's last message, if the session ends with one.
	Reply string
}

func (t *Totals) Add(input, output int64, costUSD float64) {
	t.Input += input
	t.Output += output
	t.CostUSD += costUSD
}

// DecodeLog returns the JSON values in a file, as far as it can be read. A run does not fail for want of its numbers.
func DecodeLog[T any](path string) []T {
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
		values = append(values, Decode[T](raw))
	}
}

// takeBackDoubts is for text that looked like the agent's own, and that the log has as the model's.
func (c *conversation) takeBackDoubts(log SessionLog) {
	isInReply := func(text string) bool { return strings.Contains(log.Reply, strings.TrimSpace(text)) }
	if c.turn.end != nil && slices.ContainsFunc(c.turn.doubted, isInReply) {
		c.turn.answered = false
		c.addText(log.Reply, c.turn.messageID)
	}
}

func (c *conversation) addLog(log SessionLog, saved *state) {
	if log.LastError != "" {
		c.report.Fail(classify(log.LastError), oneLine(log.LastError))
	}
	if log.Totals == (Totals{}) {
		return
	}
	c.report.AddTokens(report.Increase(saved.Before.Input, log.Totals.Input), report.Increase(saved.Before.Output, log.Totals.Output))
	if log.Totals.CostUSD > 0 { // a model with no known price is not free
		c.report.AddCost(report.Increase(saved.Before.CostUSD, log.Totals.CostUSD))
	}
	saved.Totals = log.Totals
}
