package telegram

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
)

func TestSplitKeepsEveryWordWithinTheLimit(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	pieces := []string{"a", "🙂", "é", "\n", " ", "語"}
	for range 200 {
		var text strings.Builder
		for range random.IntN(12) {
			text.WriteString(strings.Repeat(pieces[random.IntN(len(pieces))], random.IntN(5000)))
		}
		parts := Split(text.String())
		for _, part := range parts {
			if len(utf16.Encode([]rune(part))) > 4096 || strings.TrimSpace(part) == "" || !utf8.ValidString(part) {
				t.Fatalf("Telegram would refuse a part of %d bytes", len(part))
			}
		}
		visible := strings.NewReplacer("\n", "", " ", "").Replace
		if visible(strings.Join(parts, "")) != visible(text.String()) {
			t.Fatal("text was lost")
		}
	}
}
