package service

// A task's check on other files than its own, such as those of several tasks together.

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/check"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/secret"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
	"github.com/apx-runtimes/apx/internal/scratch"
)

// Work is a task's change with its attempts, as they were at one moment when nothing was at work on it.
type Work struct {
	*worktree.Worktree
	Chain run.Chain
}

// WorkOf saves the change of a session's worktree, and returns it.
func (s Service) WorkOf(ctx context.Context, r session.Record) (Work, error) {
	work, err := s.ClaimWork(ctx, r)
	work.Release()
	return work, err
}

// ClaimWork is WorkOf for a caller that goes on to change the worktree, and must then release it. It waits a little for another reader.
func (s Service) ClaimWork(ctx context.Context, r session.Record) (work Work, err error) {
	const patience = 3 * time.Second
	if work.Worktree, err = s.WorktreeOf(r); err != nil {
		return Work{}, err
	}
	began := time.Now()
	err = poll.Until(ctx, func() (bool, error) {
		err := s.ClaimIdle(ctx, work.Worktree)
		if fault.KindOf(err) == fault.Conflict && time.Since(began) < patience {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return Work{}, err
	}
	if err = work.SaveFiltered(ctx); err == nil {
		work.Chain, err = s.Task(ctx, r)
	}
	if err != nil {
		work.Release()
		return Work{}, err
	}
	return work, nil
}

// CheckChoice is what the user may put in place of the tasks' own commands and sandbox.
type CheckChoice struct {
	Check   *string `json:"check,omitempty" type:"verbatim" placeholder:"COMMAND" help:"Run this in place of the tasks' own checks. An empty one checks nothing."`
	Setup   *string `json:"setup,omitempty" type:"verbatim" placeholder:"COMMAND" help:"Run this in place of the tasks' own setups."`
	Sandbox *bool   `json:"sandbox,omitempty" negatable:"" help:"Check in the sandbox. By default it is used if any task had it."`
	// Secret has some commands that hold a secret, which the tasks' records have only blanked.
	Secret []string `json:"secret,omitempty" kong:"-"`
}

// Authorize refuses a choice that a caller may not make.
func (c CheckChoice) Authorize(caller request.Caller) error {
	if (c.Check != nil || c.Setup != nil || c.Sandbox != nil) && !caller.May(request.NameCommands) {
		return fault.Usage.Errorf("only the user can choose another check, setup or sandbox; leave them out")
	}
	return nil
}

// TaskCheck is how a task is checked.
type TaskCheck struct {
	// Key is the same for the tasks that are checked alike, and empty for one with no check. Shown is the command, with secrets blanked.
	Key, Shown string
	// PassedOn is a tree on which the task's own run has passed it, if there is one.
	PassedOn string

	// Stored is the task's own, whatever has been chosen in its place.
	Stored StoredCheck

	work         Work
	check, setup string
}

// StoredCheck is all of a task's check that must outlast its session. Its commands have their secrets blanked.
type StoredCheck struct {
	Check  string `json:"check"`
	Setup  string `json:"setup,omitempty"`
	Prefix string `json:"prefix,omitempty"`
	// Copy has one pattern a line.
	Copy     string `json:"copy,omitempty"`
	CopyFrom string `json:"copy_from,omitempty"`
	Sandbox  bool   `json:"sandbox,omitempty"`
}

// TreeChecker runs tasks' checks, each time in a fresh copy. The caller must close it.
type TreeChecker struct {
	// Forge, if set, names tokens that the checks do not get, whatever their tasks did.
	Forge *run.Forge

	service Service
	choice  CheckChoice
	id      string
	redact  func(string) string
	// folder has the logs, and the lock for as long as which the snapshots keep spare folders.
	folder    *scratch.Folder
	lock      *os.File
	snapshots map[string]snapshot.Snapshot
}

// NewTreeChecker returns one that goes by the tasks' own commands, but for those that are chosen.
// id marks the processes of its commands. It first stops any that an earlier one with that id has left.
func (s Service) NewTreeChecker(choice CheckChoice, id string) (*TreeChecker, error) {
	if err := choice.Authorize(s.Caller); err != nil {
		return nil, err
	}
	s.StopChecks(id)
	folder, err := scratch.Make(s.Home.Scratch())
	if err != nil {
		return nil, err
	}
	lock, err := files.TryLock(folder.Join("lock"))
	if err != nil {
		folder.Remove()
		return nil, err
	}
	return &TreeChecker{service: s, choice: choice, id: id, redact: s.Redactor(), folder: folder, lock: lock, snapshots: map[string]snapshot.Snapshot{}}, nil
}

// StopChecks ends what is left of the commands of a TreeChecker whose apx has been killed.
func (s Service) StopChecks(id string) {
	if err := enclosing.CommandTree(id, run.BackgroundTimeout, process.ID{}).Stop(check.Grace); err != nil {
		s.warn(fmt.Sprintf("some of an earlier landing's check may still be running: %v", err))
	}
}

// Close deletes the logs and the spare folders.
func (c *TreeChecker) Close() {
	c.lock.Close()
	for _, taken := range c.snapshots {
		_ = taken.Release(context.Background(), c.lock.Name()) // Otherwise prune does.
	}
	c.folder.Remove()
}

// CheckOf returns that of a task's last turn.
func (c *TreeChecker) CheckOf(work Work) (TaskCheck, error) {
	r := work.Chain.Record
	journal, err := c.service.Store().JournalOf(r)
	if err != nil {
		return TaskCheck{}, err
	}
	stored := StoredCheck{Check: journal.Task.Check, Prefix: work.Snapshot.Prefix, Copy: strings.Join(work.Copy, "\n"), CopyFrom: work.CopyFrom, Sandbox: r.Sandbox}
	stored.Setup = cmp.Or(work.LastSetup(), work.Setup, journal.Task.Setup, journal.Pooled.Setup)
	for _, earlier := range work.Chain.Earlier { // One with a secret is only in the journal of the turn that ran it.
		if before, err := c.service.Store().JournalOf(earlier); err == nil {
			stored.Setup = cmp.Or(stored.Setup, before.Task.Setup)
		}
	}
	if r.Pool != "" {
		stored.Copy, stored.CopyFrom = strings.Join(journal.Pooled.Copy, "\n"), journal.Pooled.CopyFrom
	}
	found, err := c.Recall(stored, work)
	if r.Outcome.IsSuccess() && r.Pool == "" && c.choice.Check == nil && c.choice.Setup == nil {
		found.PassedOn = r.CheckedTree
	}
	return found, err
}

// Recall returns a stored check, to be run with the snapshot and the limits of any task of the same repository.
func (c *TreeChecker) Recall(stored StoredCheck, like Work) (found TaskCheck, err error) {
	found = TaskCheck{Stored: stored, work: like}
	if found.check, err = c.command("check", c.choice.Check, stored.Check); err != nil || found.check == "" {
		return found, err
	}
	if found.setup, err = c.command("setup", c.choice.Setup, stored.Setup); err != nil {
		return found, err
	}
	found.Shown = c.redact(found.check)
	found.Key = fmt.Sprintf("%q %t", []string{found.check, found.setup, stored.Prefix, stored.Copy}, stored.Sandbox)
	return found, nil
}

func (c *TreeChecker) command(name string, chosen *string, stored string) (string, error) {
	if chosen != nil || !secret.IsBlankedIn(stored) {
		return *cmp.Or(chosen, &stored), nil
	}
	if i := slices.IndexFunc(c.choice.Secret, func(command string) bool { return c.redact(command) == stored }); i >= 0 {
		return c.choice.Secret[i], nil
	}
	return "", fault.Usage.Errorf("its %s held a secret, which is not stored; give it again with --%[1]s", name)
}

// Run sets a copy of some files up, and checks it. The log lasts until the next call.
func (c *TreeChecker) Run(ctx context.Context, of TaskCheck, ground worktree.Ground) (Checked, error) {
	s, work := c.service, of.work
	req := request.Request{Caller: s.Caller, From: &work.Chain.Record, Forge: c.Forge}
	if req.Sandbox = c.choice.Sandbox; req.Sandbox == nil && of.Stored.Sandbox {
		req.Sandbox = new(true)
	}
	if s.Caller.May(request.NameCommands) { // Any other caller has chosen none, and gets past the same test with the task's.
		req.Check = &of.check
	}
	spec, err := s.resolver().ResolveCheck(req, work.Chain)
	if err != nil {
		return Checked{}, err
	}
	if _, isHeld := c.snapshots[work.Snapshot.Store]; !isHeld {
		if err := work.Snapshot.Hold(ctx, c.lock.Name()); err != nil {
			return Checked{}, err
		}
		c.snapshots[work.Snapshot.Store] = work.Snapshot
	}
	taken := work.Snapshot
	spec.Check, taken.Prefix = of.check, of.Stored.Prefix
	patterns := untracked.Patterns{Copy: strings.FieldsFunc(of.Stored.Copy, func(r rune) bool { return r == '\n' }), CopyFrom: of.Stored.CopyFrom}
	origin := worktree.Origin{Snapshot: &taken, Ground: &ground, Patterns: patterns, IsPassedOn: true}
	w, err := worktree.Create(ctx, s.Home, session.IDOf(spec.UUID), "", origin)
	if err != nil {
		return Checked{}, err
	}
	defer w.Release()
	defer func() { _ = w.Discard(context.WithoutCancel(ctx)) }() // Prune deletes what stays behind.
	runner, err := s.runnerFor(ctx, spec, w, session.RunDir(c.folder.Path), func(string) {})
	if err != nil {
		return Checked{}, err
	}
	runner.For = c.id
	ofCopy, ofTask := runner.Redact, s.RedactorFor(work.Chain.Record)
	runner.Redact = func(text string) string { return ofTask(ofCopy(text)) }
	checked, _, err := setUpAndJudge(ctx, runner, spec, of.setup, nil)
	return checked, err
}
