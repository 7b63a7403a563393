package run

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// attempt is one run on one runtime, from its plan to its final record.
type attempt struct {
	order
	*chain
	runtime *plugin.Runtime
	// scratch holds the run's folders: the apx home, or a temporary one in a dry run.
	scratch  home.Home
	dir      session.RunDir
	record   session.Record
	journal  session.Journal
	warnings []string
	// carried are warnings from the attempts before, which the outcome must still have.
	carried []string
	// thread is set when the attempt goes on with a native session.
	thread *thread

	system    string
	setting   sdk.Context
	installed bool
	command   sdk.Command
	redact    func(string) string
}

// newAttempt resolves names and builds the system prompt. The caller must release it.
func newAttempt(ctx context.Context, o order, c *chain, scratch home.Home) (*attempt, error) {
	catalog, err := o.Launcher.Catalog(o.Project.Root)
	if err != nil {
		return nil, err
	}
	runtime, err := catalog.Resolve(ctx, o.Runtime)
	if err != nil {
		return nil, err
	}
	self, err := process.Identify(os.Getpid())
	if err != nil {
		return nil, err
	}
	id := session.IDOf(o.UUID)
	a := &attempt{order: o, chain: c, runtime: runtime, scratch: scratch, dir: session.Dir(scratch, id), redact: o.Launcher.redactor(runtime.Env()), warnings: runtime.Warnings()}
	a.record = session.Record{
		Format: session.Format, ID: id, Agent: o.Agent, Runtime: runtime.Name, Status: session.Running, Started: session.Now(),
		Cwd: o.Dir, Denied: []string{}, Plugin: runtime.Binary.ID, PluginSHA256: runtime.Binary.Sum.Hex, Prompt: a.redact(o.Prompt),
	}
	a.record.Path = session.PathFor(o.Launcher.Home, o.Project.ID, a.record)
	defaultTimeout := foregroundTimeout
	if o.Background {
		defaultTimeout = backgroundTimeout
	}
	a.journal = session.Journal{
		Project: o.Project.Root, Thread: id, Supervisor: self, ExitCode: -1, HadArgs: len(o.Args) > 0,
		Timeout: cmp.Or(c.timeout, o.Timeout, runtime.Settings.Timeout.Duration, defaultTimeout),
	}
	a.journal.Record, _ = filepath.Rel(string(o.Launcher.Home), a.record.Path)
	var inheritedWorktree string
	if c.failed != nil {
		a.record.Parent, a.record.Relation = c.failed.ID, session.Fallback
	} else if o.Parent != "" {
		inheritedWorktree, err = a.continueParent(ctx)
	}
	if err == nil {
		err = a.buildSystemPrompt()
	}
	if err == nil {
		err = a.enterWorktree(inheritedWorktree)
	}
	if err != nil {
		a.release()
		return nil, err
	}
	return a, nil
}

// continueParent makes the attempt a follow-up or, on another runtime, a hand-off. It returns the parent's worktree.
func (a *attempt) continueParent(ctx context.Context) (worktree string, err error) {
	parent, err := session.Read(a.Parent)
	if err != nil {
		return "", err
	}
	if a.record.Parent = parent.Name(); parent.Runtime != a.runtime.Name {
		return parent.Worktree, a.handOff(ctx, parent)
	}
	return parent.Worktree, a.followUp(parent)
}

func (a *attempt) followUp(parent session.Record) (err error) {
	if a.thread, err = a.Launcher.claimThread(parent); err != nil {
		return err
	}
	a.record.Relation, a.record.SessionID = session.FollowUp, a.thread.nativeID
	if a.Launcher.journalOf(parent).HadArgs && len(a.Args) == 0 {
		a.warnings = append(a.warnings, parent.Name()+" ran with --runtime-arg, which is not remembered; pass it again, or set args in runtimes.toml")
	}
	a.journal.Thread, a.journal.State, a.system = a.thread.Name(), a.thread.state, a.thread.system
	return nil
}

func (a *attempt) buildSystemPrompt() (err error) {
	if a.system == "" {
		var warnings []string
		a.system, warnings, err = a.Project.SystemPrompt(a.Launcher.Home, a.Agent, apc.OnRuntime(a.runtime.Binary.ID))
		a.warnings = append(a.warnings, warnings...)
	}
	if a.Interactive {
		a.system = apc.ForPerson(a.system)
	}
	if size := len(a.system) + len(a.fullPrompt()); size > files.MaxText {
		return fault.Usage.Errorf("the prompt and the system prompt come to %d bytes, over the limit of 8 MiB; shorten them, or name a file for the runtime to read", size)
	}
	return err
}

func (a *attempt) fullPrompt() string { return withNotes(a.notes, a.Prompt) }

// release ends the plugin and frees the native session.
func (a *attempt) release() {
	if a.runtime != nil {
		a.runtime.Close()
	}
	if a.thread != nil {
		a.thread.lock.Close()
	}
}
