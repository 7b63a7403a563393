package publish

// One session's work on top of a branch of the remote.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/describe"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/forge/pulls"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/apply"
)

// Unpassed is work that may not be pushed as it is.
type Unpassed struct{ message string }

func (u *Unpassed) Error() string { return u.message }

// refuseUnpassed goes by a person's decision on a batch's task, if there is one.
func (p *Publisher) refuseUnpassed(ctx context.Context, task run.Chain) error {
	r := task.Record
	var decision batch.Decision
	if name := append(task.Earlier, r)[0].Batch; name != "" {
		if b, err := batch.Find(p.Service, r.ProjectID(), name); err == nil {
			if decision, err = b.DecisionOn(ctx, r.ID); err != nil {
				return err
			}
		}
	}
	switch {
	case decision == batch.Rejected:
		return &Unpassed{"nothing was pushed, because " + r.ID + " has been rejected; `apx batch accept` takes that back"}
	case r.Succeeded() || decision == batch.Accepted:
		return nil
	case r.Outcome == session.Blocked:
		return &Unpassed{fmt.Sprintf("nothing was pushed, because %s is blocked: %s\nAnswer it with `apx session send %[1]s TEXT`.", r.ID, r.Blocked)}
	case r.Outcome == session.Unchecked:
		task.Hint = "`apx check " + r.ID + "` checks them as they are now"
	}
	return &Unpassed{fmt.Sprintf("nothing was pushed, because %s has not passed (%s): %s; %s", r.ID, r.Outcome, cmp.Or(run.Reason(r), "it has not ended"),
		cmp.Or(task.Hint, "`apx session retry "+r.ID+"` goes on with it"))}
}

// claim returns a session's work, and the view of it that has only what has not been pushed. The caller must release the first.
func (c *Connection) claim(ctx context.Context, part pulls.Part) (work service.Work, unpushed *worktree.Worktree, err error) {
	first, err := c.Service.Store().ByID(part.Session)
	if err != nil {
		return work, nil, err
	}
	if work, err = c.Service.ClaimWork(ctx, first); err != nil {
		return work, nil, err
	}
	since := work.Saved.From
	if part.From == since { // Otherwise the change has been moved onto the branch since.
		since = part.To
	}
	if err = work.SavedChange().CheckApplicable(""); err == nil {
		unpushed, err = work.Since(ctx, since)
	}
	if err != nil {
		work.Release()
	}
	return work, unpushed, err
}

// PushPart pushes, as one commit, what a session has changed since it was last pushed. heading is that commit's, and by default the task's.
// Its error is an Unpassed or a Misfit if the work is at fault. The caller has the record's lock.
func (c *Connection) PushPart(ctx context.Context, r *pulls.Record, sessionID, heading string) error {
	return c.pushUntilStill(ctx, r, func(tip string) (offer, error) {
		part := r.PartOf(sessionID)
		work, unpushed, err := c.claim(ctx, part)
		if err != nil {
			return offer{}, err
		}
		defer work.Release()
		if err := c.refuseUnpassed(ctx, work.Chain); err != nil {
			return offer{}, err
		}
		part.From, part.To, part.Turn, part.Abandoned = work.Saved.From, work.Saved.To, work.Chain.Record.ID, ""
		if tip != "" {
			return c.offerOfPart(ctx, r, partWork{part, work, unpushed, heading}, tip)
		}
		// A new branch gets all of the change, also if an earlier one has been deleted.
		return c.offerOnBase(ctx, r, partWork{part, work, work.Worktree, heading})
	})
}

// partWork is what a commit is made from.
type partWork struct {
	part     pulls.Part
	work     service.Work
	unpushed *worktree.Worktree
	heading  string
}

// offerOnBase starts a new branch where the run started, if the base has that commit, so that the files are those which have passed.
// Otherwise, or if the work needs what the user has pushed since, it starts at the base's tip. Their own commits and files never come along.
func (c *Connection) offerOnBase(ctx context.Context, r *pulls.Record, w partWork) (o offer, err error) {
	into, err := c.fetchBase(ctx, r.Base)
	if err != nil {
		return o, err
	}
	start := w.work.Snapshot.UsersCommit
	isPushed, err := c.Has(ctx, into.tip, start)
	if err != nil {
		return o, err
	}
	parents := []string{into.tip}
	if isPushed && start != into.tip {
		parents = []string{start, into.tip}
	}
	for _, parent := range parents {
		o, err = c.offerOfPart(ctx, r, w, parent)
		if err == nil && (o.Commit == parent || o.Commit == "") {
			return o, fmt.Errorf("nothing was pushed, because %s has changed nothing that %s on origin lacks; `apx session get %[1]s` shows what it said", w.work.Chain.Record.ID, into.name)
		}
		if _, is := errors.AsType[*Misfit](err); !is {
			return o, err
		}
	}
	return o, fmt.Errorf("%w\nThe work may need commits or files of yours that %s on origin lacks; push those, and run `apx pr open %s`", err, into.name, r.Name())
}

func (c *Connection) offerOfPart(ctx context.Context, r *pulls.Record, w partWork, parent string) (o offer, err error) {
	stack, err := c.stackAt(ctx, w.work, parent)
	if err != nil {
		return o, err
	}
	defer stack.Close()
	below, err := stack.Tree(ctx, 0)
	if err != nil {
		return o, err
	}
	conflicts, err := c.markersIn(ctx, stack, w.unpushed)
	if err == nil && len(conflicts) == 0 {
		err = stack.Put(ctx, w.unpushed, nil)
	}
	if conflict, is := errors.AsType[*apply.ConflictError](err); is {
		conflicts = conflict.Details
	}
	if len(conflicts) > 0 {
		return o, &Misfit{Onto: parent, Conflicts: conflicts, reason: fmt.Sprintf("the change conflicts with %.12s on origin, in %s", parent, plain.Line(strings.Join(conflicts, ", "), 500))}
	}
	if err != nil {
		return o, err
	}
	top, err := stack.Tree(ctx, 1)
	if err != nil {
		return o, err
	}
	if top == below && r.Commit != "" {
		r.Parts = r.TakeParts(w.part)
		return o, c.Store().Save(r)
	}
	o = offer{Push: pulls.Push{Landed: r.Landed}, known: []string{parent}}
	if err := c.check(ctx, r, &o, stack, w.work, &w.part); err != nil {
		if misfit, is := errors.AsType[*Misfit](err); is {
			misfit.Onto = parent
		}
		return o, err
	}
	_, commit, notes, err := stack.MakeCommits(ctx, []string{c.messageFor(r, w, o)})
	for _, note := range slices.Concat(notes, w.work.SavedChange().Notes) {
		c.Service.Warn(note)
	}
	o.Commit = cmp.Or(commit, parent)
	return o, err
}

// messageFor tells of the whole task in its first commit, and afterwards of the last turn alone.
func (c *Connection) messageFor(r *pulls.Record, w partWork, o offer) string {
	told := describe.WorkOf(w.work.Chain, "")
	if r.Commit != "" {
		told = describe.WorkOf(run.Chain{Record: w.work.Chain.Record}, "")
		if w.heading != "" {
			told.Heading, told.Asked = describe.Inert(w.heading), ""
		}
	}
	task := ""
	if w.part.Name != "" {
		task = r.Batch + "/" + w.part.Name
	}
	return c.Redactor([]pulls.Part{w.part})(told.Message(task, strings.Join(o.Checks, "; ")))
}

func (c *Connection) stackAt(ctx context.Context, work service.Work, commit string) (*apply.Stack, error) {
	stack, err := apply.NewStack(c.Service.Home, work.Snapshot)
	if err != nil {
		return nil, err
	}
	if err := stack.StartAtCommit(ctx, commit); err != nil {
		stack.Close()
		return nil, err
	}
	return stack, nil
}

// markersIn takes a change into a stack, and returns the files in which it has kept the markers of a merge of apx's.
func (c *Connection) markersIn(ctx context.Context, stack *apply.Stack, w *worktree.Worktree) ([]string, error) {
	if len(w.Given.Conflicts) == 0 {
		return nil, stack.Take(ctx, w)
	}
	return stack.MarkersIn(ctx, w)
}

// MoveOnto gives a session's folder the files of a commit, with any work on top that has not been pushed. It may be repeated.
// It tells whether those differ from what the session has seen, and in which of them its work conflicts. The caller has the record's lock.
func (c *Connection) MoveOnto(ctx context.Context, r *pulls.Record, sessionID, commit string) (hasMoved bool, conflicts []string, err error) {
	part := r.PartOf(sessionID)
	work, unpushed, err := c.claim(ctx, part)
	if err != nil {
		return false, nil, err
	}
	defer work.Release()
	if work.Saved.To == part.Abandoned && len(unpushed.Saved.Files) > 0 {
		if unpushed, err = c.setAside(ctx, r, unpushed); err != nil {
			return false, nil, err
		}
	}
	stack, err := c.stackAt(ctx, work, commit)
	if err != nil {
		return false, nil, err
	}
	defer stack.Close()
	if tree, err := stack.Tree(ctx, 0); err != nil || tree == part.To && unpushed.Saved.From == part.To {
		return false, nil, err
	}
	move, err := stack.MoveOnTop(ctx, unpushed, nil)
	if err == nil {
		err = work.ClearForMove(ctx)
	}
	if err == nil {
		err = work.MoveTo(ctx, move)
	}
	if err != nil {
		return false, nil, fmt.Errorf("%s cannot go on from the branch as it is on origin: %w", sessionID, err)
	}
	part.From, part.To, part.Abandoned = "", "", ""
	r.Parts = r.TakeParts(part)
	marked, err := c.markersIn(ctx, stack, work.Worktree)
	return true, slices.Compact(slices.Sorted(slices.Values(append(marked, move.Conflicts...)))), cmp.Or(err, c.Store().Save(r))
}

// setAside keeps a change as a patch, and returns a view of its worktree that has none.
func (c *Connection) setAside(ctx context.Context, r *pulls.Record, unpushed *worktree.Worktree) (*worktree.Worktree, error) {
	path := unpushed.Data(fmt.Sprintf("abandoned-%.12s.patch", unpushed.Saved.To))
	if err := files.WriteWith(path, files.PrivateFile, func(to io.Writer) error { return unpushed.SavedChange().Patch(ctx, to, true) }); err != nil {
		return nil, err
	}
	c.Say("%s did not need the work of an earlier round, which is set aside in %s", r.URL, home.Abbreviate(path))
	return unpushed.Since(ctx, unpushed.Saved.To)
}
