package submit

// From a spec to a task that names nothing of this machine.

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/sdk"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/hook"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/sandbox"
	"github.com/apx-runtimes/apx/host/internal/secret"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/internal/paths"
)

// draft is a run that nothing has been written of.
type draft struct {
	spec     run.Spec
	order    pool.Order
	record   session.Record
	journal  session.Journal
	warnings []string
	secrets  *secret.Set
	// parent is what it goes on from, if anything, and workspace that one's worktree, which the caller must release.
	parent    *session.Record
	workspace *worktree.Worktree
	isPreview bool
}

func (l *Launcher) draft(ctx context.Context, spec run.Spec, isPreview bool) (*draft, error) {
	d := &draft{spec: spec, isPreview: isPreview, warnings: append([]string{}, spec.Remarks...)}
	var err error
	d.parent, err = plan.Parent(spec)
	if err != nil {
		return nil, err
	}
	d.secrets = plan.SecretsOf(l.Store, spec, plugin.Environment(), d.parent)
	l.draftTask(ctx, d)
	l.draftRecord(d)
	if d.parent != nil {
		err = l.goOn(ctx, d)
	}
	if err == nil && d.workspace == nil {
		err = l.addFiles(ctx, d)
	}
	if err == nil {
		err = l.addSystemPrompt(d)
	}
	if err != nil {
		d.workspace.Release()
		return nil, err
	}
	d.order.Task.Snapshot = d.order.Source.Tree
	d.order.Task.Prefix = d.order.Source.Prefix
	for i, warning := range d.warnings {
		d.warnings[i] = d.secrets.Redact(warning)
	}
	d.record.AddWarnings(spec.Warnings...)
	d.record.AddWarnings(d.warnings...)
	return d, nil
}

func (l *Launcher) draftTask(ctx context.Context, d *draft) {
	spec := d.spec
	var runtimes []string
	for _, typed := range run.SplitRuntimes(spec.Runtime) {
		runtimes = append(runtimes, l.nameOf(ctx, spec.Project, typed))
	}
	if d.parent != nil && d.parent.Runtime != runtimes[0] {
		spec = spec.TakingOver(*d.parent)
	}
	task := pool.Task{Version: pool.Version, Runtimes: runtimes, Job: spec.Job, Spent: spec.Spent}
	task.Permission, task.Variables = cmp.Or(spec.Permission, spec.Inherited), map[string]string{}
	task.Options.Model = spec.Options.ModelFor(runtimes[0])
	env := plugin.Environment()
	spec.Options.Forge.Withhold(env)
	for _, pattern := range spec.Options.Sandbox.Variables {
		found := false
		for name, value := range env {
			if sandbox.NamesVariable(pattern, name) && !strings.HasPrefix(name, "APX_") {
				task.Variables[name] = value
				found = true
			}
		}
		if !found {
			d.warnings = append(d.warnings, fmt.Sprintf("--allow-env %s names no variable that is set here, so none travels", pattern))
		}
	}
	d.order = pool.Order{Task: task, Origin: spec.Origin, Worktree: session.IDOf(spec.UUID), NoHook: hook.IsInside()}
}

// nameOf resolves an alias. A runtime that this machine does not know may still be a worker's.
func (l *Launcher) nameOf(ctx context.Context, project apc.Project, typed string) string {
	name := strings.ToLower(typed)
	if known, found := l.names.Load(name); found {
		return known.(string)
	}
	resolved := name
	if runtime, err := (plan.Planner{Store: l.Store, Log: l.Log}).Runtime(ctx, run.Spec{Project: project}, name); err == nil {
		resolved = runtime.Name
	}
	if ctx.Err() == nil {
		l.names.Store(name, resolved)
	}
	return resolved
}

func (l *Launcher) draftRecord(d *draft) {
	spec := d.spec
	task := d.order.Task
	d.record = plan.FirstRecord(l.Store, spec, task.Runtimes[0], d.secrets.Redact)
	d.record.Pool = spec.Pool
	d.record.Permission = task.Permission
	d.record.WaitingFor = session.ForWorker
	d.record.WaitingReason = pool.InQueue(task.Runtimes)
	d.journal = plan.FirstJournal(l.Store, d.record, spec, d.secrets.Redact)
	d.journal.Timeout = spec.Timeout
	d.journal.Asks = spec.Options.Ask
	d.journal.Pooled = session.Pooled{Base: spec.Origin.Base, Setup: d.secrets.Redact(spec.Setup), Copy: spec.Origin.Copy, CopyFrom: spec.Origin.CopyFrom}
}

// addFiles takes the snapshot, and has the run's folder hold it. For a preview it only finds the repository.
func (l *Launcher) addFiles(ctx context.Context, d *draft) (err error) {
	origin, source := &d.order.Origin, &d.order.Source
	*source, err = origin.Locate(ctx, d.spec.Dir)
	if err == nil && !d.isPreview {
		var notes []string
		*source, notes, err = origin.Take(ctx, l.Store.Home, d.spec.Dir, string(session.Dir(l.Store.Home, d.record.ID)))
		d.warnings = append(d.warnings, notes...)
		if err == nil {
			err = source.Complete(ctx, l.Store.Home)
		}
	}
	for _, pattern := range origin.Copy {
		for _, path := range sdk.FindFiles(cmp.Or(origin.CopyFrom, source.Checkout.Dir), pattern) {
			d.secrets.Add(secret.InFile(path))
		}
	}
	d.order.Task.Start = source.Tree
	if err == nil && origin.Ground != nil && origin.Ground.Tree != source.Tree {
		err = l.keepGround(ctx, d)
	}
	origin.Snapshot, origin.Ground = nil, nil
	attributes, _ := files.Read(filepath.Join(source.Checkout.Dir, ".gitattributes")) // Most have none.
	if strings.Contains(string(attributes), "filter=") {
		d.warnings = append(d.warnings, "files that have a filter in .gitattributes travel as git stores them, so the worker sees Git LFS's pointers and git-crypt's ciphertext")
	}
	return err
}

// keepGround makes the run's worktree at once, which has the only lasting copy of its ground.
func (l *Launcher) keepGround(ctx context.Context, d *draft) (err error) {
	h := l.Store.Home
	if left, err := worktree.OpenClaimed(h, d.record.ID); err == nil { // An earlier start has died before it had a record.
		err = left.Remove(ctx)
		if left.Release(); err != nil {
			return err
		}
	}
	origin := worktree.Origin{Snapshot: &d.order.Source, Base: d.order.Origin.Base, Ground: d.order.Origin.Ground}
	if d.workspace, err = worktree.CreateWithoutFolder(ctx, h, d.record.ID, origin); err == nil {
		d.order.Task.Start, d.order.Task.Ground = origin.Ground.Tree, origin.Ground.Tree
	}
	return err
}

// addSystemPrompt names the folders of skills as a worker will have them.
func (l *Launcher) addSystemPrompt(d *draft) error {
	system, err := d.spec.Project.Instructions(l.Store.Home, d.spec.Agent)
	if err != nil {
		return err
	}
	d.warnings = append(d.warnings, system.Warnings...)
	source := d.order.Source
	for _, dir := range system.SkillDirs {
		if !paths.Inside(source.Checkout.Dir, dir) {
			d.warnings = append(d.warnings, "the files of the skill in "+dir+" are outside the repository, so only its text travels; move it to .apc/skills")
			system.Text = strings.ReplaceAll(system.Text, dir, "a folder that this machine does not have")
			continue
		}
		fromRun, _ := filepath.Rel(source.Dir(), dir) // both are absolute
		system.Text = strings.ReplaceAll(system.Text, dir, fromRun)
	}
	task := &d.order.Task
	task.SystemPrompt = system.Text
	return plan.CheckSize(task.SystemPrompt, task.Brief+task.Prompt)
}

// Preview shows what would travel. The command is the worker's to build.
func (l *Launcher) Preview(ctx context.Context, spec run.Spec) (plan.Preview, error) {
	d, err := l.draft(ctx, spec, true)
	if err != nil {
		return plan.Preview{}, err
	}
	d.workspace.Release()
	task := d.order.Task
	preview := plan.Preview{
		Runtime: task.Runtimes[0], Cwd: spec.Dir, Permission: task.Permission, TimeoutSeconds: task.Timeout.Seconds(),
		Command: []string{}, Env: map[string]string{}, Unset: []string{}, Files: map[string]string{},
		SystemPrompt: d.secrets.Redact(apc.OnRuntime(task.Runtimes[0]).After(task.SystemPrompt)), Prompt: d.secrets.Redact(task.Prompt),
		Warnings: d.warnings, Project: spec.Project, Agent: spec.Agent, Spares: task.Runtimes[1:], Options: spec.Options,
		Check: d.secrets.Redact(task.Check), Setup: d.secrets.Redact(task.Setup), Retries: task.Retries, Pool: spec.Pool,
	}
	for name, value := range task.Variables {
		preview.Env[name] = d.secrets.Redact(value)
		if secret.IsName(name) {
			preview.Env[name] = "[redacted " + name + "]"
		}
	}
	return preview, nil
}
