package sdk

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestLinesAreTheSameWhereverChunksEnd(t *testing.T) {
	const output = "one\r\n\n🙂 two\n\xff\nlast"
	want := []string{"one", "", "🙂 two", "\xff", "last"}
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		var got []string
		lines := lineSplitter{visit: func(l Line) { got = append(got, string(l.Text)) }}
		for rest := output; rest != ""; {
			n := 1 + random.IntN(len(rest))
			_, _ = lines.Write([]byte(rest[:n]))
			rest = rest[n:]
		}
		if lines.flush(); !slices.Equal(got, want) {
			t.Fatalf("got %q", got)
		}
	}
}

func TestALinePastTheLimitIsPassedOver(t *testing.T) {
	var got []string
	lines := lineSplitter{visit: func(l Line) { got = append(got, string(l.Text)) }}
	megabyte := []byte(strings.Repeat("x", 1<<20))
	for range 65 {
		_, _ = lines.Write(megabyte)
	}
	_, _ = lines.Write([]byte("x\nnext\n"))
	if len(got) != 1 || got[0] != "next" {
		t.Errorf("got %d lines", len(got))
	}
}

func TestJSONKeepsWhatItCanOfAChangedShape(t *testing.T) {
	var event struct{ Count, Type string }
	if !(Line{Text: []byte(`{"count": 3, "type": "result"}`)}).JSON(&event) || event.Type != "result" {
		t.Errorf("got %+v", event)
	}
	for _, text := range []string{"", "3", "null", `{"type": "cut`} {
		if (Line{Text: []byte(text)}).JSON(&event) {
			t.Errorf("%q counted as an object", text)
		}
	}
}
