package report

import (
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/apx-runtimes/apx/sdk"
)

// Phrases are the words by which a CLI tells one kind of failure. They are in lower case.
type Phrases struct {
	Kind  sdk.FailureKind
	Words []string
}

// KindOf returns the kind of the first entry that the message has a phrase of, or "" if there is none.
func KindOf(message string, list []Phrases) sdk.FailureKind {
	message = strings.ToLower(clip(message))
	for _, entry := range list {
		for _, words := range entry.Words {
			if strings.Contains(message, words) {
				return entry.Kind
			}
		}
	}
	return ""
}

var namedWait = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i:retry|try again|resets?) (?:in|after) ((?:[\d.]+(?:h|ms|m|s))+)\b`)
})

// namedDate is how Anthropic's API tells the end of a spend limit, through whichever CLI.
var namedDate = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`regain access on (\d{4}-\d\d-\d\d at \d\d:\d\d) UTC`)
})

// ResetTime returns the date that a service's message names, or else adds its wait, as in "retry in 1h2m3.5s",
// to the time of the message. It is zero if there is neither.
func ResetTime(message string, said time.Time) time.Time {
	if match := namedDate().FindStringSubmatch(message); match != nil {
		date, _ := time.Parse("2006-01-02 at 15:04", match[1]) // zero for a date that does not exist
		return date
	}
	match := namedWait().FindStringSubmatch(clip(message))
	if match == nil || said.IsZero() {
		return time.Time{}
	}
	wait, err := time.ParseDuration(match[1])
	if err != nil {
		return time.Time{}
	}
	return said.Add(wait)
}

// StartAnswer notes that the model has begun to answer. After a retry it returns a text event with no text: apx waits for
// text or a tool call before it trusts the CLI again, and some CLIs print those only minutes later, once they are complete.
func (r *Report) StartAnswer() []sdk.Event {
	if r.lastRetry == nil {
		return nil
	}
	r.lastRetry = nil
	return []sdk.Event{{Type: sdk.EventText}}
}
