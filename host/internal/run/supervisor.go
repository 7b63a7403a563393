package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/google/uuid"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/probe"
	"github.com/apx-runtimes/apx/sdk"
)

// outputReserve is disk space held for the CLI's output, so that a disk that fills up later does not cost the reply.
const outputReserve = 4 << 20

// Supervise is the whole life of a supervisor: it reads an order from stdin, and reports on descriptor 3.
func Supervise() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // the terminal that gets its log may go away
	syscall.CloseOnExec(3)
	launcher := os.NewFile(3, "launcher")
	defer launcher.Close()
	// The launcher may be gone, and the run does not depend on it.
	tell := func(r report) { _ = json.NewEncoder(launcher).Encode(r) }

	var o order
	if err := json.NewDecoder(os.Stdin).Decode(&o); err != nil {
		return fmt.Errorf("%s is for apx's own use: %w", SupervisorCommand, err)
	}
	process.Adopt()
	o, c, err := o.split(ctx)
	var s *supervision
	if o.UUID = cmp.Or(o.UUID, uuid.NewString()); err == nil {
		s, err = begin(ctx, o, c)
	}
	if err != nil {
		c.leaveWorktree(session.IDOf(o.UUID))
		tell(report{Error: &fault.Error{Kind: fault.KindOf(err), Message: err.Error()}})
		return nil
	}
	tell(report{Outcome: Outcome{Record: s.record, Warnings: s.warnings}, Stillborn: s.cli == nil && len(c.spares) == 0})
	for s != nil {
		var unsaved *Outcome
		if s, unsaved = s.see(ctx); s == nil && unsaved != nil {
			tell(report{Outcome: *unsaved})
		}
	}
	return nil
}

// supervision is an attempt whose record exists, and whose lock this process holds.
type supervision struct {
	*attempt
	lock   *os.File
	events *eventLog
	// cli is nil if the CLI could not be started, and then the journal has the failure.
	cli *exec.Cmd
}

// begin records a run and starts its CLI. After an error there is neither a record nor a process.
func begin(ctx context.Context, o order, c *chain) (*supervision, error) {
	a, err := newAttempt(ctx, o, c, o.Launcher.Home)
	if err != nil {
		return nil, err
	}
	err = cmp.Or(os.MkdirAll(filepath.Dir(string(a.dir)), files.PrivateDir), os.Mkdir(string(a.dir), files.PrivateDir))
	if errors.Is(err, fs.ErrExist) {
		return nil, fault.Conflict.Errorf("the run %s has been started already", a.record.ID)
	} else if err != nil {
		return nil, unwritable(a.scratch, err)
	}
	s := &supervision{attempt: a}
	if err := s.start(ctx); err != nil {
		a.release()
		_ = os.RemoveAll(string(a.dir))
		session.ThreadOf(a.scratch, a.record.ID).Remove()
		return nil, err
	}
	return s, nil
}

func (s *supervision) start(ctx context.Context) (err error) {
	if s.lock, err = files.Lock(context.Background(), s.dir.Lock()); err != nil {
		return unwritable(s.scratch, err)
	}
	err = s.plan(ctx)
	if broken, ok := errors.AsType[*plugin.BrokenError](err); ok {
		s.journal.Failure = pluginFailure(broken)
	} else if err != nil {
		return err
	} else if !s.installed {
		s.journal.Failure = s.notInstalled(ctx)
	}
	stdio, err := s.openFiles()
	for _, file := range stdio {
		defer file.Close()
	}
	if err == nil {
		err = cmp.Or(s.dir.SaveJournal(s.journal), ctx.Err())
	}
	if err == nil {
		err = s.record.Save()
	}
	if err != nil {
		return unwritable(s.scratch, err)
	}
	if session.IsID(s.record.Parent) {
		session.Dir(s.scratch, s.record.Parent).AddChild(s.record.ID)
	}
	if s.thread != nil {
		if err := s.thread.SetLatest(s.record.ID); err != nil {
			s.journal.Failure = &sdk.Failure{Kind: sdk.KindRuntime, Message: unwritable(s.scratch, err).Error()}
		}
	}
	if s.journal.Failure == nil {
		s.startCLI(stdio)
	}
	return nil
}

// openFiles writes what the plugin asked for, and returns the CLI's stdin, stdout and stderr.
func (s *supervision) openFiles() (stdio []*os.File, err error) {
	// Stdin is a file, so it is all there at once for a CLI that waits only a moment for it.
	stdin := s.dir.Path("stdin")
	if err := cmp.Or(s.writePluginFiles(), os.WriteFile(stdin, s.command.Stdin, files.PrivateFile)); err != nil {
		return nil, err
	}
	defer os.Remove(stdin)
	for _, path := range []string{stdin, s.dir.Stdout(), s.dir.Stderr()} {
		flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
		if path == stdin {
			flags = os.O_RDONLY
		}
		file, err := os.OpenFile(path, flags, files.PrivateFile)
		if err != nil {
			return stdio, err
		}
		stdio = append(stdio, file)
	}
	if s.events, err = openEventLog(s.dir, s.record.ID, s.redact); err != nil {
		return stdio, err
	}
	return stdio, files.Reserve(stdio[1], outputReserve)
}

func (s *supervision) startCLI(stdio []*os.File) {
	cli := exec.Command(s.setting.Binary, s.command.Args...)
	cli.Dir, cli.Env = s.Dir, probe.Environ(s.environment())
	cli.Stdin, cli.Stdout, cli.Stderr = stdio[0], stdio[1], stdio[2]
	cli.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	switch err := cli.Start(); {
	case errors.Is(err, syscall.E2BIG):
		s.journal.Failure = &sdk.Failure{Kind: sdk.KindInvalidRequest, Message: "the command line is longer than the system allows", Hint: "shorten the prompt or the arguments"}
	case err != nil:
		s.journal.Failure = &sdk.Failure{Kind: sdk.KindNotInstalled, Message: "it cannot be started: " + err.Error(), Hint: "check that it runs by hand, and reinstall it if not"}
	default:
		s.cli = cli
		s.journal.CLI, _ = process.Identify(cli.Process.Pid)
		s.note()
	}
}

// see sees the run through to its final record. It returns the run that it fell back to, if any, and the outcome if that could not be saved.
func (s *supervision) see(ctx context.Context) (next *supervision, unsaved *Outcome) {
	defer s.lock.Close()
	defer s.events.Close()
	defer s.release()
	var result sdk.Result
	if timeLeft := s.timeLeft(s.journal.Timeout); s.cli == nil {
		s.journal.End = sdk.EndExit
	} else {
		s.watch(ctx, timeLeft)
		result = s.parse()
	}
	s.fillRecord(result)
	if next = s.fallBack(ctx); next == nil {
		defer s.leaveWorktree("")
	}
	if outcome, err := s.saveFinal(); err != nil {
		unsaved = &outcome
	}
	return next, unsaved
}

// note saves the journal if it can. Without it, a recovery only knows less.
func (a *attempt) note() { _ = a.dir.SaveJournal(a.journal) }

func (a *attempt) tree() process.Tree {
	return process.Tree{Root: a.journal.CLI, Mark: inboxVariable + "=" + a.dir.Inbox()}
}

// saveClosed marks the record completed if the runtime has closed its session.
func (s *supervision) saveClosed() {
	result, closed := readClose(s.dir.Inbox())
	if result = cleanResult(s.redact(result)); closed && (s.record.Status == session.Running || result != s.record.Result) {
		s.record.Status, s.record.Completed, s.record.Result = session.Completed, new(session.Now()), result
		_ = s.record.Save() // the final write tries again, and reports a failure
	}
}
