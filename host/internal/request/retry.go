package request

// One more attempt for a chain that has ended without success.

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/secret"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// recall completes the request for a retry with what the chain was asked, wherever the request does not say.
func (v Resolver) recall(ctx context.Context, req *Request, chain run.Chain) error {
	last := chain.Record
	journal, err := v.Store.JournalOf(last)
	if err != nil {
		return err
	}
	if err := v.checkRetriable(chain, journal); err != nil {
		return err
	}
	req.From, req.Batch, req.earlier = &last, last.Batch, journal.Task
	req.onlyCheck = journal.AwaitsCheck(last) || last.Outcome == session.Unchecked
	req.Timeout = cmp.Or(req.Timeout, DurationOf(journal.Timeout))
	if last.Permission == "" && req.Permission == "" && req.Sent == nil { // Its plugin never said which levels it has.
		req.Ceiling = req.Ceiling.Lowest(run.Ceiling{Level: journal.Task.Ceiling, Source: "that session"})
	}
	req.Runtime = v.startingWith(ctx, last, journal, cmp.Or(req.Runtime, journal.Task.Runtimes))
	if req.Sent != nil {
		return nil
	}
	if err := req.recallTask(journal.Task); err != nil || req.Prompt != "" {
		return err
	}
	return v.recallPrompt(req, last)
}

func (v Resolver) checkRetriable(chain run.Chain, journal session.Journal) error {
	r := chain.Record
	switch {
	case r.Format == 0:
		return fault.Usage.Errorf("%s was run by the Node APX, which does not keep its task; use `apx session send %[1]s`", r.Name())
	case chain.Live || r.Status == session.Running:
		return fault.Conflict.Errorf("%s is still running; wait for it with `apx session wait %[1]s`, or cancel it", r.ID)
	case r.Succeeded():
		return fault.Usage.Errorf("%s has succeeded, so there is nothing to retry; go on with `apx session send %[1]s`, or start a new run", r.ID)
	case r.Outcome == session.Unchecked && r.Pool != "":
		return fault.Usage.Errorf("the files of %s have changed since its check, and a pool checks only what it has run; use `apx check %[1]s`", r.ID)
	case journal.Phase == session.Queued:
		return fault.Usage.Errorf("%s never had its turn; send the message again, with `apx session send %s`", r.ID, r.Parent)
	case r.Worktree != "" && v.isGone(r.Worktree):
		return fault.Usage.Errorf("the worktree of %s has been deleted; start a new run or, in a batch, have it start anew with `apx session rm %[1]s`", r.ID)
	}
	return nil
}

func (v Resolver) isGone(path string) bool {
	_, err := worktree.Open(v.Store.Home, path)
	return errors.Is(err, fs.ErrNotExist)
}

// startingWith moves the runtime of the last attempt, whose native session knows the work, to the front of a list that has it.
func (v Resolver) startingWith(ctx context.Context, last session.Record, journal session.Journal, list string) string {
	names := run.SplitRuntimes(list)
	if len(names) < 2 {
		return list
	}
	catalog, err := plugin.Load(v.Store.Home, v.Log, journal.Project, journal.DirProject)
	if err != nil { // which the start reports
		return list
	}
	place := slices.IndexFunc(names, func(name string) bool {
		runtime, err := catalog.Resolve(ctx, name)
		return err == nil && runtime.Name == last.Runtime
	})
	if place < 0 {
		return list
	}
	return strings.Join(slices.Concat(names[place:place+1], names[:place], names[place+1:]), ",")
}

func (r *Request) recallTask(earlier session.Task) error {
	r.Check = cmp.Or(r.Check, &earlier.Check)
	r.Setup = cmp.Or(r.Setup, &earlier.Setup)
	r.WaitForQuota = cmp.Or(r.WaitForQuota, DurationOf(earlier.WaitForQuota))
	if isSet(r.Check) && earlier.Check != "" {
		r.Retries = cmp.Or(r.Retries, &earlier.Retries)
	}
	if secret.IsBlankedIn(*r.Check + *r.Setup) {
		return fault.Usage.Errorf("the check or the setup of %s held a secret, which is not stored; give it again with --check or --setup", r.From.ID)
	}
	return nil
}

// correctsCommands is for a retry that brings another check or setup, of which the last check's failure tells nothing.
// One that held a secret cannot be compared, and counts as the same.
func (r Request) correctsCommands(spec run.Spec) bool {
	differs := func(now, before string) bool { return now != before && !secret.IsBlankedIn(before) }
	return r.Again && r.From.FailedCheck() && (differs(spec.Check, r.earlier.Check) || differs(spec.Setup, r.earlier.Setup))
}

// recallPrompt goes back to the chain's first attempt, since later ones may have had apx's own.
func (v Resolver) recallPrompt(req *Request, last session.Record) error {
	first, err := v.Store.FirstAttempt(last)
	if errors.Is(err, fs.ErrNotExist) {
		return fault.Usage.Errorf("the first attempt before %s has been deleted, and with it the prompt; go on with `apx session send %[1]s`", last.ID)
	}
	if err != nil {
		return err
	}
	first, err = session.Read(first.Path)
	if err != nil {
		return err
	}
	req.Prompt = first.Prompt
	if secret.IsBlankedIn(first.Prompt) {
		v.Warn("the prompt held a secret, which is not stored, so the retry gets it blanked")
	}
	dir := session.Dir(v.Store.Home, first.ID)
	req.Files = &Files{MCP: req.Files.MCP}
	req.Files.Schema, err = files.Read(dir.Schema())
	if errors.Is(err, fs.ErrNotExist) {
		req.Files.Schema = nil
	} else if err != nil {
		return err
	}
	req.Files.Attachments, err = readAttachments(func(path string) (io.ReadCloser, error) { return files.Open(path) }, plan.ImagesOf(dir))
	return err
}
