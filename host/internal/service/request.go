package service

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/adapter"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/internal/wire"
	"github.com/apx-runtimes/apx/sdk"
)

const maxDepth = 8

// Request is a run as every surface asks for it. Empty fields take their defaults.
type Request struct {
	// From is the session to go on from, or nil for a new one. The run is then in that session's project and folder,
	// and by default has its agent, runtime, permission and options. After a fallback, it goes on from the last attempt.
	From *session.Record
	// Again makes it one more attempt in that session's chain, which by default is asked what it was before.
	Again  bool
	IfBusy IfBusy

	Project apc.Project
	Agent   string
	// Dir is an absolute path. By default it is the project's root.
	Dir string
	// OnlyOwnLock leaves out the lock of any other project that holds Dir, which otherwise binds too.
	OnlyOwnLock bool

	// Runtime is one runtime, or several with commas between, each the fallback of the one before.
	// By default it is the agent's, or else default_runtime.
	Runtime    string
	Prompt     string
	Permission sdk.Permission
	// Ceiling is a level that the run must stay within.
	Ceiling run.Ceiling
	// CallersLevel is one too, and the most that the caller itself may do. Below full, it rules out Options.Allow and Options.MCP.
	CallersLevel run.Ceiling
	// Delegated tells that a model asks. It gets no wider a level than the runtime's default, even if From had one.
	Delegated  bool
	Timeout    time.Duration
	Args       []string
	Background bool
	Worktree   bool
	Task       Task
	Batch      string
	// Pool is for a new run, which then has a worktree.
	Pool string
	// UUID gives the run its id, for a caller that may have to ask again. A second start with it starts nothing.
	UUID    string
	Options Options
	Sandbox SandboxArguments
	// Warnings are what the caller has told its user about this request, for the record.
	Warnings []string

	// earlier is what the chain of a retry was asked, and ahead is set for a message that has to wait.
	earlier session.Task
	ahead   *turns
	dryRun  bool
}

// resolve turns a request into a spec, and refuses what can be refused without starting a runtime's plugin.
func (s Service) resolve(ctx context.Context, request *Request) (run.Spec, error) {
	spec, err := s.resolveWithoutGit(ctx, request)
	if err != nil || spec.Pool != "" { // whose launcher reads the repository itself
		return spec, err
	}
	_, err = checkRepository(ctx, &spec)
	return spec, err
}

// resolveWithoutGit leaves a worktree's base as it was typed. It completes the request of a retry or of a queued message.
func (s Service) resolveWithoutGit(ctx context.Context, request *Request) (spec run.Spec, err error) {
	if request.Again {
		*request, err = s.recall(ctx, *request)
	} else if request.IfBusy != 0 && request.From != nil {
		err = s.lineUp(ctx, request)
	}
	if err != nil {
		return run.Spec{}, err
	}
	spec, err = s.resolveSetting(ctx, *request)
	if err != nil {
		return run.Spec{}, err
	}
	if strings.TrimSpace(request.Prompt) == "" {
		return run.Spec{}, fault.Usage.Errorf("the prompt is empty; say what the runtime should do")
	}
	if spec.Pool != "" {
		return spec, s.checkForPool(spec)
	}
	// A mistyped name must show now, and not on the day that the runtimes before it fail.
	if err := s.checkRuntimes(ctx, spec, run.SplitRuntimes(spec.Runtime)[1:]); err != nil {
		return run.Spec{}, err
	}
	return spec, nil
}

// resolveSetting is resolve for what has no prompt.
func (s Service) resolveSetting(ctx context.Context, request Request) (run.Spec, error) {
	caller := request.CallersLevel.Lowest(run.Ceiling{Level: enclosing.Permission(), Source: "the run that this one is inside"})
	spec := run.Spec{
		UUID:          cmp.Or(request.UUID, uuid.NewString()),
		Runtime:       request.Runtime,
		Prompt:        wire.Text(request.Prompt),
		Permission:    request.Permission,
		Ceiling:       request.Ceiling.Lowest(caller),
		AnswerCeiling: caller,
		Timeout:       request.Timeout,
		Args:          request.Args,
		Background:    request.Background,
		Batch:         request.Batch,
		Again:         request.Again,
		Queue:         request.ahead != nil,
		Depth:         enclosing.Depth() + 1,
		Inside:        enclosing.Nearest(),
		Delegated:     request.Delegated,
		Warnings:      request.Warnings,
	}
	var err error
	if request.From == nil {
		err = s.placeNew(ctx, &spec, request)
	} else {
		err = s.placeAfter(ctx, &spec, request)
	}
	if err != nil {
		return run.Spec{}, err
	}
	if err := s.addTask(&spec, request); err != nil {
		return run.Spec{}, err
	}
	if err := addOptions(&spec, request.Options); err != nil {
		return run.Spec{}, err
	}
	if err := s.addSandbox(&spec, request.Sandbox); err != nil {
		return run.Spec{}, err
	}
	if err := holdCommandsTo(caller, &spec); err != nil {
		return run.Spec{}, err
	}
	return spec, s.validate(spec, request.From != nil && request.From.Worktree != "")
}

func (s Service) placeNew(ctx context.Context, spec *run.Spec, request Request) error {
	if err := s.choosePool(spec, request.Pool); err != nil {
		return err
	}
	spec.Project = request.Project
	spec.Worktree = request.Worktree || request.Task.shapesWorktree() || spec.Pool != ""
	spec.Dir = cmp.Or(request.Dir, request.Project.Root)
	if !request.OnlyOwnLock {
		spec.DirProject = request.Project.OtherRootAt(request.Dir)
	}
	if request.Agent != "" {
		if err := s.giveTo(ctx, request.Agent, spec); err != nil {
			return err
		}
	}
	if spec.Runtime == "" {
		settings, err := s.Home.Settings()
		if err != nil {
			return err
		}
		spec.Runtime = settings.DefaultRuntime
	}
	if spec.Dir != "" {
		return nil
	}
	// Outside any project, and from a daemon, which has no current folder to offer.
	spec.Dir = s.Home.Path("projects", request.Project.ID, "workspace")
	return os.MkdirAll(spec.Dir, files.PrivateDir)
}

func (s Service) placeAfter(ctx context.Context, spec *run.Spec, request Request) error {
	outcome, err := s.Outcome(ctx, *request.From)
	if err != nil {
		return err
	}
	parent, err := s.store().LastTurn(outcome.Record)
	if err != nil {
		return err
	}
	spec.Pool = parent.Pool
	if request.Worktree && parent.Worktree == "" && parent.Pool == "" {
		return fault.Usage.Errorf("%s ran in your own files, and so does whatever goes on from it; for a worktree, start a new run", parent.Name())
	}
	if parent.Pool == "" {
		if err := s.recoverRelatives(ctx, parent); err != nil {
			return err
		}
	}
	journal, err := s.store().JournalOf(parent)
	if err != nil {
		return err
	}
	spec.Project, err = apc.Recall(s.Home, parent.ProjectID(), journal.Project, parent.Cwd)
	if err != nil {
		return err
	}
	spec.DirProject = journal.DirProject
	spec.Parent = parent.Path
	spec.Agent = parent.Agent
	spec.Dir = cmp.Or(parent.Cwd, spec.Project.Root)
	spec.Name = parent.Title
	spec.Labels = parent.Labels
	if request.Delegated {
		spec.Ceiling = run.Ceiling{Level: parent.Permission, Source: "that session"}.Lowest(spec.Ceiling)
	} else {
		spec.Inherited = parent.Permission
	}
	if err := s.chooseAgentAfter(ctx, parent, strings.ToLower(request.Agent), spec); err != nil {
		return err
	}
	spec.KeepsRuntime = spec.Runtime == ""
	spec.Runtime = cmp.Or(spec.Runtime, parent.Runtime)
	if parent.Format == 0 {
		return nil
	}
	spec.Options, err = adapter.OptionsOf(session.Dir(s.Home, parent.ID))
	return err
}

// recoverRelatives recovers the runs that share a record's native session or worktree, whose CLI may have outlived its supervisor.
func (s Service) recoverRelatives(ctx context.Context, r session.Record) error {
	journal, err := s.store().JournalOf(r)
	if err != nil {
		return err
	}
	latest, err := session.ThreadOf(s.Home, journal.Thread).Latest()
	if err != nil {
		return err
	}
	if err := s.recoverRuns(ctx, []string{latest}); err != nil {
		return err
	}
	if r.Worktree == "" {
		return nil
	}
	w, err := worktree.Open(s.Home, r.Worktree)
	if err != nil {
		return err
	}
	return s.recoverRuns(ctx, w.Runs)
}

// recoverRuns recovers those of the runs that still have a record.
func (s Service) recoverRuns(ctx context.Context, ids []string) error {
	for _, id := range ids {
		r, err := s.store().ByID(id)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		if _, err := s.recoverer().Recover(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

// projectOf returns the project that a record belongs to, or just its id if that cannot be found any more.
func (s Service) projectOf(r session.Record) (apc.Project, error) {
	journal, err := s.store().JournalOf(r)
	if err != nil {
		return apc.Project{}, err
	}
	return apc.Recall(s.Home, r.ProjectID(), journal.Project, r.Cwd)
}

// validate does not look for the folder of a worktree, which is made again if it is missing.
func (s Service) validate(spec run.Spec, isInWorktree bool) error {
	runtimes := run.SplitRuntimes(spec.Runtime)
	if len(runtimes) == 0 {
		return s.missingRuntime(spec.Project)
	}
	if len(runtimes) > 1 && len(spec.Args) > 0 {
		return fault.Usage.Errorf("--runtime-arg would go to every runtime of the list; set args for each in %s", home.Abbreviate(s.Home.SettingsPath()))
	}
	if spec.Depth > maxDepth {
		return fault.Usage.Errorf("this run would be inside %d others, and the limit is %d deep; an agent may be calling itself", spec.Depth-1, maxDepth)
	}
	if info, err := os.Stat(spec.Dir); !isInWorktree && (err != nil || !info.IsDir()) {
		return fault.Usage.Errorf("%s is not a folder, so nothing can run there", spec.Dir)
	}
	for _, text := range append([]string{spec.Dir, string(s.Home), spec.Check, spec.Setup}, slices.Concat(spec.Args, spec.Origin.Copy)...) {
		if !utf8.ValidString(text) {
			return fault.Usage.Errorf("%q is not valid UTF-8, which plugins need; rename it", text)
		}
	}
	return nil
}

func (s Service) missingRuntime(project apc.Project) error {
	catalog, err := s.Catalog(project.Root)
	if err != nil {
		return err
	}
	return fault.Usage.Errorf("no runtime is named; say which runtime with --runtime (runtimes: %s), or set default_runtime in %s",
		fault.Choices(catalog.RuntimeNames()), home.Abbreviate(s.Home.SettingsPath()))
}

func (s Service) checkRuntimes(ctx context.Context, spec run.Spec, names []string) error {
	if len(names) == 0 {
		return nil
	}
	catalog, err := s.Catalog(spec.Project.Root, spec.DirProject)
	if err != nil {
		return err
	}
	for _, name := range names {
		if _, err := catalog.Resolve(ctx, name); err != nil {
			return err
		}
	}
	return nil
}
