package transcript

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/apx-runtimes/apx/internal/wire"
)

// briefSize bounds the lists of a brief, in bytes.
const briefSize = 24 << 10

// Brief is the summary as text for a model. It says what it leaves out.
func (s Summary) Brief() string {
	return s.brief(section("Last reply", s.LastReply), "the replies before the last")
}

// brief puts texts after the lists. omitted says what those lack.
func (s Summary) brief(texts, omitted string) string {
	var text strings.Builder
	writeList(&text, "What was asked", s.Asked, briefSize/2)
	writeList(&text, "Tool calls", s.Steps, briefSize/6)
	writeList(&text, "Files read or changed", s.Files, briefSize/12)
	text.WriteString(texts)
	outcome := string(s.Status) + ": " + wire.Clip(cmp.Or(s.Error, s.Result), 1000)
	text.WriteString(section("Outcome", strings.TrimSuffix(outcome, ": ")))
	fmt.Fprintf(&text, "Left out: the output of tools, %s, and the end of any text that stops with an ellipsis.", omitted)
	if s.Omitted > 0 {
		fmt.Fprintf(&text, " So are %d older prompts and tool calls.", s.Omitted)
	}
	return text.String()
}

func section(title, body string) string {
	if body == "" {
		return ""
	}
	return "## " + title + "\n\n" + body + "\n\n"
}

// writeList keeps to a budget in bytes. The first item says most about the task, and the latest ones about where it stands.
func writeList(text *strings.Builder, title string, items []string, budget int) {
	const bullet = len("- \n")
	if len(items) == 0 {
		return
	}
	first := wire.Clip(items[0], budget/2)
	budget -= len(first)
	latest := len(items)
	for latest > 1 && budget > len(items[latest-1])+bullet {
		latest--
		budget -= len(items[latest]) + bullet
	}
	fmt.Fprintf(text, "## %s\n\n- %s\n", title, first)
	if latest > 1 {
		fmt.Fprintf(text, "- (%d left out here)\n", latest-1)
	}
	for _, item := range items[latest:] {
		text.WriteString("- " + item + "\n")
	}
	text.WriteString("\n")
}
