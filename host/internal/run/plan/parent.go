package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run/adapter"
	"github.com/apx-runtimes/apx/host/internal/run/claim"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/transcript"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// relate makes the attempt a fallback, a retry, a hand-off or a follow-up of its parent, if it has one.
func (p Planner) relate(ctx context.Context, plan *Plan, in Input) error {
	if in.Parent == nil {
		return nil
	}
	plan.Record.Parent = in.Parent.Name()
	switch {
	case in.Fallback:
		plan.Record.Relation = session.Fallback
		return nil
	case in.Retry != nil:
		plan.Record.Relation = session.Retry
		return p.retry(ctx, plan, in)
	case in.Spec.Again:
		return p.again(ctx, plan, in)
	case in.Parent.Runtime != in.Runtime.Name || in.Spec.NewAgent:
		plan.Record.Relation = session.Handoff
		return p.handOff(ctx, plan, *in.Parent)
	}
	plan.Record.Relation = session.FollowUp
	err := p.followUp(plan, *in.Parent)
	if err == nil && !in.Interactive && p.hasLostConversation(ctx, plan, in) {
		plan.Record.Relation = session.Handoff
		return p.startAfresh(ctx, plan, in)
	}
	if !errors.Is(err, errNoNativeSession) {
		return err
	}
	if in.Interactive || in.Parent.Status == session.Completed {
		return fault.Usage.Errorf("%s never got a native session from %s, so there is nothing to go on with; start a new run, or hand it to another --runtime", in.Parent.Name(), in.Parent.Runtime)
	}
	// It was cut short before its CLI had named a session, so the same runtime takes over from it.
	plan.leaveNative()
	plan.Record.Relation = session.Handoff
	plan.Warnings = append(plan.Warnings, fmt.Sprintf("%s ended before %s had a session for it, so this starts a new one, with a brief of that run", in.Parent.Name(), in.Parent.Runtime))
	return p.handOff(ctx, plan, *in.Parent)
}

var errNoNativeSession = errors.New("no native session")

func (p Planner) handOff(ctx context.Context, plan *Plan, parent session.Record) error {
	busy, err := p.inUse(parent)
	if err != nil {
		return err
	}
	if busy {
		return fault.Conflict.Errorf("%s is still running; wait for it with `apx session wait %[1]s`, or send with --queue or --interrupt", parent.Name())
	}
	return p.brief(ctx, plan, parent)
}

// retry goes on in the native session of the attempt before or, where it cannot, starts another with a brief.
// It needs no lock: that attempt is supervised until this one is, which keeps any follow-up out.
func (p Planner) retry(ctx context.Context, plan *Plan, in Input) error {
	if err := in.Runtime.Start(ctx); err != nil {
		return err
	}
	if !in.Runtime.Info.FollowUp || in.Parent.SessionID == "" {
		return p.brief(ctx, plan, *in.Parent)
	}
	plan.native = &nativeSession{thread: session.ThreadOf(p.Store.Home, in.Retry.Thread)}
	plan.Record.SessionID = in.Parent.SessionID
	plan.Journal.Thread = in.Retry.Thread
	plan.Journal.ReadDirs = in.Retry.ReadDirs
	plan.Journal.State = in.Retry.LatestState()
	p.keepSystemPrompt(plan, in.Parent.ID)
	if in.IsConversationLost || p.hasLostConversation(ctx, plan, in) {
		return p.startAfresh(ctx, plan, in)
	}
	return nil
}

// hasLostConversation tells that the file in which the CLI kept the plan's native session is gone, and that its plugin finds no other.
func (p Planner) hasLostConversation(ctx context.Context, plan *Plan, in Input) bool {
	if in.Parent.TranscriptPath == "" || files.IsThere(in.Parent.TranscriptPath) || in.Runtime.Start(ctx) != nil || !in.Runtime.Info.Transcript {
		return false
	}
	found, err := adapter.New(in.Runtime, p.Store.Home, *in.Parent, plan.Journal).LocateTranscript(ctx, plan.Record.SessionID)
	return err == nil && found.Path == "" && len(found.Args) == 0
}

// startAfresh has a plan that would have gone on in a native session start another, with a brief.
func (p Planner) startAfresh(ctx context.Context, plan *Plan, in Input) error {
	plan.leaveNative()
	plan.Record.SessionID, plan.SystemPrompt = "", ""
	plan.Journal.Thread, plan.Journal.State, plan.Journal.ReadDirs = plan.Record.ID, nil, nil
	plan.Warnings = append(plan.Warnings, fmt.Sprintf("%s no longer has the conversation of %s, so this starts a new one, with a brief", in.Runtime.Name, in.Parent.Name()))
	return p.brief(ctx, plan, *in.Parent)
}

// again is retry for a chain that has ended, whose native session others may have used since.
func (p Planner) again(ctx context.Context, plan *Plan, in Input) error {
	if in.Parent.Runtime != in.Runtime.Name {
		plan.Record.Relation = session.Fallback
		return p.briefIfBegun(ctx, plan, *in.Parent)
	}
	plan.Record.Relation = session.Retry
	if err := in.Runtime.Start(ctx); err != nil {
		return err
	}
	if in.Runtime.Info.FollowUp {
		err := p.followUp(plan, *in.Parent)
		if err == nil && !in.Spec.OnlyCheck && p.hasLostConversation(ctx, plan, in) {
			return p.startAfresh(ctx, plan, in)
		}
		if !errors.Is(err, errNoNativeSession) {
			return err
		}
		plan.leaveNative()
	}
	return p.briefIfBegun(ctx, plan, *in.Parent)
}

// briefIfBegun has nothing to tell of a first attempt whose CLI never started.
func (p Planner) briefIfBegun(ctx context.Context, plan *Plan, parent session.Record) error {
	journal, err := p.Store.JournalOf(parent)
	if err != nil || journal.Phase.IsBeforeCLI() && parent.Parent == "" {
		return err
	}
	return p.brief(ctx, plan, parent)
}

func (p *Plan) leaveNative() {
	p.native.lock.Close()
	p.native = nil
}

func (p Planner) keepSystemPrompt(plan *Plan, earlierID string) {
	system, _ := files.Read(session.Dir(p.Store.Home, earlierID).SystemPrompt()) // without it, it is built again
	plan.SystemPrompt = string(system)
}

func (p Planner) brief(ctx context.Context, plan *Plan, parent session.Record) (err error) {
	warn := func(warning string) { plan.Warnings = append(plan.Warnings, warning) }
	plan.Notes, err = transcript.Reader{Store: p.Store, Log: p.Log, Warn: warn}.HandOffNotes(ctx, parent, plan.Dir.Notes())
	return err
}

func (p Planner) inUse(r session.Record) (bool, error) {
	if r.Status == session.Running {
		return true, nil
	}
	return p.Store.Supervised(r)
}

// nativeSession is a CLI's own session, claimed for one more turn.
type nativeSession struct {
	thread session.Thread
	lock   *os.File
}

// followUp refuses a native session that is in use, because two turns at once would corrupt its history.
func (p Planner) followUp(plan *Plan, parent session.Record) error {
	journal, err := p.Store.JournalOf(parent)
	if err != nil {
		return err
	}
	thread := session.ThreadOf(p.Store.Home, journal.Thread)
	lock, err := files.TryLock(thread.Lock())
	lockedOut := errors.Is(err, files.ErrLocked)
	if err != nil && !lockedOut {
		return claim.Unwritable(p.Store.Home, err)
	}
	if !lockedOut {
		plan.native = &nativeSession{thread: thread, lock: lock}
	}
	latest, pruned, err := p.latestOf(thread, parent)
	if err != nil {
		return err
	}
	busy, err := p.inUse(latest)
	if err != nil {
		return err
	}
	if busy || lockedOut {
		return fault.Conflict.Errorf("the native session of %s is in use; wait for it with `apx session wait %s`, send with --queue or --interrupt, or leave its interactive session", parent.Name(), latest.Name())
	}
	plan.Record.SessionID = cmp.Or(latest.SessionID, parent.SessionID)
	if plan.Record.SessionID == "" {
		return errNoNativeSession
	}
	if journal.HadArgs && !plan.Journal.HadArgs {
		plan.Warnings = append(plan.Warnings, parent.Name()+" ran with --runtime-arg, which is not remembered; pass it again, or set args in runtimes.toml")
	}
	plan.Journal.Thread = thread.Name()
	plan.Journal.ReadDirs = journal.ReadDirs
	plan.Journal.State, err = p.stateAfter(thread, latest, pruned)
	if err != nil {
		return err
	}
	p.keepSystemPrompt(plan, latest.ID)
	return nil
}

// latestOf returns the header of a thread's newest run or, if that has been pruned, the known record.
func (p Planner) latestOf(thread session.Thread, known session.Record) (latest session.Record, pruned bool, err error) {
	id, err := thread.Latest()
	if err != nil {
		return session.Record{}, false, err
	}
	latest, err = p.Store.ByID(id)
	if errors.Is(err, fs.ErrNotExist) {
		return known, true, nil
	}
	return latest, false, err
}

// stateAfter returns the plugin's state as the thread's newest run left it.
func (p Planner) stateAfter(thread session.Thread, latest session.Record, pruned bool) ([]byte, error) {
	if pruned {
		state, err := thread.State()
		if err != nil || len(state) > 0 {
			return state, err
		}
	}
	journal, err := p.Store.JournalOf(latest)
	return journal.LatestState(), err
}

// InheritWorktree claims the worktree that a parent ran in. It returns nil if there is no parent, or that had none.
func InheritWorktree(h home.Home, parent *session.Record) (*worktree.Worktree, error) {
	if parent == nil || parent.Worktree == "" || !(session.Store{Home: h}).WorksInCopy(*parent) {
		return nil, nil
	}
	return worktree.OpenClaimed(h, parent.Worktree)
}
