package service

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/pool"
)

// PoolStatus returns a pool's workers and its queue, with so many of the runs that have ended. It asks apx-pool, which alone links NATS.
func (s Service) PoolStatus(ctx context.Context, name string, last int) (pool.Status, error) {
	p, err := pool.Named(s.Home, name)
	if err != nil {
		return pool.Status{}, err
	}
	if _, err := p.Settings(); err != nil {
		return pool.Status{}, err
	}
	command, err := p.Command(pool.Report, pool.Call{Last: last})
	if err != nil {
		return pool.Status{}, err
	}
	var output, complaint bytes.Buffer
	command.Stdout = &output
	command.Stderr = &complaint
	if err := executor.Run(ctx, command); err != nil {
		return pool.Status{}, cmp.Or(ctx.Err(), reportFailure(err, complaint.String()))
	}
	var status pool.Status
	if err := json.Unmarshal(output.Bytes(), &status); err != nil {
		return pool.Status{}, fmt.Errorf("what %s printed cannot be read: %w", command.Path, err)
	}
	return status, nil
}

// reportFailure prefers the words of apx-pool to its exit status.
func reportFailure(err error, complaint string) error {
	const usageStatus = 2
	complaint = strings.TrimPrefix(strings.TrimSpace(complaint), "apx: ")
	if complaint == "" {
		return err
	}
	if exit, exited := errors.AsType[executor.Exit](err); exited && exit.Code == usageStatus {
		return fault.Usage.Errorf("%s", complaint)
	}
	return errors.New(complaint)
}
