package codex

import (
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/apx-runtimes/apx/sdk/settings"
)

var (
	// Codex writes "3:05 PM" for today and "Jan 2nd, 2027 3:05 PM" for any other day, both in local time.
	resetTime = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`[Tt]ry again at (?:(\w{3} \d{1,2})(?:st|nd|rd|th), (\d{4}) )?(\d{1,2}:\d\d [AP]M)`)
	})
	// The API's own words for a rate limit, as in "try again in 1m30.5s" or "try again in 35 seconds".
	resetWait = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`[Tt]ry again in ((?:[\d.]+ ?(?:ms|h|m|s))+)(?:econds?|inutes?|ours?)?\b`)
	})
)

// resetsAt reads when a limit ends from a message that was printed at the given time. It is zero if the message does not say.
func resetsAt(message string, printed time.Time, env map[string]string) time.Time {
	if match := resetWait().FindStringSubmatch(message); match != nil {
		wait, err := time.ParseDuration(strings.ReplaceAll(match[1], " ", ""))
		if err != nil {
			return time.Time{}
		}
		return printed.Add(wait)
	}
	match := resetTime().FindStringSubmatch(message)
	if match == nil {
		return time.Time{}
	}
	zone, err := localZone(env)
	if err != nil { // no time is better than one that is hours off
		return time.Time{}
	}
	day := printed.In(zone).Format("Jan 2 2006")
	if match[1] != "" {
		day = match[1] + " " + match[2]
	}
	reset, err := time.ParseInLocation("Jan 2 2006 3:04 PM", day+" "+match[3], zone)
	if err != nil {
		return time.Time{}
	}
	return reset
}

// localZone is the time zone of a program with this environment.
func localZone(env map[string]string) (*time.Location, error) {
	name, set := env["TZ"]
	if !set {
		return time.Local, nil
	}
	name = strings.TrimPrefix(name, ":")
	if !strings.HasPrefix(name, "/") {
		return time.LoadLocation(name)
	}
	data, err := settings.Read(name)
	if err != nil {
		return nil, err
	}
	return time.LoadLocationFromTZData(name, data)
}
