package engine

import (
	"errors"
	"strings"
	"testing"
)

func TestEachProtocolStopsAnAnswerThatIsTooBig(t *testing.T) {
	pieces := map[string]string{
		chatAPI:      `data: {"choices":[{"delta":{"content":"TEXT"}}]}`,
		responsesAPI: `data: {"type":"response.output_text.delta","delta":"TEXT"}`,
		messagesAPI:  `data: {"type":"content_block_start","content_block":{"type":"text","text":"TEXT"}}`,
		ollamaAPI:    `{"message":{"content":"TEXT"}}`,
	}
	for api, p := range protocols {
		piece := strings.Replace(pieces[api], "TEXT", strings.Repeat("a", 1<<20), 1) + "\n\n"
		shown := 0
		a := &answer{onText: func(text string) { shown += len(text) }}
		err := p.read(strings.NewReader(strings.Repeat(piece, 18)), a)
		if !errors.Is(err, errTooBig) || shown != 16<<20 {
			t.Errorf("%s: %d bytes were shown, and the error is %v", api, shown, err)
		}
	}
}

func TestReasoningCountsTowardsTheLimit(t *testing.T) {
	piece := `data: {"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","text":"` + strings.Repeat("a", 1<<20) + `"}]}}]}` + "\n\n"
	if err := protocols[chatAPI].read(strings.NewReader(strings.Repeat(piece, 18)), &answer{}); !errors.Is(err, errTooBig) {
		t.Errorf("the error is %v", err)
	}
}
