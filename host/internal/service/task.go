package service

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/checkout"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
	"github.com/apx-runtimes/apx/sdk"
)

const maxRetries = 100

// Task is what lets a run finish unattended. Nil takes the project's setting in runtimes.toml, and an empty value does without it.
type Task struct {
	// Check is a shell command that tests the work. The project's own is used in a worktree, and wherever Retries or ProjectsCheck asks for it.
	Check         *string
	ProjectsCheck bool
	Retries       *int
	// Setup, Copy and Base are for a new worktree, and ask for one.
	Setup        *string
	Copy         []string
	Base         *string
	WaitForQuota time.Duration

	// retriesAreDefault tells that Retries is a batch's, for whichever of its tasks have a check.
	retriesAreDefault bool
}

func isSet(text *string) bool { return text != nil && strings.TrimSpace(*text) != "" }

func withoutEmpty(list []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(item string) bool { return item == "" })
}

func (t Task) shapesWorktree() bool {
	return isSet(t.Setup) || isSet(t.Base) || len(withoutEmpty(t.Copy)) > 0
}

func (t Task) asksForRetries() bool { return t.Retries != nil && *t.Retries > 0 }

// addTask puts a request's task over the project's defaults.
func (s Service) addTask(spec *run.Spec, request Request) error {
	inherited := request.From != nil && (request.From.Worktree != "" || request.From.Pool != "")
	defaults, err := s.defaultsFor(*spec, request.From)
	if err != nil {
		return err
	}
	task := request.Task
	if request.From != nil && !request.Again && task.shapesWorktree() {
		return fault.Usage.Errorf("--setup, --copy and --base are for a new worktree, and a follow-up stays where its session is; leave them out")
	}
	if request.Again && !inherited && isSet(task.Setup) {
		return fault.Usage.Errorf("%s ran in your own files, and a setup is for a worktree; start a new run for that", request.From.Name())
	}
	if err := s.holdToConfigured(request, defaults); err != nil {
		return err
	}
	spec.WaitForQuota = task.WaitForQuota
	if spec.Worktree || inherited && request.Again {
		spec.Setup = strings.TrimSpace(*cmp.Or(task.Setup, &defaults.Setup))
	}
	if spec.Worktree {
		if err := addOrigin(spec, task, defaults); err != nil {
			return err
		}
	}
	return s.addCheck(spec, task, defaults, spec.Worktree || inherited)
}

// taskDefaults are the user's settings for a folder, which is empty if the run is in no project and has none.
type taskDefaults struct {
	home.ProjectSettings
	folder string
}

// defaultsFor also serves a repository that has no .apc, or its check would be passed over in silence.
func (s Service) defaultsFor(spec run.Spec, from *session.Record) (taskDefaults, error) {
	settings, err := s.Home.Settings()
	if err != nil {
		return taskDefaults{}, err
	}
	folder := spec.Project.Root
	if folder == "" {
		dir := spec.Dir
		if from != nil && from.Worktree != "" {
			dir, err = s.UserDir(*from)
			if err != nil {
				return taskDefaults{}, err
			}
		}
		folder = settings.ProjectAround(dir)
	}
	return taskDefaults{ProjectSettings: settings.Project(folder), folder: folder}, nil
}

func addOrigin(spec *run.Spec, task Task, defaults taskDefaults) error {
	patterns := defaults.Copy
	if task.Copy != nil {
		patterns = task.Copy
	}
	spec.Origin = worktree.Origin{Base: strings.TrimSpace(*cmp.Or(task.Base, &defaults.Base)), Patterns: untracked.Patterns{Copy: withoutEmpty(patterns), CopyFrom: defaults.folder}}
	for _, pattern := range spec.Origin.Copy {
		if err := untracked.CheckPattern(pattern); err != nil {
			return err
		}
	}
	return nil
}

// addCheck leaves the project's check out of a run in the user's own files unless it is asked for: a question would end in edits.
func (s Service) addCheck(spec *run.Spec, task Task, defaults taskDefaults, inWorktree bool) error {
	asksForOne := task.ProjectsCheck || task.asksForRetries()
	onlyReads := cmp.Or(spec.Permission, spec.Inherited) == sdk.ReadOnly || !spec.Ceiling.Allows(sdk.Edit)
	if task.Check != nil {
		spec.Check = strings.TrimSpace(*task.Check)
	} else if asksForOne || inWorktree && !onlyReads {
		spec.Check = strings.TrimSpace(defaults.Check)
	}
	retries := *cmp.Or(task.Retries, &defaults.Retries)
	isOutOfRange := retries < 0 || retries > maxRetries
	switch {
	case isOutOfRange && task.Retries == nil:
		return fault.Usage.Errorf("%s: retries must be from 0 to %d, and is %d", s.Home.SettingsPath(), maxRetries, retries)
	case isOutOfRange:
		return fault.Usage.Errorf("retries must be from 0 to %d, and is %d", maxRetries, retries)
	case spec.Check != "":
		spec.Retries = retries
	case task.ProjectsCheck || asksForOne && !task.retriesAreDefault:
		return fault.Usage.Errorf(`there is no check to go by; the user can name one with --check, or as check under [project.%q] in %s`,
			home.Abbreviate(cmp.Or(defaults.folder, "FOLDER")), home.Abbreviate(s.Home.SettingsPath()))
	}
	return nil
}

// holdToConfigured keeps a model to the user's own commands, which run unconfined, and to the ignored files that the user shares.
func (s Service) holdToConfigured(request Request, defaults taskDefaults) error {
	isConfined := !run.Ceiling{Level: enclosing.Permission()}.Allows(sdk.Full)
	if !request.Delegated && !isConfined {
		return nil
	}
	task := request.Task
	isOwn := func(asked *string, configured ...string) bool {
		return !isSet(asked) || slices.Contains(configured, *asked)
	}
	copiesMore := slices.ContainsFunc(withoutEmpty(task.Copy), func(pattern string) bool { return !slices.Contains(defaults.Copy, pattern) })
	if isOwn(task.Check, defaults.Check, request.earlier.Check) && isOwn(task.Setup, defaults.Setup, request.earlier.Setup) && !copiesMore {
		return nil
	}
	return fault.Usage.Errorf("a model may use only the check, setup and copy that the user has set for the project in %s; leave them out",
		home.Abbreviate(s.Home.SettingsPath()))
}

// checkRepository refuses a worktree that cannot be made, and turns its base into a commit. It returns where that will come from.
func checkRepository(ctx context.Context, spec *run.Spec) (source snapshot.Snapshot, err error) {
	if !spec.Worktree {
		return source, nil
	}
	source.Checkout, source.Prefix, err = checkout.Locate(ctx, spec.Dir)
	if err != nil || spec.Origin.Base == "" {
		return source, err
	}
	spec.Origin.Base, err = checkout.ResolveBase(ctx, source.Checkout, spec.Origin.Base)
	return source, err
}

// snapshot returns the files for several worktrees to start from, so that the user's are read once and all get the same.
// They are kept for as long as holder; see snapshot.Hold.
func (s Service) snapshot(ctx context.Context, spec run.Spec, holder string) (snapshot.Snapshot, error) {
	taken, notes, err := spec.Origin.Take(ctx, s.Home, spec.Dir, holder)
	for _, note := range notes {
		s.warn(note)
	}
	return taken, err
}
