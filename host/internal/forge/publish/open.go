package publish

// Opening a subject's pull request, once.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/forge/pulls"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/adapter"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// Open waits for the subject to end. For one that has a pull request, it pushes what has passed since. It also returns those that it has opened before an error.
func (p *Publisher) Open(ctx context.Context, asked pulls.Opening) ([]pulls.Summary, error) {
	if asked.Batch != "" {
		return p.openBatch(ctx, asked)
	}
	r, err := p.openRun(ctx, asked)
	if err != nil {
		return nil, err
	}
	return []pulls.Summary{r.Summary}, nil
}

// branchFor names a run's branch. No other run can have the same.
func branchFor(issue int, session string) string {
	if issue == 0 {
		return "apx/" + session
	}
	return "apx/issue-" + strconv.Itoa(issue) + "-" + session
}

// refuseSecond keeps a second run for an issue from opening a pull request beside that of the first.
func refuseSecond(open []forge.Pull, issue int) error {
	for _, pull := range open {
		if issue != 0 && strings.HasPrefix(pull.Branch, branchFor(issue, "")) {
			return fault.Conflict.Errorf("issue %d has a pull request from apx already, %s; go on with `apx pr follow %d`, or close it first", issue, pull.URL, pull.Number)
		}
	}
	return nil
}

// Task returns all the turns of a session, as they have ended.
func (p *Publisher) Task(ctx context.Context, id string) (run.Chain, error) {
	first, err := p.Service.Store().ByID(id)
	if errors.Is(err, fs.ErrNotExist) {
		return run.Chain{}, fault.NotFound.Errorf("the session %s has been deleted, so apx cannot go on with its work", id)
	}
	if err != nil {
		return run.Chain{}, err
	}
	return p.Service.Turns(ctx, first)
}

// AwaitTask is Task, once no turn is under way.
func (p *Publisher) AwaitTask(ctx context.Context, id string) (run.Chain, error) {
	for {
		task, err := p.Task(ctx, id)
		if err != nil || !task.Live && task.Record.Status != session.Running {
			return task, err
		}
		if task.Record.ID == p.Service.Caller.Inside {
			return task, fault.Usage.Errorf("%s is the run that this command is inside, so it would wait for itself", id)
		}
		p.Say("waiting for %s to end", task.Record.ID)
		if _, err := p.Service.Wait(ctx, task.Record); err != nil {
			return task, err
		}
	}
}

// MarkOf returns what a session has been told of its forge, which is nothing for one that was not started for any.
func (p *Publisher) MarkOf(r session.Record) (run.Forge, error) {
	options, err := adapter.OptionsOf(session.Dir(p.Service.Home, r.ID))
	return *cmp.Or(options.Forge, &run.Forge{}), err
}

func (p *Publisher) openRun(ctx context.Context, asked pulls.Opening) (*pulls.Record, error) {
	task, err := p.AwaitTask(ctx, asked.Session)
	if err == nil {
		err = p.refuseUnpassed(ctx, task)
	}
	if err != nil {
		return nil, err
	}
	w, err := p.Service.WorktreeOf(task.Record)
	if err != nil {
		return nil, err
	}
	c, err := p.Connect(ctx, w.Checkout().Dir)
	if err != nil {
		return nil, err
	}
	issue := c.issueOf(task.Record)
	if issue != 0 { // Two runs for one issue take turns.
		lock, err := files.Lock(ctx, c.Shared("issue-"+strconv.Itoa(issue)+".lock"))
		if err != nil {
			return nil, err
		}
		defer lock.Close()
	}
	begun := pulls.Record{ID: w.Name, Summary: pulls.Summary{Subject: asked.Subject, Branch: branchFor(issue, w.Name)}}
	return c.open(ctx, begun, asked, func(r *pulls.Record) error {
		if r.Number == 0 {
			into, err := c.chooseBase(ctx, cmp.Or(asked.Base, c.baseOf(task.Record)), func(tip string) (bool, error) { return c.Has(ctx, tip, w.Snapshot.UsersCommit) })
			if r.Base = into.name; err != nil {
				return err
			}
			if err := c.refuseProtected(ctx, r.Branch, r.Base); err != nil {
				return err
			}
			if err := c.checkIssue(ctx, issue); err != nil {
				return err
			}
		}
		return c.PushPart(ctx, r, w.Name, "")
	})
}

// baseOf returns the branch of this repository that a session was started for, or "". A batch's task may be in another than its batch was.
func (c *Connection) baseOf(r session.Record) string {
	if mark, err := c.MarkOf(r); err == nil && mark.Repository == c.URL() {
		return mark.Base
	}
	return ""
}

// issueOf returns the number of a session's issue, or 0 if it has none in this repository.
func (c *Connection) issueOf(r session.Record) int {
	digits, isHere := strings.CutPrefix(strings.ToLower(r.Issue), strings.ToLower(c.URL())+"/issues/")
	if number, err := strconv.Atoi(digits); err == nil && isHere {
		return number
	}
	return 0
}

// checkIssue only warns of one that has gone since the run began, as the work has been paid for.
func (c *Connection) checkIssue(ctx context.Context, number int) error {
	if number == 0 {
		return nil
	}
	switch issue, err := c.Client.Issue(ctx, number); {
	case fault.KindOf(err) == fault.NotFound:
		c.Service.Warn(fmt.Sprintf("issue %d has been deleted or moved since the run began; close the pull request if it is no longer wanted", number))
	case err != nil:
		return err
	case !issue.IsOpen:
		c.Service.Warn(issue.URL + " has been closed since the run began; close the pull request if it is no longer wanted")
	}
	open, err := c.Client.OpenPulls(ctx)
	return cmp.Or(err, refuseSecond(open, number))
}

// open has push bring the branch up to date, and makes sure that it has one pull request. begun is the record for one that has none yet.
// The record is stored before the push, and the forge is asked before the pull request is made, so wherever this is stopped, the next call goes on.
func (c *Connection) open(ctx context.Context, begun pulls.Record, asked pulls.Opening, push func(*pulls.Record) error) (*pulls.Record, error) {
	lock, err := c.Store().Lock(ctx, begun.ID)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	r, err := c.recordFor(ctx, begun)
	if err != nil {
		return nil, err
	}
	wasOpen := r.Number != 0
	switch {
	case r.Standing.IsOver():
		return nil, fault.Conflict.Errorf("%s has been %s, so nothing more is pushed to it; more work needs a new run", r.URL, r.Standing)
	case wasOpen && asked.Base != "" && strings.TrimPrefix(asked.Base, "origin/") != r.Base:
		return nil, fault.Conflict.Errorf("%s is open already, and goes into %s; change that on its page", r.URL, r.Base)
	case wasOpen && asked.Ready && r.IsDraft:
		c.Service.Warn(r.URL + " is open already as a draft; mark it ready on its page")
	}
	if err := push(r); err != nil {
		return nil, err
	}
	if wasOpen {
		return r, c.Describe(ctx, r)
	}
	return r, c.create(ctx, r, !asked.Ready)
}

// recordFor returns the stored record, or else the one that is begun, with what the forge says of its pull request now.
func (c *Connection) recordFor(ctx context.Context, begun pulls.Record) (*pulls.Record, error) {
	r, err := c.Store().Read(begun.ID)
	if errors.Is(err, fs.ErrNotExist) {
		r, err = &begun, nil
		r.Standing = pulls.Unopened
	}
	if err == nil {
		err = c.refuseOther(r)
	}
	if err != nil {
		return nil, err
	}
	known, err := c.Service.Home.RepositoryAt(c.Checkout.Dir)
	if err != nil {
		return nil, err
	}
	r.Repository, r.Checkout, r.CheckoutID = c.Repository, known.Dir, known.ID
	if r.Number == 0 {
		_, err = c.adopt(ctx, r)
		return r, err
	}
	pull, err := c.Client.Pull(ctx, r.Number)
	if err != nil {
		return nil, err
	}
	r.Saw(pull)
	return r, c.Store().Save(r)
}

// adopt looks for the pull request of a record's branch. A batch's branch may have had earlier ones, which do not count unless they have its commit.
func (c *Connection) adopt(ctx context.Context, r *pulls.Record) (isFound bool, err error) {
	found, err := c.Client.PullsFrom(ctx, r.Branch)
	i := slices.IndexFunc(found, func(pull forge.Pull) bool { return pull.State == forge.Open || r.Batch == "" || pull.Head == r.Commit })
	if err != nil || i < 0 {
		return false, err
	}
	r.Saw(found[i])
	return true, c.Store().Save(r)
}

func (c *Connection) create(ctx context.Context, r *pulls.Record, isDraft bool) error {
	account := c.accountOf(ctx, r)
	r.Title, r.Issues = account.title, account.issues
	if err := c.Store().Save(r); err != nil {
		return err
	}
	pull, err := c.Client.CreatePull(ctx, forge.NewPull{Branch: r.Branch, Base: r.Base, Title: r.Title, Description: account.into("", true), IsDraft: isDraft})
	if err != nil {
		// The reply may have been lost, or an earlier request may have arrived only now.
		if isFound, findErr := c.adopt(ctx, r); findErr != nil || !isFound {
			return fmt.Errorf("the branch %s is pushed, but has no pull request: %w; `apx pr open %s` goes on", r.Branch, err, r.Name())
		}
		return c.Describe(ctx, r)
	}
	r.Saw(pull)
	r.Described, r.Told = r.Commit, len(r.Parts)
	return c.Store().Save(r)
}
