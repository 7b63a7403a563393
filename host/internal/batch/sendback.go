package batch

// Sending a task back to its session, on top of what has landed.

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/watch"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/apply"
)

// taskReturn is one time that a task is sent back. It is logged before anything is done, so that a new runner can finish it.
type taskReturn struct {
	// Session is the attempt that it goes on from, and UUID that of the follow-up.
	Session string `json:"session"`
	UUID    string `json:"uuid"`
	// Onto is the commit to go on from if the branch has not been made.
	Onto   string `json:"onto,omitempty"`
	Reason string `json:"reason"`
	marks
	// Used counts the task's retries with this one, of those that are Allowed.
	Used    int `json:"used"`
	Allowed int `json:"allowed"`
	// At is in nanoseconds since 1970.
	At int64 `json:"at"`
}

// noLine stands in for the line of a task that only goes on in its session.
var noLine = json.RawMessage("{}")

// pendingReturn returns the one that was cut short before the task had its follow-up, or nil.
func (t TaskStatus) pendingReturn() *taskReturn {
	if back := t.landing.Return; back.Session != "" && back.Session == t.Session && t.State != Running && t.Decision != Rejected && t.record != nil {
		return &back
	}
	return nil
}

// returnOf tells whether a candidate that is left out goes back now. If it never can, its refusal says why.
func (l *lander) returnOf(ctx context.Context, p *pile, c *candidate, isContested map[string]bool) (back orderedTask, goesBack bool, err error) {
	if !c.refusal.isItsOwn {
		return back, false, nil
	}
	task, conflicts := l.byName[c.Name], c.refusal.conflicts
	uncommitted, err := p.stack.UncommittedUnder(ctx, c.work.Worktree, conflicts)
	if err != nil {
		return back, false, err
	}
	used, allowed := max(l.service.Spent(c.work.Chain).Retries, c.landing.Return.Used), task.Retries
	if l.isAnew {
		if allowed = *cmp.Or(l.Retries, new(max(1, allowed))); l.returned[c.Name] == nil {
			used = 0
		}
	}
	needsUncommitted := false
	// Telling that takes a check, which is spent only to spare a model.
	if len(uncommitted.Entangled) == 0 && len(uncommitted.Paths) > 0 && c.refusal.check != "" && c.refusal.check == c.check.Key && used < allowed {
		checked, err := p.run(ctx, c.check, uncommitted.Without, c.Name+" without your uncommitted work")
		if err != nil {
			return back, false, err
		}
		needsUncommitted = !checked.Outcome.IsSuccess()
	}
	giveUp := func(format string, args ...any) {
		known := c.refusal.marks
		c.refuse(format, args...).marks = known
		l.hopeless[c.key()] = c.refusal
	}
	const advice = "commit that on the branch or, if there is none yet, where you are, and land again"
	switch {
	case len(uncommitted.Entangled) > 0:
		giveUp("it conflicts in %.700s, where it builds on work that you had not committed; %s", strings.Join(uncommitted.Entangled, ", "), advice)
	case needsUncommitted:
		giveUp("it passes only with work that you had not committed, in %.700s; %s", strings.Join(uncommitted.Paths, ", "), advice)
	case used >= allowed:
		giveUp("%.900s; it has no retry left", c.refusal.Reason)
		c.refusal.LacksRetry = true
	case p.isConfined && !c.check.Stored.Sandbox && *cmp.Or(l.Sandbox, new(true)):
		giveUp("%.800s; it has no sandbox, and going back would run the code of tasks that had one; `apx batch land --no-sandbox` allows that", c.refusal.Reason)
	case !slices.ContainsFunc(conflicts, func(path string) bool { return isContested[path] }):
		for _, path := range conflicts {
			isContested[path] = true
		}
		l.returned[c.Name] = append([]string{}, conflicts...)
		back = orderedTask{Task: task, Fields: noLine, Counted: c.cost(), HasBegun: true}
		back.Return = &taskReturn{Session: c.Session, UUID: uuid.NewString(), Reason: c.refusal.Reason, marks: c.refusal.marks, Used: used + 1, Allowed: allowed, At: time.Now().UnixNano()}
		return back, true, nil
	}
	return back, false, nil
}

// sendBack moves a task's change onto the branch, and returns the spec of its follow-up. If that cannot be, the task stays as it is, and is left out.
func (r *runner) sendBack(ctx context.Context, task orderedTask, before run.Chain) (run.Spec, error) {
	back := *task.Return
	line := r.view.landingOf(task.UUID)
	line.UUID, line.Branch, line.Session, line.Commit, line.LeftOut, line.Return = task.UUID, r.view.manifest.Branch, back.Session, "", back.Reason, back
	line.marks = back.marks
	spec, err := r.followUpFor(ctx, back, before)
	if err == nil {
		var conflicts []string
		conflicts, err = r.moveOntoBranch(ctx, before, back.Onto, func([]string) error { return r.view.noteLanding(line) })
		var failure []byte
		if back.HasLog {
			failure, _ = files.Read(r.folder.landingFile(back.Session, landingLog)) // The task can go back without it.
		}
		spec.Prompt = returnPrompt(conflicts, string(failure), before.Record.Succeeded() || back.Used > 0)
	}
	if err == nil || ctx.Err() != nil || isPassing(err) {
		return spec, err
	}
	line.LeftOut, line.Return = plain.Line(r.Redactor()(fmt.Sprintf("%s; it was not sent back: %v", back.Reason, err)), 1000), taskReturn{}
	r.mu.Lock()
	r.notReturned[back.Session] = &refusal{Reason: line.LeftOut, marks: line.marks}
	r.mu.Unlock()
	return spec, errors.Join(errHeldBack, r.view.noteLanding(line))
}

// followUpFor holds the follow-up to what is left of the task's limits. It has no prompt yet.
func (r *runner) followUpFor(ctx context.Context, back taskReturn, before run.Chain) (run.Spec, error) {
	setting := r.order.Setting
	spec, err := r.Resolve(ctx, request.Request{
		Caller: setting.Caller, Ceiling: setting.Ceiling, From: &before.Record, UUID: back.UUID, Prompt: back.Reason, Background: true, Batch: r.order.Name,
	})
	if err != nil {
		return spec, err
	}
	if journal, err := r.Store().JournalOf(before.Record); err == nil {
		spec.Timeout, spec.WaitForQuota = journal.Timeout, journal.Task.WaitForQuota
	}
	spec.NeedsCost = r.order.MaxTotalCost > 0
	if spec.Check != "" {
		spec.Retries = back.Allowed
	}
	if back.Used > 0 {
		spec.Spent = run.Spent{Budget: r.Spent(before).Budget, Retries: back.Used}
	}
	meter := watch.NewMeter(spec)
	if spent := meter.Exhausted(); spent != nil {
		return spec, errors.New(spent.Message)
	}
	return spec, nil
}

// moveOntoBranch merges a task's change into the branch's files or, if there is no such branch, into those of a commit, which may be empty.
// It returns the files with conflicts. about is told of them before anything is changed, and may refuse.
func (r *runner) moveOntoBranch(ctx context.Context, task run.Chain, onto string, about func(conflicts []string) error) ([]string, error) {
	work, err := r.ClaimWork(ctx, task.Record)
	if err != nil {
		return nil, err
	}
	defer work.Release()
	tip, err := r.view.tipIn(ctx, work.Checkout())
	if onto = cmp.Or(tip, onto); err != nil || onto == "" {
		return nil, err
	}
	stack, err := apply.NewStack(r.Home, work.Snapshot)
	if err != nil {
		return nil, err
	}
	defer stack.Close()
	applies, err := appliesTo(r.view.manifest.Branch, work)
	if err := cmp.Or(err, stack.StartAtCommit(ctx, onto)); err != nil {
		return nil, err
	}
	move, err := stack.MoveOnTop(ctx, work.Worktree, applies)
	if err != nil {
		return nil, err
	}
	uncommitted, err := stack.UncommittedUnder(ctx, work.Worktree, move.Conflicts)
	if err == nil && len(uncommitted.Entangled) > 0 {
		err = fmt.Errorf("it builds on work in %s that you had not committed", uncommitted.Entangled[0])
	}
	if err == nil {
		err = work.ClearForMove(ctx)
	}
	if err == nil {
		err = r.keepPatch(ctx, task.Record.ID, work.SavedChange())
	}
	if err == nil {
		err = about(move.Conflicts)
	}
	if err == nil {
		err = work.MoveTo(ctx, move)
	}
	if err != nil {
		return nil, err
	}
	marked, err := stack.MarkersIn(ctx, work.Worktree)
	untouched, untouchedErr := work.UntouchedConflicts(ctx)
	return slices.Compact(slices.Sorted(slices.Values(append(marked, untouched...)))), cmp.Or(err, untouchedErr)
}

// keepPatch keeps a session's change as it first was, since its follow-up may spoil it.
func (r *runner) keepPatch(ctx context.Context, session string, change worktree.Change) error {
	path := r.folder.landingFile(session, ".patch")
	if err := r.folder.makeLandingFolder(); err != nil || files.IsThere(path) {
		return err
	}
	return files.WriteWith(path, files.PrivateFile, func(to io.Writer) error { return change.Patch(ctx, to, true) })
}

// returnPrompt takes the files with conflicts, and the failure of a check, either of which may be empty.
func returnPrompt(conflicts []string, failure string, wasFinished bool) string {
	parts := []string{"Other tasks have landed since you started. Your folder now has their work, with your change merged on top of it."}
	if len(conflicts) > 0 {
		parts = append(parts, "Your change conflicts with theirs in these files:\n\n"+plain.Text(strings.Join(conflicts, "\n"))+"\n\n"+
			"Where a file has conflict markers, their side comes first and yours second. One that has none is binary, or was deleted or moved by one side, "+
			"so the folder has only one side's version, and may have lost yours. Resolve each conflict so that both changes work, and leave no marker.")
	}
	if failure != "" {
		parts = append(parts, "Your change passed alone, but this check fails on both together:\n\n<output>\n"+strings.TrimSpace(failure)+"\n</output>\n\nMend the cause, and do not weaken the check.")
	}
	if !wasFinished {
		parts = append(parts, "Your task had not passed yet, so finish that too.")
	}
	return strings.Join(append(parts, "Do not undo their work. Yours is checked again when you have finished. "+apc.BlockedOffer), "\n\n")
}
