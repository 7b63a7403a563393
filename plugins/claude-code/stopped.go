package claudecode

import (
	"bytes"

	"github.com/apx-runtimes/apx/sdk"
)

// settle accounts for the messages that no result has counted, because the run was stopped.
func (m *meter) settle(result *sdk.Result) {
	if len(m.uncounted) == 0 {
		return
	}
	before, after := m.readTranscript(result.TranscriptPath)
	var used tokens
	if result.InputTokens != nil {
		used = tokens{input: *result.InputTokens, output: *result.OutputTokens}
	}
	for _, message := range m.uncounted {
		used.add(message)
	}
	result.CostUSD = nil
	if after != nil && after.Cost > before.Cost {
		// The totals have the requests that the output does not show, and lack one that was cut off.
		used = used.atLeast(after.ByModel.tokens().minus(before.ByModel.tokens()))
		result.CostUSD = new(after.Cost - before.Cost)
	}
	result.InputTokens = &used.input
	result.OutputTokens = &used.output
}

// sessionTotals is what Claude Code adds to the transcript as it exits, unless it is killed outright.
type sessionTotals struct {
	Cost    float64    `json:"totalCostUSD"`
	ByModel modelUsage `json:"modelUsage"`
}

// readTranscript returns the session's totals before and after this run. It also corrects the uncounted messages:
// the output shows a message before its length is known, and the transcript has the final count.
func (m *meter) readTranscript(path string) (before sessionTotals, after *sessionTotals) {
	reachedRun := false
	// Without a transcript, the counts in the output stand.
	_ = sdk.ReadLines(path, func(line sdk.Line) {
		var entry struct {
			Type    string
			Message message
			sessionTotals
		}
		hasCounts := bytes.Contains(line.Text, []byte(`"usage"`)) || bytes.Contains(line.Text, []byte(`"cost-state"`))
		if !hasCounts || !line.JSON(&entry) {
			return
		}
		id := entry.Message.ID
		_, uncounted := m.uncounted[id]
		switch {
		case entry.Type == "cost-state" && !reachedRun:
			before = entry.sessionTotals
		case entry.Type == "cost-state" && after == nil:
			after = &entry.sessionTotals
		case uncounted:
			m.note(entry.Message)
			reachedRun = true
			after = nil
		case id != "" && id == m.firstMessage:
			reachedRun = true
		}
	})
	return before, after
}
