// Package quota remembers which runtimes are spent, so that each run need not find that out by failing.
// What it cannot write or read only costs such a failure, so it reports no error.
package quota

import (
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
)

const (
	firstPause   = 30 * time.Second
	longestPause = 15 * time.Minute
)

// Pause is how long to wait for a quota whose reset is not known, after so many such waits.
func Pause(earlier int) time.Duration {
	length := firstPause
	for range earlier {
		length = min(2*length, longestPause)
	}
	return length
}

// Quota is that of a runtime with one model, since services count each model by itself.
type Quota struct{ path string }

// Of returns a quota. The model is empty for the runtime's usual one.
func Of(h home.Home, runtime, model string) Quota {
	name := runtime
	if model != "" {
		name += "@" + url.PathEscape(model)
	}
	return Quota{path: h.Path("cache", "spent", name)}
}

// SpentUntil returns the time of the reset, or zero if the quota is not known to be spent now.
func (q Quota) SpentUntil() time.Time {
	text, err := files.Read(q.path)
	if err != nil {
		return time.Time{}
	}
	until, err := time.Parse(time.RFC3339Nano, string(text))
	if err != nil || !until.After(time.Now()) {
		return time.Time{}
	}
	return until
}

// Spend notes that the quota is spent until a time, and tells whether it could.
func (q Quota) Spend(until time.Time) bool {
	if err := os.MkdirAll(filepath.Dir(q.path), files.PrivateDir); err != nil {
		return false
	}
	return files.Swap(q.path, []byte(until.Format(time.RFC3339Nano))) == nil
}

// Restore notes that the runtime answers again, unless it has been spent since the run that shows it began.
func (q Quota) Restore(began time.Time) {
	if info, err := os.Stat(q.path); err == nil && info.ModTime().Before(began) {
		_ = os.Remove(q.path)
	}
}

// Clock is a reset as a user reads it.
func Clock(reset time.Time) string { return reset.Local().Format("2006-01-02 15:04:05 MST") }
