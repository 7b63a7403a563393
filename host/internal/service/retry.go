package service

// One more attempt for a chain that has ended without success.

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// recall completes the request for a retry with what the chain was asked, wherever the request does not say.
func (s Service) recall(ctx context.Context, request Request) (Request, error) {
	outcome, err := s.Outcome(ctx, *request.From)
	if err != nil {
		return request, err
	}
	last := outcome.Record
	journal, err := s.store().JournalOf(last)
	if err != nil {
		return request, err
	}
	if err := s.checkRetriable(outcome, journal); err != nil {
		return request, err
	}
	request.From = &last
	request.Batch = last.Batch
	request.Timeout = cmp.Or(request.Timeout, journal.Timeout)
	if last.Permission == "" && request.Permission == "" { // its plugin never said which levels it has
		request.Ceiling = request.Ceiling.Lowest(run.Ceiling{Level: journal.Task.Ceiling, Source: "that session"})
	}
	request.Runtime = s.startingWith(ctx, last, journal, cmp.Or(request.Runtime, journal.Task.Runtimes))
	if err := request.recallTask(journal.Task); err != nil {
		return request, err
	}
	if request.Prompt != "" {
		return request, nil
	}
	return request, s.recallPrompt(&request, last)
}

func (s Service) checkRetriable(outcome run.Outcome, journal session.Journal) error {
	r := outcome.Record
	switch {
	case r.Format == 0:
		return fault.Usage.Errorf("%s was run by the Node APX, which does not keep its task; use `apx session send %[1]s`", r.Name())
	case outcome.Live || r.Status == session.Running:
		return fault.Conflict.Errorf("%s is still running; wait for it with `apx session wait %[1]s`, or cancel it", r.ID)
	case r.Succeeded():
		return fault.Usage.Errorf("%s has succeeded, so there is nothing to retry; go on with `apx session send %[1]s`, or start a new run", r.ID)
	case journal.Queued:
		return fault.Usage.Errorf("%s never had its turn; send the message again, with `apx session send %s`", r.ID, r.Parent)
	case r.Worktree != "" && s.isGone(r.Worktree):
		return fault.Usage.Errorf("the worktree of %s has been deleted; start a new run or, in a batch, have it start anew with `apx session rm %[1]s`", r.ID)
	}
	return nil
}

func (s Service) isGone(path string) bool {
	_, err := worktree.Open(s.Home, path)
	return errors.Is(err, fs.ErrNotExist)
}

// startingWith moves the runtime of the last attempt, whose native session knows the work, to the front of a list that has it.
func (s Service) startingWith(ctx context.Context, last session.Record, journal session.Journal, list string) string {
	names := run.SplitRuntimes(list)
	if len(names) < 2 {
		return list
	}
	catalog, err := s.Catalog(journal.Project, journal.DirProject)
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

const redactionMark = "[redacted "

func (r *Request) recallTask(earlier session.Task) error {
	r.earlier = earlier
	task := &r.Task
	task.Check = cmp.Or(task.Check, &earlier.Check)
	task.Setup = cmp.Or(task.Setup, &earlier.Setup)
	task.WaitForQuota = cmp.Or(task.WaitForQuota, earlier.WaitForQuota)
	if isSet(task.Check) && earlier.Check != "" {
		task.Retries = cmp.Or(task.Retries, &earlier.Retries)
	}
	if strings.Contains(*task.Check+*task.Setup, redactionMark) {
		return fault.Usage.Errorf("the check or the setup of %s held a secret, which is not stored; give it again with --check or --setup", r.From.ID)
	}
	return nil
}

// recallPrompt goes back to the chain's first attempt, since later ones may have had apx's own.
func (s Service) recallPrompt(request *Request, last session.Record) error {
	first, err := s.store().FirstAttempt(last)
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
	request.Prompt = first.Prompt
	if strings.Contains(first.Prompt, redactionMark) {
		s.warn("the prompt held a secret, which is not stored, so the retry gets it blanked")
	}
	dir := session.Dir(s.Home, first.ID)
	request.Options.Schema, err = files.Read(dir.Schema())
	if errors.Is(err, fs.ErrNotExist) {
		request.Options.Schema = nil
	} else if err != nil {
		return err
	}
	request.Options.Attachments, err = readAttachments(OpenFile, plan.ImagesOf(dir))
	return err
}
