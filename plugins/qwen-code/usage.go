package qwencode

// Qwen's events leave out side requests, such as those for automatic memory, and its result has the totals of the whole session.
// Its transcript has every request.

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/report"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// counts are tokens as the events have them. With some providers, only Total includes thinking.
type counts struct {
	Input  int64 `json:"input_tokens"`
	Cached int64 `json:"cache_read_input_tokens"`
	Output int64 `json:"output_tokens"`
	Total  int64 `json:"total_tokens"`
}

func (c counts) usage(model string) sdk.Usage {
	return sdk.Usage{Model: model, InputTokens: c.Input, CachedTokens: c.Cached, OutputTokens: max(c.Output, c.Total-c.Input)}
}

// loggedRequests returns the tokens of a transcript's requests but for the first few, and how many requests it has.
func loggedRequests(transcript string, skipped int) (tally report.Tally, requests int) {
	// What cannot be read has none.
	_ = sdk.ReadLines(transcript, func(line sdk.Line) {
		const name = "qwen-code.api_response"
		var entry struct {
			SystemPayload struct {
				UIEvent struct {
					Name   string `json:"event.name"`
					Model  string
					Input  int64 `json:"input_token_count"`
					Cached int64 `json:"cached_content_token_count"`
					Output int64 `json:"output_token_count"`
					Total  int64 `json:"total_token_count"`
				}
			}
		}
		if !bytes.Contains(line.Text, []byte(name)) || !line.JSON(&entry) || entry.SystemPayload.UIEvent.Name != name {
			return
		}
		requests++
		if e := entry.SystemPayload.UIEvent; requests > skipped {
			tally.Add(counts{Input: e.Input, Cached: e.Cached, Output: e.Output, Total: e.Total}.usage(e.Model))
		}
	})
	return tally, requests
}

// stateBefore is the state of a follow-up: how many requests its session has made.
func stateBefore(c sdk.Context, sessionID string) []byte {
	_, requests := loggedRequests(transcriptPath(c, sessionID), 0)
	return strconv.AppendInt(nil, int64(requests), 10)
}

// setUsage gives a result the run's own tokens.
func (r *reader) setUsage(result *sdk.Result, state []byte) {
	var logged, total report.Tally
	if before, err := strconv.Atoi(cmp.Or(string(state), "0")); err == nil {
		logged, _ = loggedRequests(result.TranscriptPath, before)
	}
	if r.total != nil && len(state) == 0 {
		total.Add(r.total.usage(""))
	}
	report.SetUsage(result, logged, r.requests, total)
}

// configuredModel is the model that the user's arguments, variables or settings name, or "" for the one that qwen would choose.
func configuredModel(c sdk.Context, args []string) string {
	for _, model := range slices.Backward(settings.FlagValues(args, "--model", "-m")) {
		return model
	}
	var user struct{ Model struct{ Name string } }
	_ = settings.ReadJSON(filepath.Join(home(c), "settings.json"), &user) // Qwen reports a broken file itself.
	return cmp.Or(user.Model.Name, c.Env["OPENAI_MODEL"], c.Env["QWEN_MODEL"])
}
