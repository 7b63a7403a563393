package request

// The check that a follow-up inherits, and a check with no model.

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/adapter"
	"github.com/apx-runtimes/apx/host/internal/run/check"
	"github.com/apx-runtimes/apx/host/internal/secret"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/shell"
	"github.com/apx-runtimes/apx/internal/paths"
)

// inheritCheck gives a request the check of its session's last turn, wherever it does not say.
func (v Resolver) inheritCheck(req *Request, from session.Record) error {
	turns, err := v.Store.Turns(from)
	if err != nil {
		return err
	}
	journal, err := v.Store.JournalOf(turns[len(turns)-1])
	if err != nil {
		return err
	}
	req.earlier = session.Task{Commands: journal.Task.Commands}
	if req.earlier.Check == "" {
		return nil
	}
	if req.Check == nil && secret.IsBlankedIn(req.earlier.Check) {
		return fault.Usage.Errorf("the check of %s held a secret, which is not stored; give it again with --check, or pass --check '' to go on without", from.ID)
	}
	if req.Check = cmp.Or(req.Check, &req.earlier.Check); isSet(req.Check) {
		req.Retries = cmp.Or(req.Retries, &req.earlier.Retries)
	}
	return nil
}

// ResolveCheck returns a spec with no more than a setup and a check need. past is the task that req.From is part of, if any.
func (v Resolver) ResolveCheck(req Request, past run.Chain) (run.Spec, error) {
	if err := req.Caller.authorize(req.Args); err != nil {
		return run.Spec{}, err
	}
	spec, err := req.draft()
	if err != nil {
		return run.Spec{}, err
	}
	if req.From == nil {
		spec.Project, spec.Dir, spec.Worktree = req.Project, req.Dir(), true
	} else if err := v.placeCheck(&spec, &req, past); err != nil {
		return run.Spec{}, err
	}
	defaults, err := v.defaultsFor(spec, req.From)
	if err != nil {
		return run.Spec{}, err
	}
	if !isSet(cmp.Or(req.Check, &defaults.Check)) {
		return run.Spec{}, fault.Usage.Errorf("there is no check to go by; name one, as in `apx check --check %s`", plain.Quote(check.Usual(spec.Dir)))
	}
	req.WantsCheck, spec.Options.Forge = true, cmp.Or(req.Forge, spec.Options.Forge)
	if err := cmp.Or(v.addTask(&spec, req), v.addSandbox(&spec, req)); err != nil || req.From == nil {
		return spec, err
	}
	spec.Setup = strings.TrimSpace(*cmp.Or(req.Setup, new("")))
	return spec, nil
}

// placeCheck has a run's change checked as its own check was, and so in the sandbox if it had one.
func (v Resolver) placeCheck(spec *run.Spec, req *Request, past run.Chain) error {
	r := past.Record
	switch {
	case r.Format == 0:
		return fault.Usage.Errorf("%s was run by the Node APX, which keeps no change; leave the id out to check your files", r.Name())
	case past.Live || r.Status == session.Running:
		return fault.Conflict.Errorf("%s is still running; wait for it with `apx session wait %[1]s`", r.ID)
	case req.Copy != nil || req.Base != nil:
		return fault.Usage.Errorf("--copy and --base are for a fresh copy, and %s has its own files; leave them out, or use --setup", r.ID)
	case isSet(req.Setup) && !v.Store.WorksInCopy(r):
		return fault.Usage.Errorf("%s ran in your own files, and a setup is for a copy; leave it out", r.ID)
	}
	journal, err := v.Store.JournalOf(r)
	if err != nil {
		return err
	}
	if spec.Project, err = apc.Recall(v.Store.Home, r.ProjectID(), journal.Project, r.Cwd); err != nil {
		return err
	}
	req.From, spec.Dir, spec.Runtime, spec.Timeout = &r, r.Cwd, r.Runtime, cmp.Or(spec.Timeout, journal.Timeout)
	if spec.Options, err = adapter.OptionsOf(session.Dir(v.Store.Home, r.ID)); err != nil {
		return err
	}
	if r.Sandbox {
		spec.Options.Sandbox.On = new(true)
	}
	return v.inheritCheck(req, r)
}

// refuseCheckOfCheckout is for a check in a worktree that would leave it for the user's own files.
func refuseCheckOfCheckout(spec run.Spec) error {
	root := git.RootOf(paths.Real(spec.Dir))
	for _, call := range shell.Calls(spec.Check) {
		if dir := home.Expand(call.Dir); root != "" && filepath.IsAbs(dir) && git.RootOf(paths.Real(dir)) == root {
			return fault.Usage.Errorf("the check changes to %s, so it would test your own files and not the run's copy, where it starts; take that cd out, or make its path relative", call.Dir)
		}
	}
	return nil
}
