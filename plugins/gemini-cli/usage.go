package geminicli

// Gemini prints its tokens only at the end. Until then, and for a run that is stopped, they are in the transcripts alone.

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/report"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// counts are tokens as the result has them. Only Total includes thinking, which is billed as output.
type counts struct {
	Input  int64 `json:"input_tokens"`
	Output int64 `json:"output_tokens"`
	Total  int64 `json:"total_tokens"`
	Cached int64
}

func (c counts) usage(model string) sdk.Usage {
	return sdk.Usage{Model: model, InputTokens: c.Input, CachedTokens: c.Cached, OutputTokens: max(c.Output, c.Total-c.Input)}
}

// stats are the tokens of a run that has ended by itself.
type stats struct {
	counts
	Models map[string]counts
}

// tallies has them for each model, and in all.
func (s *stats) tallies() (byModel, whole report.Tally) {
	if s == nil {
		return nil, nil
	}
	for _, model := range slices.Sorted(maps.Keys(s.Models)) {
		byModel.Add(s.Models[model].usage(model))
	}
	return byModel, report.Tally{s.usage("")}
}

// usageLog follows the tokens of one run in the transcripts of its session and of its sub-agents.
type usageLog struct {
	tally report.Tally
	// offsets has how far each file has been read.
	offsets map[string]int64
	// counted has the ids of the answers. Gemini writes one again each time that it changes.
	counted map[string]bool
}

// readOn returns the tokens of the answers since a time, which is written as gemini writes them.
func (l *usageLog) readOn(transcript, sessionID, since string) report.Tally {
	if transcript == "" || since == "" {
		return nil
	}
	if l.offsets == nil {
		l.offsets, l.counted = map[string]int64{}, map[string]bool{}
	}
	l.readFile(transcript, since)
	for _, path := range sdk.FindFiles(filepath.Join(filepath.Dir(transcript), filepath.Base(sessionID)), "*.jsonl") {
		l.readFile(path, since)
	}
	return l.tally
}

func (l *usageLog) readFile(path, since string) {
	file, err := settings.OpenPlain(path)
	if err != nil {
		return
	}
	defer file.Close()
	if _, err := file.Seek(l.offsets[path], io.SeekStart); err != nil {
		return
	}
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxLogLine)
	for offset := l.offsets[path]; lines.Scan(); offset += int64(len(lines.Bytes())) + 1 {
		l.offsets[path] = offset // The last line may be incomplete, so it is read again.
		var answer struct {
			ID, Timestamp, Model string
			Tokens               *struct{ Input, Output, Cached, Total int64 }
		}
		hasTokens := bytes.Contains(lines.Bytes(), []byte(`"tokens"`)) && sdk.Line{Text: lines.Bytes()}.JSON(&answer) && answer.Tokens != nil
		if t := answer.Tokens; hasTokens && answer.Timestamp >= since && !l.counted[answer.ID] {
			l.counted[answer.ID] = true
			l.tally.Add(counts{Input: t.Input, Output: t.Output, Cached: t.Cached, Total: t.Total}.usage(answer.Model))
		}
	}
}

// configuredModel is the model that the user's arguments, variables or settings name, or "" for the one that gemini would choose.
func configuredModel(c sdk.Context, args []string) string {
	for _, model := range slices.Backward(settings.FlagValues(args, "--model", "-m")) {
		return model
	}
	var user struct{ Model struct{ Name string } }
	_ = settings.ReadJSON(filepath.Join(home(c), "settings.json"), &user) // Gemini reports a broken file itself.
	return cmp.Or(c.Env["GEMINI_MODEL"], user.Model.Name)
}
