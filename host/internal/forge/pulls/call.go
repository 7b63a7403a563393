package pulls

// How apx starts apx-forge.

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/install"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/internal/version"
)

// Argument is the one that apx-forge is started with.
const Argument = "call"

// Call is what apx-forge reads on its stdin. It has one of the last four.
type Call struct {
	// Release is that of the apx that has started it, and APX that program.
	Release string         `json:"release"`
	APX     string         `json:"apx"`
	Home    home.Home      `json:"home"`
	Caller  request.Caller `json:"caller"`
	// IsUnheard tells that nobody reads the reply, so that it is to say the result in words.
	IsUnheard bool `json:"is_unheard,omitempty"`

	Prepare *Preparation `json:"prepare,omitempty"`
	Open    *Opening     `json:"open,omitempty"`
	Follow  *Following   `json:"follow,omitempty"`
	// Refresh has the records to bring up to date.
	Refresh []string `json:"refresh,omitempty"`
}

// Preparation asks for all that a run or a batch needs from a forge, and for every refusal that can come before a model is paid.
type Preparation struct {
	// Dir is a folder in the user's repository.
	Dir string `json:"dir"`
	// Issue is a number or an address, as typed. Label asks for all the open ones that have it.
	Issue string `json:"issue,omitempty"`
	Label string `json:"label,omitempty"`
	// Base is as typed. With issues it is a branch of the remote, by default the main one, and otherwise any commit.
	Base string `json:"base,omitempty"`
	// Opens tells that a pull request is to follow, and Land that it is to be of this branch.
	Opens bool   `json:"opens,omitempty"`
	Land  string `json:"land,omitempty"`
	// IsDryRun leaves that branch as it is, also if its pull request is over.
	IsDryRun bool `json:"is_dry_run,omitempty"`
}

// Prepared is the answer to that.
type Prepared struct {
	Forge run.Forge `json:"forge"`
	// Commit is the base as it is on the remote. It is in the user's repository.
	Commit string        `json:"commit"`
	Issues []forge.Issue `json:"issues"`
	// Taken has the address of an open pull request for each of those that one closes.
	Taken map[int]string `json:"taken"`
	// Settled has the same for those that were in a pull request of the branch which is over.
	Settled map[int]string `json:"settled"`
	// Token is for the caller's environment, so that its runs blank it.
	Token string `json:"token"`
}

// Opening asks for a subject's pull request, once that has ended.
type Opening struct {
	Subject
	// Each asks for one for each task of a batch that has passed, and not for one of its branch.
	Each bool `json:"each,omitempty"`
	// IsAutomatic tells that it was asked for before the work began, so that a cancel calls it off.
	IsAutomatic bool   `json:"is_automatic,omitempty"`
	Ready       bool   `json:"ready,omitempty"`
	Base        string `json:"base,omitempty"`
	service.CheckChoice
}

// Following asks for a pull request to be followed.
type Following struct {
	ID     string `json:"id"`
	Rounds int    `json:"rounds"`
	Once   bool   `json:"once,omitempty"`
	// OnlyTries ends as soon as it is clear that following can begin.
	OnlyTries bool `json:"only_tries,omitempty"`
	service.CheckChoice
}

// Reply is what apx-forge writes to its stdout. It may have both pull requests and an error.
type Reply struct {
	Prepared Prepared     `json:"prepared,omitzero"`
	Pulls    []Summary    `json:"pulls"`
	Error    *fault.Error `json:"error,omitempty"`
}

// command returns one whose stdin the caller must close.
func (c Call) command(s service.Service) (executor.Command, *os.File, error) {
	if !s.Caller.May(request.UseForge) {
		return executor.Command{}, nil, fault.Usage.Errorf("only the user can use their forge, and not from inside a run below the permission full")
	}
	self, err := install.Current()
	if err != nil {
		return executor.Command{}, nil, err
	}
	path, err := self.Companion("apx-forge", "issues and pull requests")
	if err != nil {
		return executor.Command{}, nil, err
	}
	c.Release, c.APX, c.Home, c.Caller = version.Version, self.Link, s.Home, s.Caller
	encoded, err := json.Marshal(c)
	if err != nil {
		return executor.Command{}, nil, err
	}
	if err := os.MkdirAll(s.Home.Path("pulls"), files.PrivateDir); err != nil {
		return executor.Command{}, nil, err
	}
	// A check may hold a secret, so the call is in no argument.
	stdin, err := files.Nameless(s.Home.Path("pulls"), encoded)
	return executor.Command{Path: path, Args: []string{Argument}, Stdin: stdin, Dir: "/"}, stdin, err
}

// Run waits for the reply. What apx-forge says meanwhile goes to progress.
func (c Call) Run(ctx context.Context, s service.Service, progress io.Writer) (reply Reply, err error) {
	command, stdin, err := c.command(s)
	if err != nil {
		return reply, err
	}
	defer stdin.Close()
	var stdout bytes.Buffer
	command.Stdout, command.Stderr = &stdout, progress
	if err := executor.Run(ctx, command); err != nil {
		return reply, cmp.Or(ctx.Err(), fmt.Errorf("apx-forge did not finish (%w); the same command goes on where it was", err))
	}
	if err := json.Unmarshal(stdout.Bytes(), &reply); err != nil || reply.Error == nil {
		return reply, err
	}
	return reply, reply.Error
}

// Start leaves the call to an apx-forge that outlives this process, and that writes to a log.
// That begins only once gate is closed, as it is when this process ends in any way.
func (c Call) Start(s service.Service, log string) (child *executor.Child, gate io.Closer, err error) {
	c.IsUnheard = true
	command, stdin, err := c.command(s)
	if err != nil {
		return nil, nil, err
	}
	defer stdin.Close()
	itsEnd, ourEnd, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer itsEnd.Close()
	command.Log, command.Env, command.ExtraFiles = log, append(os.Environ(), process.Spare), []*os.File{itsEnd}
	if child, err = executor.Start(command); err != nil {
		ourEnd.Close()
	}
	return child, ourEnd, err
}

// AwaitGate is the other end of that, in apx-forge.
func AwaitGate() {
	gate := os.NewFile(3, "gate")
	defer gate.Close()
	_, _ = io.Copy(io.Discard, gate) // Any end will do.
}

// Current returns a project's pull requests. It asks the forge about those that are open and not followed, and warns if it cannot.
func Current(ctx context.Context, s service.Service, project string) (all []Summary, err error) {
	store := Store{Home: s.Home}
	records, err := store.List(project, s.Warn)
	var call Call
	for _, r := range records {
		if r.Number != 0 && !r.Standing.IsOver() && !r.IsFollowed {
			call.Refresh = append(call.Refresh, r.ID)
		}
	}
	if err == nil && len(call.Refresh) > 0 {
		if _, err := call.Run(ctx, s, nil); err != nil && ctx.Err() == nil {
			s.Warn("the forge could not be asked, so some are shown as they were last seen: " + err.Error())
		}
		records, err = store.List(project, func(string) {})
	}
	for _, r := range records {
		all = append(all, r.Summary)
	}
	return all, cmp.Or(err, ctx.Err())
}
