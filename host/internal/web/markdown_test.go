package web

import (
	"runtime"
	"strings"
	"testing"
)

func table(columns, rows int) string {
	return strings.Repeat("|a", columns) + "\n" + strings.Repeat("|-", columns) + "\n" + strings.Repeat("a\n", rows)
}

func TestMarkdownThatWouldSwellIsShownAsText(t *testing.T) {
	for name, text := range map[string]string{
		"short rows":             table(700, 700),
		"short rows, 120 KB":     table(20_000, 20_000),
		"short rows in a quote":  "> " + strings.ReplaceAll(table(700, 700), "\n", "\n> "),
		"many tables":            strings.Repeat(table(100, 100)+"\n", 50),
		"a link, used often":     "[a]: https://example.com/" + strings.Repeat("a", 8000) + "\n\n" + strings.Repeat("[a] ", 2000),
		"an image, used often":   "[a]: " + strings.Repeat("a", 8000) + "\n\n" + strings.Repeat("![a] ", 2000),
		"quotes within quotes":   strings.Repeat(">", 100_000) + "a",
		"blank lines in a list":  strings.Repeat("- ", 1000) + "a" + strings.Repeat("\n", 2000),
		"numbered lists, nested": strings.Repeat("1. ", 1000) + "a",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		html := Markdown(text)
		runtime.ReadMemStats(&after)
		if !strings.HasPrefix(html, "<pre>") {
			t.Errorf("%s: %d bytes were rendered as %d", name, len(text), len(html))
		}
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 32<<20 {
			t.Errorf("%s: %d bytes took %d MiB", name, len(text), allocated>>20)
		}
	}
}

// The renderer has a buffer, so the limit may be met only by its last write.
func TestHTMLAtTheLimitIsNeverCutShort(t *testing.T) {
	definition := "[a]: https://example.com/" + strings.Repeat("a", 400) + "\n\n"
	rendered := 0
	for uses := 70; uses < 110; uses++ {
		html := Markdown(definition + strings.Repeat("[a] ", uses))
		if strings.HasSuffix(html, "</p>\n") {
			rendered++
		} else if !strings.HasPrefix(html, "<pre>") {
			t.Errorf("with %d links, the HTML ends in %q", uses, html[len(html)-20:])
		}
	}
	if rendered == 0 || rendered == 40 {
		t.Errorf("%d of 40 were rendered, so the limit was not crossed", rendered)
	}
}

func TestLargeOrdinaryMarkdownIsRendered(t *testing.T) {
	var outline strings.Builder
	for level := range 20 {
		outline.WriteString(strings.Repeat("  ", level) + "- item\n")
	}
	for _, c := range []struct {
		text, tag string
		count     int
	}{
		{"a|b|c|d|e\n-|:-|-:|-|-\n" + strings.Repeat("one|two|three|4|5\n", 3000), "<td", 15_000},
		{table(20, 20), "<td", 400},
		{outline.String(), "<ul>", 20},
		{strings.Repeat("- [x] See www.example.com\n", 4000), "<a ", 4000},
		{"```\n" + table(700, 700) + strings.Repeat(">", 200) + "\n```\n", "<code>", 1},
	} {
		if got := strings.Count(Markdown(c.text), c.tag); got != c.count {
			t.Errorf("%.40q has %s %d times, want %d", c.text, c.tag, got, c.count)
		}
	}
}

// FuzzMarkdown starts from text at the limits, where the parser is handed a tree that has been cut short.
func FuzzMarkdown(f *testing.F) {
	f.Add(strings.Repeat("- ", 32) + "a\n" + strings.Repeat("  ", 32) + "- b\n-\n> c")
	f.Add(">" + strings.Repeat("1. > ", 22) + "a\n---\n")
	f.Add("[a]: b\n" + table(150, 150) + "=\n[a]")
	f.Fuzz(func(t *testing.T, text string) {
		// An invalid byte becomes three before the limit is worked out.
		if html := Markdown(text); len(html) > maxHTML(3*len(text)) {
			t.Errorf("%d bytes were rendered as %d", len(text), len(html))
		}
	})
}
