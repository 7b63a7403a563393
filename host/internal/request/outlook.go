package request

import (
	"cmp"
	"context"
	"fmt"

	"github.com/apx-runtimes/apx/host/internal/home"
)

// Outlook is what the user's settings add to a new run, for a form that shows it before the run starts.
type Outlook struct {
	// DefaultRuntime is the agent's, or else default_runtime. It is empty if the run has to name one.
	DefaultRuntime string `json:"default_runtime"`
	Check          string `json:"check"`
	Retries        int    `json:"retries"`
	// NoCheck says why Check is empty.
	NoCheck string `json:"no_check"`
	// CheckIsOptional tells that the project has a check, and that the run gets it only if it asks.
	CheckIsOptional bool `json:"check_is_optional"`
}

// Outlook does not refuse WantsCheck where there is no check, as Resolve does, but says so.
func (v Resolver) Outlook(ctx context.Context, req Request) (Outlook, error) {
	spec, err := req.draft()
	if err != nil {
		return Outlook{}, err
	}
	if err := v.placeNew(ctx, &spec, req); err != nil {
		return Outlook{}, err
	}
	defaults, err := v.defaultsFor(spec, nil)
	if err != nil {
		return Outlook{}, err
	}
	outlook := Outlook{DefaultRuntime: spec.Runtime}
	if req.Runtime != "" {
		unnamed := spec
		unnamed.Runtime, req.Runtime = "", ""
		if v.placeNew(ctx, &unnamed, req) != nil { // An agent's runtime that is missing does not matter to a run that names another.
			unnamed.Runtime = ""
		}
		outlook.DefaultRuntime = unnamed.Runtime
	}
	if !isSet(&defaults.Check) {
		outlook.NoCheck = fmt.Sprintf("the project has none; set `check` under `[project.%q]` in %s",
			home.Abbreviate(cmp.Or(defaults.folder, spec.Dir)), home.Abbreviate(v.Store.Home.SettingsPath()))
		return outlook, nil
	}
	if err := v.addCheck(&spec, req, defaults, spec.Worktree); err != nil {
		return Outlook{}, err
	}
	outlook.Check, outlook.Retries, outlook.CheckIsOptional = spec.Check, spec.Retries, !isCheckedUnasked(spec, spec.Worktree)
	switch {
	case spec.Check != "":
	case spec.Worktree:
		outlook.NoCheck = fmt.Sprintf("a run that only reads gets `%s` only if you ask for it", defaults.Check)
	default:
		outlook.NoCheck = fmt.Sprintf("a run in your own files gets `%s` only if you ask for it", defaults.Check)
	}
	return outlook, nil
}
