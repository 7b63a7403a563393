package telegram

// A message about a session names it in a fixed place. A reply brings that text back, so nothing has to be stored to know what it is for.

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"
)

const sessionMark = "· session "

var (
	lastLineMark  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:^|\n)` + sessionMark + `(\S+)$`) })
	firstLineMark = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:(?:✅|⚠).* ` + sessionMark + `(\S+)(?:\n|$)|(?:Started|Queued) \S+ as session (\S+), with the permission)`)
	})
)

// sessionOf returns the session that one of the bot's messages is about, or "".
func sessionOf(text string) string {
	text = strings.TrimSpace(text)
	if match := lastLineMark().FindStringSubmatch(text); match != nil {
		return match[1]
	}
	if match := firstLineMark().FindStringSubmatch(text); match != nil {
		return match[1] + match[2]
	}
	return ""
}

// SplitResult is Split for a session's result. Each part names that session, whatever a runtime has written in it.
func SplitResult(text, name string) []string {
	footer := "\n\n" + sessionMark + name
	parts := splitWithin(text, maxPart-units(footer))
	for i, part := range parts {
		if sessionOf(part) != name {
			parts[i] = strings.TrimRight(part, "\n") + footer
		}
	}
	return parts
}

// unmarked keeps a model's words from passing for a result.
func unmarked(text string) string { return strings.ReplaceAll(text, sessionMark, "session ") }

// followUp sends a reply to the session that it is for, after any turn that is under way.
func (v *visit) followUp(ctx context.Context) (string, error) {
	scope, err := v.scope()
	if err != nil {
		return "", err
	}
	m := v.message
	m.Answers = "" // the runtime wrote that itself
	v.callback.Direct = true
	started, err := scope.Continue(ctx, m.Session, m.withContext(m.Text))
	if err != nil { // whose own advice is for the command line
		return "", fmt.Errorf("%w\n\nTo ask the super-agent instead, write it again, but not as a reply", err)
	}
	return announcement(started), nil
}
