// Package supervisor is the process that sees one chain of attempts through, whatever becomes of the command that started it.
package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/run"
)

// reportDescriptor is the pipe to the process that gave the order.
const reportDescriptor = 3

// Main is the whole life of a supervisor. It reads a run.Order from stdin, and a signal cancels the run.
func Main() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // the terminal that gets its log may go away
	syscall.CloseOnExec(reportDescriptor)
	sender := os.NewFile(reportDescriptor, "reports")
	defer sender.Close()
	tell := func(report run.Report) {
		report.Version = run.OrderVersion
		_ = json.NewEncoder(sender).Encode(report) // the sender may be gone, and the run does not depend on it
	}

	var order run.Order
	if err := json.NewDecoder(os.Stdin).Decode(&order); err != nil {
		return fmt.Errorf("%s is for apx's own use: %w", run.SupervisorCommand, err)
	}
	if err := supervise(ctx, order, tell); err != nil {
		tell(run.Report{Error: &fault.Error{Kind: fault.KindOf(err), Message: err.Error()}})
	}
	return nil
}

// supervise gives an error only if the run has not started.
func supervise(ctx context.Context, order run.Order, tell func(run.Report)) error {
	if order.Version != run.OrderVersion {
		return errors.New("another version of apx has been installed since the one that asked for this run was started; " +
			"start that one again: `apx daemon restart` for the daemon, or the same `apx batch run` for a batch")
	}
	if len(run.SplitRuntimes(order.Runtime)) == 0 {
		return errors.New("the order names no runtime")
	}
	process.Adopt()
	c, err := newChain(order)
	if err != nil {
		return err
	}
	claimed, existing, err := claimFolder(ctx, c.store, order.UUID, order.Sender.LogLevel)
	if err != nil {
		return err
	}
	if existing != nil {
		tell(run.Report{Chain: run.Chain{Record: *existing}, StartedBefore: true})
		return nil
	}
	begin := c.startFirst
	if order.Queue {
		begin = c.joinQueue
	}
	first, err := begin(ctx, claimed)
	if err != nil {
		c.giveUpStart(ctx)
		claimed.discard()
		return err
	}
	c.reportStart = sync.OnceFunc(func() {
		tell(run.Report{
			Chain:         run.Chain{Record: first.Record, Live: true, Warnings: first.Plan.Warnings},
			FailedToStart: first.Journal.Failure != nil && len(c.chooser.Spares) == 0,
		})
	})
	if order.Queue {
		c.reportStart()
		first = c.takeTurn(ctx, first)
	}
	if ended, saved := c.finish(ctx, first); !saved {
		tell(run.Report{Chain: ended})
	}
	return nil
}
