// Package executor is the one place where the host starts a program: a CLI, a check, git, a supervisor or the daemon.
// Plugins are the exception, because go-plugin starts those.
package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/process"
)

// patience is how long a program that Run has called off gets to clean up.
const patience = time.Second

// Command is a program to start. A nil stream is the null device.
type Command struct {
	// Path is the program. It is not looked for on PATH.
	Path string
	// Name is what the program takes for its own name. By default it is Path.
	Name string
	Args []string
	Dir  string
	// Env is the whole environment. Nil passes on that of this process.
	Env []string

	Stdin  io.Reader
	Stdout io.Writer
	Stderr io.Writer
	// Log, if set, is a private file that both of those are added to instead.
	Log string
	// OutputDelay, if set, limits how long after the program's end a stream that is not a file may stay open,
	// as a child of the program can keep it.
	OutputDelay time.Duration
	// ExtraFiles become descriptors 3 and up.
	ExtraFiles []*os.File
	// OnTerminal keeps the program in this process's session, where Ctrl-C reaches it. Any other leads a session of its own.
	OnTerminal bool
}

// Exit is how a program ended.
type Exit struct {
	// Code is -1 if a signal ended it.
	Code   int
	Signal syscall.Signal
}

// WasKilled tells that something outside ended the program. A shell reports that as 128 plus the signal.
func (e Exit) WasKilled() bool {
	isCause := func(signal syscall.Signal) bool { return e.Signal == signal || e.Code == 128+int(signal) }
	return slices.ContainsFunc([]syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGHUP}, isCause)
}

// Error makes an Exit the error of Run.
func (e Exit) Error() string {
	if e.Signal != 0 {
		return "signal: " + e.Signal.String()
	}
	return fmt.Sprintf("exit status %d", e.Code)
}

// Child is a program that has started. It never stays a zombie, whether or not anyone waits for it.
type Child struct {
	// ID has only the pid if the system would not tell more.
	ID process.ID

	cmd   *exec.Cmd
	ended chan struct{}
	// waitErr is set before ended is closed.
	waitErr error
}

// Start starts a program that may outlive this process.
func Start(c Command) (*Child, error) {
	return start(c, &syscall.SysProcAttr{Setsid: !c.OnTerminal})
}

func start(c Command, attributes *syscall.SysProcAttr) (*Child, error) {
	if c.Log != "" {
		log, err := files.OpenLog(c.Log)
		if err != nil {
			return nil, err
		}
		defer log.Close()
		c.Stdout, c.Stderr = log, log
	}
	cmd := &exec.Cmd{
		Path:        c.Path,
		Args:        append([]string{cmp.Or(c.Name, c.Path)}, c.Args...),
		Dir:         c.Dir,
		Env:         c.Env,
		Stdin:       c.Stdin,
		Stdout:      c.Stdout,
		Stderr:      c.Stderr,
		ExtraFiles:  c.ExtraFiles,
		SysProcAttr: attributes,
		WaitDelay:   c.OutputDelay,
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	// Before Wait, so that the pid cannot have gone to another process.
	id, err := process.Identify(cmd.Process.Pid)
	if err != nil {
		id = process.ID{PID: cmd.Process.Pid}
	}
	child := &Child{ID: id, cmd: cmd, ended: make(chan struct{})}
	go func() {
		child.waitErr = cmd.Wait()
		close(child.ended)
	}()
	return child, nil
}

// StartAsInit starts a program with this process's own streams, for a caller that waits for every child itself.
func StartAsInit(path string, args, env []string) (pid int, err error) {
	pid, err = syscall.ForkExec(path, append([]string{path}, args...), &syscall.ProcAttr{Env: env, Files: []uintptr{0, 1, 2}})
	if err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	return pid, nil
}

// Replace makes this process another program, with the same streams and environment. It returns only with an error.
func Replace(path string, args []string) error {
	err := syscall.Exec(path, append([]string{path}, args...), os.Environ())
	return fmt.Errorf("%s: %w", path, err)
}

// Ended is closed once the program has ended.
func (c *Child) Ended() <-chan struct{} { return c.ended }

// Exit waits for the program to end.
func (c *Child) Exit() Exit {
	<-c.ended
	exit := Exit{Code: c.cmd.ProcessState.ExitCode()}
	status := c.cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		exit.Signal = status.Signal()
	}
	return exit
}

// Signal signals the program, unless it has ended.
func (c *Child) Signal(signal os.Signal) { _ = c.cmd.Process.Signal(signal) }

// Run runs a program to its end. A failure of the program's own is an Exit.
// When ctx is done, the program's process group is ended and the error is the context's cause.
// On Linux the program also gets SIGTERM if this process dies.
func Run(ctx context.Context, c Command) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// Linux takes the end of the thread that started a program for the death of its parent.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	child, err := start(c, dependentAttributes())
	if err != nil {
		return err
	}
	select {
	case <-child.ended:
	case <-ctx.Done():
		child.endGroup()
		return context.Cause(ctx)
	}
	if exit := child.Exit(); exit.Code != 0 {
		return exit
	}
	if child.waitErr != nil && !errors.Is(child.waitErr, exec.ErrWaitDelay) {
		return fmt.Errorf("the output of %s is incomplete: %w", c.Path, child.waitErr)
	}
	return nil
}

// endGroup begins with SIGTERM, on which git removes its lock files.
func (c *Child) endGroup() {
	group := -c.ID.PID
	_ = syscall.Kill(group, syscall.SIGTERM)
	select {
	case <-c.ended:
	case <-time.After(patience):
	}
	_ = syscall.Kill(group, syscall.SIGKILL)
	select {
	case <-c.ended:
	case <-time.After(patience): // a process outside the group holds its output open
	}
}
