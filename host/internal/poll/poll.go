// Package poll waits for what no event announces.
package poll

import (
	"context"
	"time"
)

// Until calls done, less and less often, until it says so or fails, or ctx is done. It always calls it once.
// It overshoots by a twentieth of the wait, or 50 ms if that is less.
func Until(ctx context.Context, done func() (bool, error)) error {
	for began := time.Now(); ; {
		if finished, err := done(); finished || err != nil {
			return err
		}
		if !Sleep(ctx, min(max(time.Since(began)/20, time.Millisecond), 50*time.Millisecond)) {
			return context.Cause(ctx)
		}
	}
}

// Sleep is false if ctx is done first.
func Sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
