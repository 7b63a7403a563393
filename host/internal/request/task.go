package request

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/protect"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
	"github.com/apx-runtimes/apx/sdk"
)

func isSet(text *string) bool { return text != nil && strings.TrimSpace(*text) != "" }

func withoutEmpty(list []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(item string) bool { return item == "" })
}

func (o Origin) shapesWorktree() bool {
	return isSet(o.Setup) || isSet(o.Base) || len(withoutEmpty(o.Copy)) > 0
}

// AsksForRetries tells whether any are asked for.
func (a Attempt) AsksForRetries() bool { return a.Retries != nil && *a.Retries > 0 }

// addTask puts a request's task over the project's defaults.
func (v Resolver) addTask(spec *run.Spec, req Request) error {
	inherited := req.From != nil && v.Store.WorksInCopy(*req.From)
	defaults, err := v.defaultsFor(*spec, req.From)
	if err != nil {
		return err
	}
	if req.Again && !inherited && isSet(req.Setup) {
		return fault.Usage.Errorf("%s ran in your own files, and a setup is for a worktree; start a new run for that", req.From.Name())
	}
	if err := v.holdToConfigured(req, defaults); err != nil {
		return err
	}
	if spec.Worktree || inherited && req.Again {
		spec.Setup = strings.TrimSpace(*cmp.Or(req.Setup, &defaults.Setup))
	}
	if spec.Worktree {
		if err := addOrigin(spec, req, defaults); err != nil {
			return err
		}
	}
	if err := v.addCheck(spec, req, defaults, spec.Worktree || inherited); err != nil {
		return err
	}
	if spec.Worktree {
		if err := refuseCheckOfCheckout(*spec); err != nil {
			return err
		}
	}
	return addProtection(spec, req, defaults)
}

// addProtection adds a request's globs to those of its session, or else of its project. An empty one takes the place of those too.
func addProtection(spec *run.Spec, req Request, defaults taskDefaults) error {
	if spec.Check == "" && len(withoutEmpty(req.Protect)) > 0 && !req.RetriesAreDefault {
		return fault.Usage.Errorf("--protect is for the files that a check goes by, and there is no check; name one with --check")
	}
	kept := defaults.Protect
	if slices.Contains(req.Protect, "") {
		kept = nil
	} else if req.earlier.Check != "" {
		kept = req.earlier.Protect
	}
	if spec.Check != "" {
		spec.Protect = slices.Compact(slices.Sorted(slices.Values(slices.Concat(kept, req.Protect))))
	}
	for _, glob := range spec.Protect {
		if err := protect.CheckGlob(glob); err != nil {
			return err
		}
	}
	return nil
}

// taskDefaults are the user's settings for a folder, which is empty if the run is in no project and has none.
type taskDefaults struct {
	home.ProjectSettings
	folder string
}

// defaultsFor also serves a repository that has no .apc, or its check would be passed over in silence.
func (v Resolver) defaultsFor(spec run.Spec, from *session.Record) (taskDefaults, error) {
	settings, err := v.Store.Home.Settings()
	if err != nil {
		return taskDefaults{}, err
	}
	folder := spec.Project.Root
	if folder == "" {
		dir := spec.Dir
		if from != nil && from.Worktree != "" {
			w, err := worktree.Open(v.Store.Home, from.Worktree)
			if err != nil {
				return taskDefaults{}, err
			}
			dir = w.UserDir()
		}
		folder = settings.ProjectAround(dir)
	}
	return taskDefaults{ProjectSettings: settings.Project(folder), folder: folder}, nil
}

func addOrigin(spec *run.Spec, req Request, defaults taskDefaults) error {
	patterns := defaults.Copy
	if req.Copy != nil {
		patterns = req.Copy
	}
	spec.Origin = worktree.Origin{Base: strings.TrimSpace(*cmp.Or(req.Base, &defaults.Base)), Patterns: untracked.Patterns{Copy: withoutEmpty(patterns), CopyFrom: defaults.folder}}
	for _, pattern := range spec.Origin.Copy {
		if err := untracked.CheckPattern(pattern); err != nil {
			return err
		}
	}
	return nil
}

// isCheckedUnasked is false in the user's own files, and for a run that only reads: a question would end in edits.
func isCheckedUnasked(spec run.Spec, inWorktree bool) bool {
	return inWorktree && cmp.Or(spec.Permission, spec.Inherited) != sdk.ReadOnly && spec.Ceiling.Allows(sdk.Edit)
}

func (v Resolver) addCheck(spec *run.Spec, req Request, defaults taskDefaults, inWorktree bool) error {
	asksForOne := req.WantsCheck || req.AsksForRetries()
	if req.Check != nil {
		spec.Check = strings.TrimSpace(*req.Check)
	} else if asksForOne || isCheckedUnasked(*spec, inWorktree) {
		spec.Check = strings.TrimSpace(defaults.Check)
	}
	retries := *cmp.Or(req.Retries, &defaults.Retries)
	switch err := checkRetries(retries); {
	case err != nil && req.Retries == nil:
		return fmt.Errorf("%s: %w", v.Store.Home.SettingsPath(), err)
	case err != nil:
		return err
	case spec.Check != "":
		spec.Retries = retries
	case req.WantsCheck || asksForOne && !req.RetriesAreDefault:
		return fault.Usage.Errorf(`there is no check to go by; the user can name one with --check, or as check under [project.%q] in %s`,
			home.Abbreviate(cmp.Or(defaults.folder, "FOLDER")), home.Abbreviate(v.Store.Home.SettingsPath()))
	}
	return nil
}

// holdToConfigured keeps a model to the user's own commands, which run unconfined, and to the ignored files that the user shares.
func (v Resolver) holdToConfigured(req Request, defaults taskDefaults) error {
	if req.Caller.May(NameCommands) {
		return nil
	}
	isOwn := func(asked *string, configured ...string) bool {
		return !isSet(asked) || slices.Contains(configured, *asked)
	}
	copiesMore := slices.ContainsFunc(withoutEmpty(req.Copy), func(pattern string) bool { return !slices.Contains(defaults.Copy, pattern) })
	if isOwn(req.Check, defaults.Check, req.earlier.Check) && isOwn(req.Setup, defaults.Setup, req.earlier.Setup) && !copiesMore {
		return nil
	}
	return fault.Usage.Errorf("a model may use only the check, setup and copy that the user has set for the project in %s; leave them out",
		home.Abbreviate(v.Store.Home.SettingsPath()))
}
