package mcp

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/apx-runtimes/apx/host/internal/run"
)

// progressInterval is well below any client's idle timer.
const progressInterval = 5 * time.Second

// progress tells a client that its call is alive. It goes by the clock, since a runtime can think in silence for minutes.
type progress struct {
	// subject gets what the call is waiting for.
	subject chan string
	done    chan struct{}
	sending sync.WaitGroup
}

// reportProgress sends nothing to a client that has not asked for it. The caller must call stop before it answers.
func reportProgress(ctx context.Context, request *mcp.CallToolRequest) *progress {
	p := &progress{subject: make(chan string, 1), done: make(chan struct{})}
	if request.Params.GetProgressToken() != nil {
		p.sending.Go(func() { p.send(ctx, request) })
	}
	return p
}

// runStarted may be called once.
func (p *progress) runStarted(started run.Chain) {
	p.subject <- fmt.Sprintf("session %s, started on %s", started.Record.ID, started.Record.Runtime)
}

func (p *progress) stop() {
	close(p.done)
	p.sending.Wait()
}

func (p *progress) send(ctx context.Context, request *mcp.CallToolRequest) {
	began := time.Now()
	ticks := time.Tick(progressInterval)
	subject := request.Params.Name
	for count := 1; ; count++ {
		select {
		case subject = <-p.subject:
		case <-ticks:
		case <-p.done:
			return
		case <-ctx.Done():
			return
		}
		// A client that has gone cancels the call.
		_ = request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{
			ProgressToken: request.Params.GetProgressToken(),
			Progress:      float64(count),
			Message:       fmt.Sprintf("Waiting for %s (%s)", subject, time.Since(began).Round(time.Second)),
		})
	}
}
