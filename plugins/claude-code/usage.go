package claudecode

import (
	"cmp"
	"strconv"

	"github.com/apx-runtimes/apx/plugins/internal/report"
)

// usage is the accounting in a result.
type usage struct {
	// ByModel covers one turn, sub-agents included. Older releases have only the two fields below it.
	ByModel map[string]struct {
		InputTokens, CacheReadInputTokens, CacheCreationInputTokens, OutputTokens int64
		CostUSD                                                                   float64
	} `json:"model_usage_since_last_result"`
	SessionCost *float64 `json:"total_cost_usd"`
	Usage       *struct {
		Input      int64 `json:"input_tokens"`
		CacheRead  int64 `json:"cache_read_input_tokens"`
		CacheWrite int64 `json:"cache_creation_input_tokens"`
		Output     int64 `json:"output_tokens"`
	}
}

// meter turns a session's running cost into one run's.
type meter struct {
	// sessionCost is nil after a run that was stopped before it told what it had spent.
	sessionCost *float64
	counted     bool
}

const unknownCost = "unknown"

func newMeter(state []byte) meter {
	cost, err := strconv.ParseFloat(cmp.Or(string(state), "0"), 64)
	if err != nil {
		return meter{}
	}
	return meter{sessionCost: &cost}
}

func (m *meter) state() []byte {
	if !m.counted || m.sessionCost == nil {
		return []byte(unknownCost)
	}
	return strconv.AppendFloat(nil, *m.sessionCost, 'g', -1, 64)
}

func (m *meter) count(r *report.Report, u usage) {
	for _, model := range u.ByModel {
		r.AddTokens(model.InputTokens+model.CacheReadInputTokens+model.CacheCreationInputTokens, model.OutputTokens)
		r.AddCost(model.CostUSD)
	}
	if len(u.ByModel) == 0 {
		if t := u.Usage; t != nil {
			r.AddTokens(t.Input+t.CacheRead+t.CacheWrite, t.Output)
		}
		if u.SessionCost != nil && m.sessionCost != nil {
			r.AddCost(report.Since(*m.sessionCost, *u.SessionCost))
		}
	}
	// A run that fails to start reports 0, which says nothing about the session.
	if u.SessionCost != nil && *u.SessionCost > 0 {
		m.sessionCost = u.SessionCost
	}
	m.counted = true
}
