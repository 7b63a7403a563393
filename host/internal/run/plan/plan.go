// Package plan turns a spec into the command that starts a CLI. It starts no CLI and writes no record,
// so a dry run and an interactive session stop here.
package plan

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/adapter"
	"github.com/apx-runtimes/apx/host/internal/run/claim"
	"github.com/apx-runtimes/apx/host/internal/run/confine"
	"github.com/apx-runtimes/apx/host/internal/schema"
	"github.com/apx-runtimes/apx/host/internal/secret"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/transcript"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/sdk"
)

const maxPluginWarnings = 20

// Planner plans the attempts of one apx home.
type Planner struct {
	Store session.Store
	Log   hclog.Logger
}

// Input is what one attempt is planned from.
type Input struct {
	Spec    run.Spec
	Runtime *plugin.Runtime
	Timeout time.Duration
	// Folders is where the attempt's folders go: the apx home, or a temporary one for what leaves no record.
	Folders home.Home
	// Workspace is nil for a run in the user's own files.
	Workspace *worktree.Worktree
	// Parent is the record that the attempt goes on from, if any.
	Parent *session.Record
	// Fallback tells that Parent is the attempt before in the same chain, and Notes what the chain has done so far.
	Fallback bool
	Notes    transcript.Notes
	// Retry is set if Parent is the attempt before in the same chain, and is asked again by the same supervisor. It is that one's journal.
	Retry *session.Journal
	// IsConversationLost tells that the CLI could not go on in Parent's native session.
	IsConversationLost bool
	// ByApx tells that the prompt is apx's own, and not the user's. Log is a file with all that the prompt has a part of, if any.
	ByApx bool
	Log   string
	// Queued is the record that the attempt has had while it waited for its turn, if any.
	Queued *session.Record
	// Spent is how much of the budget the chain has used.
	Spent run.Budget
	// Interactive asks for the CLI's own interface in place of a run.
	Interactive bool
}

func (in Input) model() string {
	return cmp.Or(in.Spec.Options.ModelFor(in.Runtime.Name), in.Runtime.Settings.Model)
}

func (in Input) extraArgs() []string { return slices.Concat(in.Runtime.Settings.Args, in.Spec.Args) }

// Plan is an attempt that is ready to start. It holds a plugin's process, and the native session that it goes on with.
type Plan struct {
	// Record and Journal are as they stand at the start. Neither has been saved.
	Record  session.Record
	Journal session.Journal
	Dir     session.RunDir
	// Obstacle is why the CLI cannot be started, if it cannot. Such an attempt still gets a record.
	Obstacle *sdk.Failure
	// Plugin is nil if it is broken, which is an obstacle.
	Plugin  *adapter.Adapter
	Request sdk.Request
	Command sdk.Command
	// Sandbox is set if Record.Sandbox is, and the plugin works.
	Sandbox *confine.Confinement
	// Env is the whole environment of the CLI.
	Env map[string]string
	// Variables are the spec's, which no plugin sees.
	Variables    map[string]string
	SystemPrompt string
	// Prompt is the user's, after Notes on what other runtimes have done.
	Prompt   string
	Notes    transcript.Notes
	Warnings []string
	Redact   func(string) string

	secrets *secret.Set
	runtime *plugin.Runtime
	// spares are set in a rehearsal.
	spares []string
	// leftOut are the remarks on rule files, which only a project's first run with them repeats.
	leftOut []string
	// native is set when the attempt goes on with a native session.
	native *nativeSession
}

// Runtime resolves the name of a runtime under the locks that bind a spec. Its plugin starts with the first call.
func (p Planner) Runtime(ctx context.Context, spec run.Spec, name string) (*plugin.Runtime, error) {
	catalog, err := plugin.Load(p.Store.Home, p.Log, spec.Project.Root, spec.DirProject)
	if err != nil {
		return nil, err
	}
	catalog.Until = time.Now().Add(spec.TimeoutOn(0))
	return catalog.Resolve(ctx, name)
}

// CheckRuntimes refuses a name that is no runtime's under the locks that bind a spec.
func (p Planner) CheckRuntimes(ctx context.Context, spec run.Spec, names []string) error {
	for _, name := range names {
		if _, err := p.Runtime(ctx, spec, name); err != nil {
			return err
		}
	}
	return nil
}

// Parent reads the record that a spec goes on from, or returns nil if there is none.
func Parent(spec run.Spec) (*session.Record, error) {
	if spec.Parent == "" {
		return nil, nil
	}
	parent, err := session.Read(spec.Parent)
	if err != nil {
		return nil, fmt.Errorf("the session to go on from cannot be read: %w", err)
	}
	return &parent, nil
}

// Make plans an attempt, and fills its folder. The caller must close the plan.
func (p Planner) Make(ctx context.Context, in Input) (*Plan, error) {
	plan := p.draft(in)
	err := p.complete(ctx, plan, in)
	if broken, ok := errors.AsType[*plugin.BrokenError](err); ok {
		plan.Obstacle = adapter.Failure(broken)
	} else if err != nil {
		plan.Close()
		plan.emptyFolder()
		return nil, err
	}
	if err := KeepOptions(plan.Dir, in.Spec, in.Runtime.Name, plan.secrets); err != nil {
		plan.Close()
		return nil, claim.Unwritable(in.Folders, err)
	}
	return plan, nil
}

// Queue returns as much of a plan as is known before the parent's turn has ended. It starts no plugin.
func (p Planner) Queue(in Input) (*Plan, error) {
	plan := p.draft(in)
	plan.Record.Parent = in.Parent.Name()
	plan.Record.Relation = session.FollowUp
	plan.Record.Worktree = in.Parent.Worktree
	plan.Record.WaitingFor = session.ForSlot
	plan.Record.Permission = cmp.Or(plan.Record.Permission, in.Spec.Ceiling.Level)
	plan.Journal.Phase = session.Queued
	return plan, claim.Unwritable(in.Folders, KeepOptions(plan.Dir, in.Spec, in.Runtime.Name, plan.secrets))
}

// Close ends the plugin and frees the native session.
func (p *Plan) Close() {
	p.runtime.Close()
	if p.native != nil {
		p.native.lock.Close()
	}
}

// draft has what the input tells with no word from the plugin.
func (p Planner) draft(in Input) *Plan {
	secrets := SecretsOf(p.Store, in.Spec, in.Runtime.Env(), in.Parent)
	if in.Workspace != nil {
		in.Workspace.AddSecrets(secrets)
	}
	redact := secrets.Redact
	r := FirstRecord(p.Store, in.Spec, in.Runtime.Name, redact)
	r.Sandbox = in.IsConfined()
	r.Plugin = in.Runtime.Binary.ID
	r.PluginSHA256 = in.Runtime.Binary.Sum.Hex
	if in.Queued != nil { // which others are reading
		r.Path = in.Queued.Path
		r.Started = in.Queued.Started
	}
	if in.Workspace != nil {
		r.Cwd = in.Workspace.RunDir()
		r.Worktree = in.Workspace.Path()
	}
	if in.Retry != nil || in.Fallback || in.Spec.Again {
		r.Task = in.Parent.Subject(200)
	}
	journal := FirstJournal(p.Store, r, in.Spec, redact)
	if journal.OnlyCheck = in.Spec.OnlyCheck; journal.OnlyCheck {
		keepReply(&r, *in.Parent)
	}
	journal.Timeout = in.Timeout
	if in.Workspace != nil {
		journal.Checkout = in.Workspace.UserDir()
	}
	return &Plan{
		Record:    r,
		Journal:   journal,
		Dir:       session.Dir(in.Folders, r.ID),
		Notes:     in.Notes,
		Variables: in.Spec.Variables,
		Warnings:  slices.Concat(in.Spec.Remarks, in.Runtime.Warnings()),
		Redact:    redact,
		secrets:   secrets,
		runtime:   in.Runtime,
	}
}

func (p Planner) complete(ctx context.Context, plan *Plan, in Input) error {
	sandboxVerdict := trySandbox(ctx, plan, in)
	if err := p.relate(ctx, plan, in); err != nil {
		return err
	}
	if err := p.buildSystemPrompt(plan, in); err != nil {
		return err
	}
	if err := in.Runtime.Start(ctx); err != nil {
		return err
	}
	if err := in.Runtime.CheckCLI(ctx); err != nil {
		return err
	}
	level, err := permissionOf(in)
	if err != nil {
		return err
	}
	plan.Record.Permission = level
	if in.Spec.AgentOnlyReads && level != sdk.ReadOnly {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("the agent %s lists only tools that read, but apx cannot limit a CLI's tools, and this run has the permission %s; "+
			"put `permission: read-only` in its file", in.Spec.Agent, level))
	}
	plan.Record.PluginVersion = plain.Line(in.Runtime.Info.Version, 100)
	if err := buildPrompt(plan, in); err != nil {
		return err
	}
	if err := p.buildCommand(ctx, plan, in); err != nil {
		return err
	}
	if err := sandboxVerdict(); err != nil {
		return err
	}
	plan.Obstacle = p.obstacleTo(ctx, plan)
	for _, remark := range plan.leftOut {
		rehearsal := in.Folders != p.Store.Home
		if rehearsal || p.firstTime(in.Spec.Project.Root+"\n"+remark) {
			plan.Warnings = append(plan.Warnings, remark)
		}
	}
	return nil
}

// firstTime tells whether it is asked about this text for the first time since the cache was emptied.
func (p Planner) firstTime(text string) bool {
	folder := p.Store.Home.Path("cache", "said")
	if err := os.MkdirAll(folder, files.PrivateDir); err != nil {
		return true
	}
	sum := sha256.Sum256([]byte(text))
	err := files.Create(filepath.Join(folder, hex.EncodeToString(sum[:16])), nil, files.PrivateFile)
	return !errors.Is(err, fs.ErrExist)
}

func (p Planner) buildSystemPrompt(plan *Plan, in Input) error {
	if plan.SystemPrompt == "" && in.Spec.SystemPrompt != "" {
		plan.SystemPrompt = apc.OnRuntime(in.Runtime.BaseName()).After(in.Spec.SystemPrompt)
	}
	if plan.SystemPrompt == "" {
		system, err := in.Spec.Project.SystemPrompt(p.Store.Home, in.Spec.Agent, apc.OnRuntime(in.Runtime.BaseName()))
		if err != nil {
			return err
		}
		plan.SystemPrompt = system.Text
		plan.Journal.ReadDirs = append(plan.Journal.ReadDirs, system.SkillDirs...)
		plan.Warnings = append(plan.Warnings, system.Warnings...)
		plan.leftOut = system.LeftOut
	}
	if in.Interactive {
		plan.SystemPrompt = apc.ForPerson(plan.SystemPrompt)
	}
	return nil
}

func buildPrompt(plan *Plan, in Input) error {
	notes := plan.Notes
	canRead := in.Runtime.Info.ReadDirs || plan.Record.Permission == sdk.Full
	if !canRead {
		notes = notes.WithoutFiles()
	}
	plan.Prompt = notes.Before(in.Spec.Prompt)
	// The link is in a folder of its own, since the model may read all that is beside it.
	if folder := paths.Real(plan.Dir.Notes()); canRead && in.Log != "" && os.MkdirAll(folder, files.PrivateDir) == nil {
		if log := filepath.Join(folder, filepath.Base(in.Log)); os.Link(in.Log, log) == nil || files.IsThere(log) {
			plan.Prompt += "\n\nAll of the output is in " + log
			notes.Dirs = append(notes.Dirs, folder)
		}
	}
	if in.Spec.Schema != nil {
		plan.Prompt += schema.Instruction(in.Spec.Schema)
	}
	plan.Journal.ReadDirs = append(plan.Journal.ReadDirs, notes.Dirs...)
	return CheckSize(plan.SystemPrompt, plan.Prompt)
}

// CheckSize refuses prompts that are too long together.
func CheckSize(system, prompt string) error {
	if size := len(system) + len(prompt); size > files.MaxText {
		return fault.Usage.Errorf("the prompt and the system prompt come to %d bytes, over the limit of 8 MiB; shorten them, or name a file for the runtime to read", size)
	}
	return nil
}

func permissionOf(in Input) (sdk.Permission, error) {
	spec := in.Spec
	if in.Parent != nil && in.Parent.Runtime != in.Runtime.Name {
		spec = spec.TakingOver(*in.Parent)
	}
	return spec.PermissionOn(levelsOf(in))
}

func levelsOf(in Input) run.Levels {
	info := in.Runtime.Info
	levels := run.Levels{Runtime: in.Runtime.Name, Offered: info.Permissions, Default: cmp.Or(in.Runtime.Settings.Permission.Level, info.DefaultPermission)}
	if in.IsConfined() { // where the sandbox enforces what the CLI cannot
		widest := run.Ceiling{Level: info.Permissions[len(info.Permissions)-1]}
		levels.Offered = slices.DeleteFunc(slices.Clone(pluginclient.Levels), func(level sdk.Permission) bool { return !widest.Allows(level) })
	}
	return levels
}

// LocateWorktree is worktree.Origin.Locate for a spec that may ask for a new one.
func LocateWorktree(ctx context.Context, spec *run.Spec) (source snapshot.Snapshot, err error) {
	if !spec.Worktree {
		return source, nil
	}
	return spec.Origin.Locate(ctx, spec.Dir)
}
