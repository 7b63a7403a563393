package codex

// Codex prints its tokens only at the end, as the totals of the thread, and without those of its sub-agents. Its log has each request's.

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/report"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// usageLog is the part of the log that has no prompts, and no output of tools.
const usageLog = "codex_otel.trace_safe"

// totals cover a whole thread.
type totals struct {
	Input  int64 `json:"input_tokens"`
	Cached int64 `json:"cached_input_tokens"`
	Output int64 `json:"output_tokens"`
}

// since returns what a thread has used after the totals in a run's state, or nothing if either is unknown.
func (t *totals) since(state []byte) report.Tally {
	before := new(totals)
	if len(state) > 0 && json.Unmarshal(state, &before) != nil || before == nil || t == nil {
		return nil
	}
	if t.Input < before.Input || t.Output < before.Output { // Codex has started counting afresh.
		before = new(totals)
	}
	return report.Tally{{InputTokens: t.Input - before.Input, CachedTokens: max(0, t.Cached-before.Cached), OutputTokens: t.Output - before.Output}}
}

var logField = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(` (\w+)=(\S+)`) })

// loggedUsage reads a line of standard error, and tells whether it is one of usageLog. Most of those have no usage.
func loggedUsage(text []byte) (usage *sdk.Usage, logged bool) {
	_, entry, logged := bytes.Cut(text, []byte(" "+usageLog+":"))
	if !bytes.Contains(entry, []byte(" event.kind=response.completed input_token_count=")) {
		return nil, logged
	}
	fields := map[string]string{}
	for _, match := range logField().FindAllSubmatch(entry, -1) {
		fields[string(match[1])] = string(match[2])
	}
	count := func(name string) int64 {
		number, _ := strconv.ParseInt(fields[name+"_token_count"], 10, 64) // One that is missing is 0.
		return number
	}
	return &sdk.Usage{Model: fields["model"], InputTokens: count("input"), CachedTokens: count("cached"), OutputTokens: count("output")}, true
}

// configuredModel is the model that the user's arguments or settings name, or "" for the one that codex would choose.
func configuredModel(c sdk.Context, args []string) string {
	for _, model := range slices.Backward(settings.FlagValues(args, "--model", "-m")) {
		return model
	}
	layers, _ := userLayers(c, args) // Codex reports a broken file itself.
	return lastOf(layers, "model", "")
}
