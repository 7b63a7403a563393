package doctor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/install"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/modelserver"
	"github.com/apx-runtimes/apx/internal/probe"
	"github.com/apx-runtimes/apx/sdk"
)

// runTimeout leaves room for a CLI's first start on a busy machine.
const runTimeout = 2 * time.Minute

// outcome is a run's record, and what the model was sent meanwhile.
type outcome struct {
	session.Record
	requests []modelserver.Request
}

func (o *outcome) modelSaw(text string) bool {
	return slices.ContainsFunc(o.requests, func(r modelserver.Request) bool { return strings.Contains(r.Text(), text) })
}

func (o *outcome) String() string {
	if o.Error == "" {
		return "the run is " + string(o.Status)
	}
	if o.ErrorKind == "" {
		return fmt.Sprintf("the run is %s: %s", o.Status, o.Error)
	}
	return fmt.Sprintf("the run is %s (%s): %s", o.Status, o.ErrorKind, o.Error)
}

// apx runs a command in the project, and returns its stderr. Its exit status is no error, since a run's record tells more.
// When ctx is done, the command's run is cancelled.
func (e *examination) apx(ctx context.Context, stdout io.Writer, args ...string) (stderr string, err error) {
	self, err := install.Current()
	if err != nil {
		return "", err
	}
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	var said strings.Builder
	child, err := executor.Start(executor.Command{Path: self.Path, Args: args, Dir: e.project, Env: probe.Environ(e.env), Stdout: stdout, Stderr: &said})
	if err != nil {
		return "", err
	}
	select {
	case <-child.Ended():
	case <-ctx.Done():
		child.Signal(os.Interrupt) // on which it stops its run, and waits for that
		<-child.Ended()
	}
	return strings.TrimSpace(said.String()), nil
}

// record runs a command that prints a record, with the model giving these answers.
func (e *examination) record(ctx context.Context, answers []sdk.Answer, args ...string) (*outcome, error) {
	e.model.Script(answers...)
	before := len(e.model.Requests())
	var stdout bytes.Buffer
	stderr, err := e.apx(ctx, &stdout, append(args, "--json", "--no-stdin", "--timeout", runTimeout.String())...)
	if err != nil {
		return nil, err
	}
	o := &outcome{requests: e.model.Requests()[before:]}
	if json.Unmarshal(stdout.Bytes(), &o.Record) != nil {
		return nil, errors.New("the run did not start: " + strings.TrimPrefix(stderr, "apx: "))
	}
	return o, nil
}

func (e *examination) run(ctx context.Context, level sdk.Permission, prompt string, answers ...sdk.Answer) (*outcome, error) {
	return e.record(ctx, answers, e.runArgs(level, prompt)...)
}

func (e *examination) runArgs(level sdk.Permission, prompt string) []string {
	return []string{"run", "--agent", agent, "--runtime", e.info.ID, "--permission", string(level), prompt}
}

// level is the narrowest at which the CLI may change files, or else the only one that it has.
func (e *examination) level() sdk.Permission {
	for _, level := range e.info.Permissions {
		if level != sdk.ReadOnly {
			return level
		}
	}
	return sdk.ReadOnly
}
