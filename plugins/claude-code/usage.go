package claudecode

import (
	"cmp"
	"strconv"

	"github.com/apx-runtimes/apx/sdk/report"
)

// usage is the accounting in a result.
type usage struct {
	// ByModel covers one turn, sub-agents included. Older releases have only the two fields below it.
	ByModel     modelUsage `json:"model_usage_since_last_result"`
	SessionCost *float64   `json:"total_cost_usd"`
	Usage       *apiUsage
}

type modelUsage map[string]struct {
	InputTokens, CacheReadInputTokens, CacheCreationInputTokens, OutputTokens int64
	CostUSD                                                                   float64
}

func (u modelUsage) tokens() (sum tokens) {
	for _, model := range u {
		sum.input += model.InputTokens + model.CacheReadInputTokens + model.CacheCreationInputTokens
		sum.output += model.OutputTokens
	}
	return sum
}

type apiUsage struct {
	Input      int64 `json:"input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Output     int64 `json:"output_tokens"`
}

func (u apiUsage) tokens() tokens {
	return tokens{input: u.Input + u.CacheRead + u.CacheWrite, output: u.Output}
}

type tokens struct{ input, output int64 }

func (t *tokens) add(other tokens) {
	t.input += other.input
	t.output += other.output
}

func (t tokens) minus(other tokens) tokens {
	return tokens{input: t.input - other.input, output: t.output - other.output}
}

func (t tokens) atLeast(other tokens) tokens {
	return tokens{input: max(t.input, other.input), output: max(t.output, other.output)}
}

// meter turns a session's running cost into one run's.
type meter struct {
	// sessionCost is nil after a run that was stopped before it told what it had spent.
	sessionCost *float64
	counted     bool
	// uncounted has the messages since the last result, by id.
	uncounted map[string]tokens
	// firstMessage marks where this run begins in the transcript.
	firstMessage string
}

const (
	unknownCost = "unknown"
	// These two bound the memory that output of any kind can take.
	maxUncounted = 100_000
	maxMessageID = 200
)

func newMeter(state []byte) meter {
	cost, err := strconv.ParseFloat(cmp.Or(string(state), "0"), 64)
	if err != nil {
		return meter{}
	}
	return meter{sessionCost: &cost}
}

func (m *meter) state() []byte {
	if !m.counted || len(m.uncounted) > 0 || m.sessionCost == nil {
		return []byte(unknownCost)
	}
	return strconv.AppendFloat(nil, *m.sessionCost, 'g', -1, 64)
}

// note keeps a message's usage, which is repeated with each block of its content.
func (m *meter) note(msg message) {
	if msg.ID == "" || msg.Usage == nil || len(msg.ID) > maxMessageID || len(m.uncounted) >= maxUncounted {
		return
	}
	if m.uncounted == nil {
		m.uncounted = map[string]tokens{}
	}
	m.uncounted[msg.ID] = m.uncounted[msg.ID].atLeast(msg.Usage.tokens())
	m.firstMessage = cmp.Or(m.firstMessage, msg.ID)
}

func (m *meter) count(r *report.Report, u usage) {
	clear(m.uncounted)
	if len(u.ByModel) > 0 {
		used := u.ByModel.tokens()
		r.AddTokens(used.input, used.output)
		for _, model := range u.ByModel {
			r.AddCost(model.CostUSD)
		}
	} else {
		if u.Usage != nil {
			used := u.Usage.tokens()
			r.AddTokens(used.input, used.output)
		}
		if u.SessionCost != nil && m.sessionCost != nil {
			r.AddCost(report.Increase(*m.sessionCost, *u.SessionCost))
		}
	}
	// A run that fails to start reports 0, which says nothing about the session.
	if u.SessionCost != nil && *u.SessionCost > 0 {
		m.sessionCost = u.SessionCost
	}
	m.counted = true
}
