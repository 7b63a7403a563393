package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/daemon"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/plain"
)

type daemonCmd struct {
	Start   daemonStartCmd   `cmd:"" help:"Start the daemon, unless it is running."`
	Stop    daemonStopCmd    `cmd:"" help:"Stop the daemon. Runs go on."`
	Restart daemonRestartCmd `cmd:"" help:"Stop and start it, to take up a changed configuration."`
	Status  daemonStatusCmd  `cmd:"" help:"Show whether it runs, and which results are still to be delivered."`
	Logs    daemonLogsCmd    `cmd:"" help:"Show its log."`
}

func (daemonCmd) Help() string { return example("apx daemon start", "apx daemon status") }

// daemonLogLevel is info, unless more is asked for.
func (a *app) daemonLogLevel() hclog.Level { return min(a.logLevel, hclog.Info) }

type daemonStartCmd struct {
	Foreground bool `help:"Stay in the foreground and log to stderr, for systemd and launchd."`
}

func (daemonStartCmd) Help() string { return example("apx daemon start") }

func (cmd *daemonStartCmd) Run(a *app) error {
	if cmd.Foreground {
		ctx, stop := interruptible()
		defer stop()
		return daemon.Serve(ctx, a.home, hclog.New(&hclog.LoggerOptions{Level: a.daemonLogLevel(), Output: a.stderr}))
	}
	state, already, err := daemon.Start(context.Background(), a.home, a.daemonLogLevel())
	if err != nil {
		return err
	}
	chain := "has started"
	if already {
		chain = "is running already"
	}
	a.printf("The daemon %s at %s (pid %d).", chain, state.URL, state.Process.PID)
	return nil
}

type daemonStopCmd struct{}

func (daemonStopCmd) Help() string { return example("apx daemon stop") }

func (daemonStopCmd) Run(a *app) error {
	wasRunning, err := daemon.Stop(context.Background(), a.home)
	if err == nil {
		chain := "was not running"
		if wasRunning {
			chain = "has stopped"
		}
		a.printf("The daemon %s.", chain)
	}
	return err
}

type daemonRestartCmd struct{}

func (daemonRestartCmd) Help() string {
	return "If the configuration has a mistake, the daemon is left running." + example("apx daemon restart")
}

func (daemonRestartCmd) Run(a *app) error {
	if err := daemon.Check(a.home); err != nil {
		return err
	}
	if _, err := daemon.Stop(context.Background(), a.home); err != nil {
		return err
	}
	return (&daemonStartCmd{}).Run(a)
}

type daemonStatusCmd struct{ jsonFlag }

func (daemonStatusCmd) Help() string {
	return "It exits 1 if the daemon is not running." + example("apx daemon status")
}

func (cmd *daemonStatusCmd) Run(a *app) error {
	status, err := daemon.StatusOf(a.home)
	if err != nil {
		return err
	}
	if !cmd.JSON {
		printDaemonStatus(a, status)
	} else if err := a.printJSON(status); err != nil {
		return err
	}
	if !status.Running {
		return exitStatus(fault.ExitFailed)
	}
	return nil
}

func printDaemonStatus(a *app, status daemon.Status) {
	if status.Running {
		a.printf("running at %s (pid %d, version %s, up %s)", status.URL, status.PID, status.Version, time.Since(*status.Started).Round(time.Second))
		if len(status.Channels) == 0 {
			a.printf("telegram: off")
		}
	} else {
		a.printf("not running; start it with `apx daemon start`")
	}
	for _, name := range slices.Sorted(maps.Keys(status.Channels)) {
		a.printf("telegram %s: %s", name, cmp.Or(status.Channels[name], "polling"))
	}
	for _, p := range status.Pending {
		standing := "pending"
		if p.Undeliverable {
			standing = "undeliverable"
		}
		a.printf("%s: session %s (%s) for chat %d%s", standing, p.ID, p.Runtime, p.Chat, strings.TrimSuffix(": "+p.Problem, ": "))
	}
}

type daemonLogsCmd struct {
	Tail   uint `short:"n" default:"50" placeholder:"N" help:"How many lines to show, 50 by default."`
	Follow bool `short:"f" help:"Go on as it grows."`
}

func (daemonLogsCmd) Help() string { return example("apx daemon logs -f") }

func (cmd *daemonLogsCmd) Run(a *app) error {
	log, err := os.Open(daemon.LogPath(a.home))
	if errors.Is(err, fs.ErrNotExist) {
		return fault.NotFound.Errorf("there is no log yet; `apx daemon start` begins one, and in the foreground the daemon logs to stderr")
	} else if err != nil {
		return err
	}
	defer log.Close()
	text, err := io.ReadAll(log)
	lines := slices.Collect(strings.Lines(string(text)))
	a.printText(strings.Join(lines[len(lines)-int(min(uint(len(lines)), cmd.Tail)):], ""))
	for cmd.Follow && err == nil {
		time.Sleep(100 * time.Millisecond)
		text, err = io.ReadAll(log)
		_, _ = a.stdout.WriteString(plain.Text(string(text)))
		err = cmp.Or(err, a.stdout.Flush())
	}
	return err
}
