// Package program is apx-pool. apx has parsed the user's words, and passes a role and a pool.Call.
package program

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/install"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/pool/follower"
	"github.com/apx-runtimes/apx/host/internal/pool/link"
	"github.com/apx-runtimes/apx/host/internal/pool/server"
	"github.com/apx-runtimes/apx/host/internal/pool/worker"
	"github.com/apx-runtimes/apx/internal/version"
)

// Main returns the exit status, which means what it does for apx.
func Main(args []string) int {
	if len(args) == 1 && args[0] == "--version" {
		fmt.Println(version.Version)
		return 0
	}
	git.LeaveEnclosingCommand()
	err := play(args)
	if err != nil && !errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, plain.Text("apx: "+err.Error()))
	}
	return fault.ExitStatus(err)
}

func play(args []string) error {
	var call pool.Call
	if len(args) != 2 || json.Unmarshal([]byte(args[1]), &call) != nil {
		return fault.Usage.Errorf("apx starts this program when it needs it; see `apx pool --help`")
	}
	if call.Version > pool.Version {
		return fault.Usage.Errorf("apx-pool is older than apx; install both from one release")
	}
	install.ActFor(call.APX)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process. A service manager may send one twice at once.
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })
	log := hclog.New(&hclog.LoggerOptions{Name: "apx", Level: hclog.Info, Output: os.Stderr})
	switch pool.Role(args[0]) {
	case pool.Serve:
		return server.Serve(ctx, call.Pool, call.Listen, log)
	case pool.Work:
		return worker.Run(ctx, call, log)
	case pool.Follow:
		return follower.Run(ctx, call.Pool, log)
	case pool.Report:
		return printStatus(ctx, call)
	}
	return fault.Usage.Errorf("apx-pool is older than apx; install both from one release")
}

func printStatus(ctx context.Context, call pool.Call) error {
	l, err := link.Dial(ctx, call.Pool)
	if err != nil {
		return err
	}
	defer l.Close()
	status, err := l.Status(ctx, call.Last)
	if err != nil {
		return l.Explain(err)
	}
	return json.NewEncoder(os.Stdout).Encode(status)
}
