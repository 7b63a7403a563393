package transport

// Resting when a forge asks for it.

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/forge"
)

// maxRest is how long one request waits for rate limits, in all.
const maxRest = time.Minute

// limitedUntil is zero for a failure that is no rate limit.
func limitedUntil(response *http.Response, words string) time.Time {
	status, header := response.StatusCode, response.Header
	if status != http.StatusForbidden && status != http.StatusTooManyRequests && status != http.StatusServiceUnavailable {
		return time.Time{}
	}
	// The forge's times are by its own clock, which may differ from this one.
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	var rest time.Duration
	if seconds, err := strconv.ParseInt(header.Get("Retry-After"), 10, 32); err == nil {
		rest = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		rest = at.Sub(now)
	} else if reset, err := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64); err == nil && header.Get("X-RateLimit-Remaining") == "0" {
		rest = time.Unix(reset, 0).Sub(now)
	} else if status == http.StatusTooManyRequests || strings.Contains(strings.ToLower(words), "rate limit") {
		rest = time.Minute
	} else {
		return time.Time{}
	}
	return time.Now().Add(min(max(rest, time.Second), time.Hour))
}

// rest sends nothing while a limit lasts, since GitHub may ban a client that does. It takes what it waits from patience.
func (t *Transport) rest(ctx context.Context, patience *time.Duration) error {
	t.mutex.Lock()
	until := t.restUntil
	t.mutex.Unlock()
	left := time.Until(until)
	if left <= 0 {
		return nil
	}
	if left > *patience {
		return t.limited(until)
	}
	*patience -= left
	return t.sleep(ctx, left)
}

func (t *Transport) limited(until time.Time) error {
	return &forge.Unavailable{Until: until, Err: fmt.Errorf("the token from %s has reached a rate limit of %s; try again at %s",
		t.access.TokenSource, t.api.Host, until.Format(time.TimeOnly))}
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}
