// Package hook runs on_end, the user's command for the end of a chain or of a batch.
package hook

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/session"
)

const (
	// LogName is that of the file with its output. While that is there, it is not run again.
	LogName  = "on_end.log"
	patience = time.Minute
	// variable has the id of the run that has ended. A run that the command starts has no on_end, or there would be no end to them.
	variable = "APX_ON_END"
)

// Hook is an on_end that has been started. Nil stands for none.
type Hook struct {
	child *executor.Child
	id    string
	log   string
}

// IsInside tells whether this process was started by an on_end.
func IsInside() bool { return os.Getenv(variable) != "" }

// Leave makes this process forget that, for one that ends the runs of others too.
func Leave() { _ = os.Unsetenv(variable) } // it fails only for a name that cannot be set

// Suppress keeps the runs that this process starts from having one.
func Suppress() { _ = os.Setenv(variable, "none") } // it fails only for a name that cannot be set

// Start starts on_end for a chain's last record, unless there is none or that has been done. It outlives this process.
func Start(h home.Home, r session.Record) (*Hook, error) {
	return StartIn(h, string(session.Dir(h, r.ID)), r.ID, r)
}

// StartIn is Start for anything that has ended, which the command reads as JSON. dir is its folder in the home.
func StartIn(h home.Home, dir, id string, ended any) (*Hook, error) {
	settings, err := h.Settings()
	if err != nil {
		return nil, fmt.Errorf("any on_end was not run: %w", err)
	}
	if settings.OnEnd == "" || IsInside() {
		return nil, nil
	}
	hook, err := start(settings.OnEnd, dir, id, ended)
	if errors.Is(err, fs.ErrExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("on_end was not run: %w", err)
	}
	return hook, nil
}

func start(command, dir, id string, ended any) (*Hook, error) {
	line, err := json.Marshal(ended)
	if err != nil {
		return nil, err
	}
	stdin, err := files.Nameless(dir, append(line, '\n'))
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	// Whoever makes the log runs the command.
	log, err := os.OpenFile(filepath.Join(dir, LogName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, files.PrivateFile)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	child, err := executor.Start(executor.Command{
		Path:   "/bin/sh",
		Args:   []string{"-c", command},
		Dir:    dir, // and not the project, whose files a model has just written
		Env:    append(enclosing.OutsideEnvironment(), variable+"="+id),
		Stdin:  stdin,
		Stdout: log,
		Stderr: log,
	})
	if err != nil {
		return nil, err
	}
	return &Hook{child: child, id: id, log: log.Name()}, nil
}

// Wait returns why the command failed, and stops one that takes too long.
func (h *Hook) Wait() error {
	if h == nil {
		return nil
	}
	select {
	case <-h.child.Ended():
	case <-time.After(patience):
		_ = process.Tree{Root: h.child.ID, Mark: variable + "=" + h.id, Lifetime: patience}.Stop(time.Second) // the error below says enough
		return fmt.Errorf("on_end did not finish in %s; its output is in %s", patience, home.Abbreviate(h.log))
	}
	if exit := h.child.Exit(); exit.Code != 0 {
		return fmt.Errorf("on_end failed (%w); its output is in %s", exit, home.Abbreviate(h.log))
	}
	return nil
}
