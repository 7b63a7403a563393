package publish

// The pull requests of a batch: one of its branch, or one for each task.

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/describe"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/forge/pulls"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/worktree/apply"
)

func (p *Publisher) openBatch(ctx context.Context, asked pulls.Opening) ([]pulls.Summary, error) {
	b, err := batch.Find(p.Service, asked.Project, asked.Batch)
	if err != nil {
		return nil, err
	}
	if b.IsActive() {
		p.Say("waiting for the batch %s to end", b.Name)
	}
	status, err := b.Wait(ctx, nil)
	switch {
	case err != nil:
		return nil, err
	case asked.IsAutomatic && b.WasCancelled():
		return nil, fmt.Errorf("%s was cancelled, so nothing was pushed; `apx pr open` takes it, or any of its tasks", b.Name)
	case asked.Each:
		return p.openEach(ctx, asked, status)
	}
	branch, tasks, err := b.Landed(ctx)
	if err == nil && len(tasks) == 0 {
		err = fault.Conflict.Errorf("nothing of %s has landed, so nothing was pushed; run `apx batch land %[1]s --branch BRANCH` first, or open one task's as %[1]s/TASK", b.Name)
	}
	if err != nil {
		return nil, err
	}
	var opened []pulls.Summary
	for len(tasks) > 0 {
		dir := tasks[0].Checkout
		isElsewhere := func(task batch.LandedTask) bool { return task.Checkout != dir }
		r, openErr := p.openBranch(ctx, asked, branch, slices.DeleteFunc(slices.Clone(tasks), isElsewhere))
		if err = errors.Join(err, openErr); openErr == nil {
			opened = append(opened, r.Summary)
		}
		tasks = slices.DeleteFunc(tasks, func(task batch.LandedTask) bool { return !isElsewhere(task) })
	}
	return opened, err
}

// openEach goes on after a task that cannot be pushed, unless the forge is away.
func (p *Publisher) openEach(ctx context.Context, asked pulls.Opening, status batch.Status) (opened []pulls.Summary, err error) {
	for _, task := range status.Tasks {
		if !task.IsGood() || len(task.Files) == 0 {
			continue
		}
		r, openErr := p.openTask(ctx, asked, task)
		if _, isAway := errors.AsType[*forge.Unavailable](openErr); isAway || ctx.Err() != nil {
			return opened, errors.Join(err, openErr)
		}
		if openErr != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", task.Name, openErr))
		} else if !r.Standing.IsOver() {
			opened = append(opened, r.Summary)
		}
	}
	return opened, err
}

// openTask leaves a task alone that has its pull request from an earlier run of the batch.
func (p *Publisher) openTask(ctx context.Context, asked pulls.Opening, task batch.TaskStatus) (*pulls.Record, error) {
	last, err := p.Service.Store().ByID(task.Session)
	if err != nil {
		return nil, err
	}
	if asked.Subject, err = pulls.SubjectOf(p.Service, last); err != nil {
		return nil, err
	}
	if r, err := p.Store().Read(asked.Session); err == nil && r.Number != 0 {
		return r, nil
	}
	return p.openRun(ctx, asked)
}

// openBranch takes the tasks of one repository.
func (p *Publisher) openBranch(ctx context.Context, asked pulls.Opening, branch string, tasks []batch.LandedTask) (*pulls.Record, error) {
	c, err := p.Connect(ctx, tasks[0].Checkout)
	if err != nil {
		return nil, err
	}
	local, err := c.Checkout.Resolve(ctx, "refs/heads/"+branch+"^{commit}")
	if err == nil && local == "" {
		err = fault.NotFound.Errorf("the branch %s is gone from %s; `apx batch land %s` makes it again", branch, c.Checkout.Dir, asked.Batch)
	}
	if err != nil {
		return nil, err
	}
	begun := pulls.Record{Summary: pulls.Summary{Subject: asked.Subject, Branch: branch}}
	if begun.ID, err = c.idOfBranch(ctx, begun.Summary, local); err != nil {
		return nil, err
	}
	if last, err := p.Service.Store().ByID(tasks[len(tasks)-1].Session); err == nil {
		begun.Base = c.baseOf(last)
	}
	return c.open(ctx, begun, asked, func(r *pulls.Record) error {
		into, err := c.chooseBase(ctx, cmp.Or(asked.Base, r.Base), func(tip string) (bool, error) { return c.startsWithTask(ctx, local, tip) })
		if r.Base = into.name; err != nil {
			return err
		}
		if r.Commit == "" && r.Pushing == nil {
			if err := c.refuseBranch(ctx, r.Branch, local, into); err != nil {
				return err
			}
		}
		if tasks, err = batch.Between(ctx, c.Checkout, tasks, into.tip, local); err != nil {
			return err
		}
		if len(tasks) == 0 {
			return fault.Conflict.Errorf("the branch %s has no task of %s that %s on origin lacks, so nothing was pushed", branch, asked.Batch, into.name)
		}
		return c.pushUntilStill(ctx, r, func(tip string) (offer, error) { return c.offerOfBranch(ctx, r, tasks, local, tip, into) })
	})
}

// idOfBranch names the record of a batch's branch. Once a pull request is over and the branch has moved on, that is a new one.
func (c *Connection) idOfBranch(ctx context.Context, of pulls.Summary, local string) (string, error) {
	prefix := fmt.Sprintf("batch-%.6x-", sha256.Sum256(fmt.Append(nil, of.Project, "\n", of.Batch, "\n", of.Branch, "\n", c.URL())))
	records, err := c.Store().List(of.Project, c.Service.Warn)
	newest := slices.IndexFunc(records, func(r *pulls.Record) bool { return strings.HasPrefix(r.ID, prefix) })
	if err != nil || newest < 0 {
		return prefix + "0", err
	}
	r := records[newest]
	if r.Number == 0 || r.Landed == local {
		return r.ID, nil
	}
	pull, err := c.Client.Pull(ctx, r.Number)
	if err != nil || pull.State == forge.Open {
		return r.ID, err
	}
	return prefix + strconv.Itoa(r.Number), c.Refresh(ctx, []string{r.ID})
}

// startsWithTask tells whether the oldest commit that a branch has beyond some pushed ones is a task's, and not the user's own.
func (c *Connection) startsWithTask(ctx context.Context, local string, pushed ...string) (bool, error) {
	pushed = slices.DeleteFunc(pushed, func(commit string) bool { return commit == "" })
	messages, err := c.Checkout.List(ctx, slices.Concat([]string{"log", "-z", "--format=%B", "--no-show-signature", "--topo-order", local, "--not"}, pushed, []string{"--"})...)
	return len(messages) == 0 || strings.Contains(messages[len(messages)-1], "\n"+describe.SessionTrailer+": "), err
}

// refuseBranch is for the first push of a batch's branch.
func (c *Connection) refuseBranch(ctx context.Context, branch, local string, into base) error {
	if err := c.refuseProtected(ctx, branch, into.name); err != nil {
		return err
	}
	if err := c.refuseForeign(ctx, branch, local, into); err != nil {
		return err
	}
	tip, err := c.Remote.Fetch(ctx, branch)
	if err != nil {
		return err
	}
	if isClean, err := c.startsWithTask(ctx, local, into.tip, tip); err != nil || isClean {
		return err
	}
	return fault.Conflict.Errorf("the branch %s starts from commits of yours that %s on origin lacks, and a pull request would publish them; push those first, or name their branch with --base",
		branch, into.name)
}

// refuseForeign keeps a batch off a branch of the remote that only happens to have the same name. local may be empty.
func (c *Connection) refuseForeign(ctx context.Context, branch, local string, into base) error {
	tip, err := c.Remote.Fetch(ctx, branch)
	if err != nil || tip == "" {
		return err
	}
	for _, known := range []string{local, into.tip} {
		if has, err := c.Has(ctx, known, tip); err != nil || has {
			return err
		}
	}
	found, err := c.Client.PullsFrom(ctx, branch)
	if err != nil || slices.ContainsFunc(found, func(pull forge.Pull) bool {
		return pull.State == forge.Open && strings.Contains(pull.Description, evidenceStart)
	}) {
		return err
	}
	return fault.Conflict.Errorf("origin has a branch %s with other commits, which apx leaves alone; delete it there, or land on another", branch)
}

// offerOfBranch is the batch's own branch or, if the remote's has gone on meanwhile, a merge of the two.
// The checks are run again, since the user may have moved the branch after the landing.
func (c *Connection) offerOfBranch(ctx context.Context, r *pulls.Record, tasks []batch.LandedTask, local, tip string, into base) (o offer, err error) {
	if r.Landed == local && tip != "" {
		return o, nil
	}
	o = offer{Push: pulls.Push{Commit: local, Landed: local, Parts: r.TakeParts(c.partsOf(ctx, r, tasks)...)}, known: []string{into.tip, tip}}
	var like service.Work
	err = errors.New("every session of the batch has been deleted, and with them the means to check its branch")
	for _, part := range slices.Backward(o.Parts) {
		if first, findErr := c.Service.Store().ByID(part.Session); findErr == nil {
			if like, err = c.Service.WorkOf(ctx, first); err == nil {
				break
			}
		}
	}
	if err != nil {
		return o, err
	}
	stack, err := apply.NewStack(c.Service.Home, like.Snapshot)
	if err != nil {
		return o, err
	}
	defer stack.Close()
	if o.Commit, err = c.join(ctx, stack, r.Branch, local, tip); err != nil {
		return o, err
	}
	return o, c.check(ctx, r, &o, stack, like, nil)
}

// join starts a stack at a commit that comes after both the local branch and the remote's, and returns that.
func (c *Connection) join(ctx context.Context, stack *apply.Stack, branch, local, tip string) (string, error) {
	isAhead, err := c.Has(ctx, local, tip)
	if err != nil {
		return "", err
	}
	if isAhead || tip == "" {
		return local, stack.StartAtCommit(ctx, local)
	}
	if err := stack.StartAtCommit(ctx, tip); err != nil {
		return "", err
	}
	if isBehind, err := c.Has(ctx, tip, local); err != nil || isBehind {
		return tip, err
	}
	commit, err := stack.Join(ctx, local, "Merge the tasks that have landed on "+describe.Inert(branch)+" since")
	if conflict, is := errors.AsType[*apply.ConflictError](err); is {
		err = fmt.Errorf("nothing was pushed, because the branch %s conflicts with the one on origin in %s; merge that into yours, and run this again",
			branch, strings.Join(conflict.Details, ", "))
	}
	return commit, err
}

// partsOf keeps what the record knows of a task whose session has gone on since it landed, or has been deleted.
func (c *Connection) partsOf(ctx context.Context, r *pulls.Record, tasks []batch.LandedTask) (parts []pulls.Part) {
	for _, landed := range tasks {
		task, err := c.Task(ctx, landed.Session)
		if err != nil && slices.ContainsFunc(r.Parts, func(part pulls.Part) bool { return part.Name == landed.Name }) {
			continue
		}
		part := r.PartOf(filepath.Base(cmp.Or(task.Record.Worktree, landed.Session)))
		part.Name, part.Subject, part.Check, part.Turn = landed.Name, landed.Subject, landed.Check, cmp.Or(part.Turn, landed.Session)
		if w, err := c.Service.WorktreeOf(task.Record); err == nil && task.Record.ID == landed.Session && cmp.Or(task.Record.CheckedTree, w.Saved.To) == w.Saved.To {
			part.From, part.To, part.Turn = w.Saved.From, w.Saved.To, landed.Session
		}
		parts = append(parts, part)
	}
	return parts
}
