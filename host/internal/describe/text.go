// Package describe writes of a run's work for others to read: in a commit's message, and in Markdown.
package describe

import (
	"regexp"
	"strings"
	"sync"

	"github.com/apx-runtimes/apx/host/internal/plain"
)

// QuotedLength bounds each text that is quoted, in characters.
const QuotedLength = 2000

// Start cuts a text that is longer than QuotedLength.
func Start(text string) string {
	if runes := []rune(text[:min(len(text), 4*QuotedLength+4)]); len(runes) > QuotedLength {
		return string(runes[:QuotedLength]) + "…"
	}
	return text
}

// Quoted indents the start of a text, so that none of its lines passes for a trailer in a message, or for anything but code in Markdown.
func Quoted(text string) string {
	lines := strings.Split(plain.Text(Start(text)), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight("    "+line, " \t")
	}
	return strings.Join(lines, "\n")
}

// Code makes a text one span of code.
func Code(text string) string {
	if text = plain.Line(text, 300); text == "" {
		return ""
	}
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}

// TableRow is one line of a table in Markdown.
func TableRow(cells ...string) string {
	var row strings.Builder
	for _, cell := range cells {
		row.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
	}
	return row.String() + "|\n"
}

// actedOn has the two halves of what a forge acts on: a mention, an issue by its number or its address, an entity that could spell
// one of those, and the words that switch CI off or name an author.
var actedOn = sync.OnceValue(func() (patterns []*regexp.Regexp) {
	for _, pattern := range []string{
		`(\B@)(\w)`, `([#!]|\bGH-|/issues/|/pulls?/)(\d)`, `(&)(#x|num;|commat;)`, `(\[)(skip[ -]|no[ -]ci|ci[ -]skip|actions[ -]skip)`, `(skip-checks|co-authored-by)(:)`,
	} {
		patterns = append(patterns, regexp.MustCompile("(?i)"+pattern))
	}
	return patterns
})

// Inert keeps a forge from acting on a text, by putting a character with no width between those halves. Quoting is not enough for that:
// a commit's message is no Markdown, and a description may become one.
func Inert(text string) string {
	text = plain.Text(text)
	for _, pattern := range actedOn() {
		text = pattern.ReplaceAllString(text, "${1}\u2060${2}")
	}
	return text
}
