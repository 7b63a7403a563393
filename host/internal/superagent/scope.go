package superagent

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/paths"
)

// Scope is where tools may act, and how their runs are started.
type Scope struct {
	Service service.Service
	// Project is the one that a call means if it names none. It need not be registered.
	Project apc.Project
	// Dir, if set, is where runs go when Project has no root: the folder in which the user started apx.
	Dir string
	// HasChat tells that a background run's result can be delivered later.
	HasChat bool
	// NeverWaits sends every run to the background, whatever the call asks for.
	NeverWaits bool
	// NoBatches refuses to start one.
	NoBatches bool
	// BatchTag, if set, is the same each time that a turn is taken. A new batch's name ends with it, so that a repeat starts no second one.
	BatchTag string
	Start    Starter
	// OnRun, if set, is told of each run that a tool has started.
	OnRun func(run.Chain)
}

// Starter runs a request, and calls onRun once it has a record. It waits for the end, unless the request is for the background.
type Starter func(ctx context.Context, req request.Request, onRun func(run.Chain)) (Started, error)

// Started is a run that has ended, unless a field says otherwise.
type Started struct {
	run.Chain
	// Later tells that its result will reach the chat by itself, and Before that this same message had started it before a restart.
	Later, Before bool
	// Unwatched tells that the wait for it was interrupted, which has not stopped it.
	Unwatched bool
}

// Blocking returns the Starter of a surface with no chat. With cancel, a caller that gives up takes the run with it.
func Blocking(s service.Service, cancel bool) Starter {
	return func(ctx context.Context, req request.Request, onRun func(run.Chain)) (Started, error) {
		started, err := s.Start(context.WithoutCancel(ctx), req)
		if err != nil {
			return Started{}, err
		}
		onRun(started.Chain)
		wait := started.Wait
		if cancel {
			wait = started.Attend
		}
		chain, err := wait(ctx)
		if err == nil {
			return Started{Chain: chain}, nil
		}
		if ctx.Err() == nil {
			started.Warnings = append(started.Warnings, "it could not be waited for: "+err.Error())
		}
		return Started{Chain: started.Chain, Unwatched: true}, nil
	}
}

// projects lists the registered projects that can be opened, and the current one.
func (s Scope) projects() ([]apc.Project, error) {
	entries, err := apc.Registered(s.Service.Home)
	projects := []apc.Project{}
	if s.Project.Number == 0 && (s.Project.Root != "" || s.Dir != "") {
		projects = append(projects, s.Project)
	}
	for _, entry := range entries {
		if !entry.Missing {
			projects = append(projects, entry.Project)
		}
	}
	return projects, err
}

// ProjectNamed returns a project in scope. An empty ref is the current one, or the only one.
func (s Scope) ProjectNamed(ref string) (apc.Project, error) {
	projects, err := s.projects()
	if err != nil {
		return apc.Project{}, err
	}
	isCurrent := ref == "" || ref == s.Project.Root || strings.EqualFold(ref, s.Project.Name)
	if isCurrent && (s.Project.Root != "" || s.Dir != "") {
		return s.Project, nil
	} else if ref == "" && len(projects) == 1 {
		return projects[0], nil
	}
	var labels []string
	for _, project := range projects {
		labels = append(labels, project.Label())
	}
	if ref != "" {
		entry, err := apc.Lookup(s.Service.Home, ref)
		if err != nil || entry.Number != 0 && !entry.Missing {
			return entry.Project, err
		}
	}
	return apc.Project{}, fault.Usage.Errorf("name a registered project (%s); `apx project add` registers one", fault.Choices(labels))
}

// Find returns a session of a project in scope.
func (s Scope) Find(ctx context.Context, name string) (session.Record, error) {
	if strings.EqualFold(name, "last") {
		return s.last(ctx)
	}
	r, err := batch.FindSession(ctx, s.Service, name, s.Project.ID)
	if err != nil {
		return session.Record{}, err
	}
	return r, s.admit(r)
}

// Chain returns how a session of a project in scope stands.
func (s Scope) Chain(ctx context.Context, name string) (run.Chain, error) {
	r, err := s.Find(ctx, name)
	if err != nil {
		return run.Chain{}, err
	}
	return s.Service.Chain(ctx, r)
}

// last is the run that started last on this machine or, if that is out of scope, the newest within it.
func (s Scope) last(ctx context.Context) (session.Record, error) {
	r, err := s.Service.Get(ctx, "last", "")
	if err != nil || s.admit(r) == nil {
		return r, err
	}
	newest, err := s.Recent(ctx, SessionFilter{Limit: 1})
	if err != nil {
		return session.Record{}, err
	}
	if len(newest) == 0 {
		return session.Record{}, fault.NotFound.Errorf("no registered project has a session yet")
	}
	return session.Read(newest[0].Path)
}

func (s Scope) admit(r session.Record) error {
	projects, err := s.projects()
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(projects, func(p apc.Project) bool { return p.ID == r.ProjectID() }) {
		return fault.NotFound.Errorf("%s is not a session of a registered project", r.Name())
	}
	return nil
}

// confine returns dir as a real path, if it is inside root.
func confine(root, dir string) (string, error) {
	dir = home.Expand(dir)
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(root, dir)
	}
	realRoot, _ := filepath.EvalSymlinks(root)
	realDir, err := filepath.EvalSymlinks(dir)
	if err != nil || realRoot == "" || !paths.Inside(realRoot, realDir) {
		return "", fault.Usage.Errorf("%s is not a folder inside the project, %s", dir, root)
	}
	return realDir, nil
}
