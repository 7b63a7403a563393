package superagent

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// Scope is where tools may act, and how their runs are started.
type Scope struct {
	Launcher run.Launcher
	// Project is the one that a call means if it names none. It need not be registered.
	Project apc.Project
	// Dir, if set, is where runs go when Project has no root: the folder in which the user started apx.
	Dir string
	// HasChat tells that a background run's result can be delivered later.
	HasChat bool
	// Start runs a request. It waits for the end, unless the request is for the background.
	Start func(context.Context, run.Request) (Started, error)
}

// Started is a run that has ended or, with Later, one whose result will reach the chat by itself.
type Started struct {
	run.Outcome
	Later bool
}

// Blocking returns a Scope.Start for a surface with no chat. With cancel, a caller that gives up takes the run with it.
func Blocking(l run.Launcher, cancel bool, onStart func(run.Outcome)) func(context.Context, run.Request) (Started, error) {
	return func(ctx context.Context, request run.Request) (Started, error) {
		started, err := l.Start(context.WithoutCancel(ctx), request)
		if err != nil {
			return Started{}, err
		}
		onStart(started.Outcome)
		if cancel {
			defer context.AfterFunc(ctx, started.Cancel)()
			ctx = context.WithoutCancel(ctx)
		}
		outcome, err := started.Await(ctx)
		return Started{Outcome: outcome}, err
	}
}

func (s Scope) store() session.Store { return s.Launcher.Store(func(error) {}) }

// projects lists the registered projects that can be opened, and the current one.
func (s Scope) projects() ([]apc.Project, error) {
	entries, err := apc.Registered(s.Launcher.Home)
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
		entry, err := apc.Lookup(s.Launcher.Home, ref)
		if err != nil || entry.Number != 0 && !entry.Missing {
			return entry.Project, err
		}
	}
	return apc.Project{}, fault.Usage.Errorf("name a registered project (%s); `apx project add` registers one", fault.Choices(labels))
}

// Find returns a session of a project in scope.
func (s Scope) Find(name string) (session.Record, error) {
	if strings.EqualFold(name, "last") {
		if newest, err := s.Recent(SessionFilter{Limit: 1}); err == nil && len(newest) == 1 {
			return session.Read(newest[0].Path)
		}
	}
	r, err := s.store().Find(name, s.Project.ID)
	if err != nil {
		return r, err
	}
	projects, err := s.projects()
	if err == nil && !slices.ContainsFunc(projects, func(p apc.Project) bool { return p.ID == r.ProjectID() }) {
		return session.Record{}, fault.NotFound.Errorf("%s is not a session of a registered project", r.Name())
	}
	return r, err
}

// confine returns dir as a real path, if it is inside root.
func confine(root, dir string) (string, error) {
	if dir = home.Expand(dir); !filepath.IsAbs(dir) {
		dir = filepath.Join(root, dir)
	}
	realRoot, _ := filepath.EvalSymlinks(root)
	realDir, err := filepath.EvalSymlinks(dir)
	if inside, relErr := filepath.Rel(realRoot, realDir); err != nil || relErr != nil || !filepath.IsLocal(inside) {
		return "", fault.Usage.Errorf("%s is not a folder inside the project, %s", dir, root)
	}
	return realDir, nil
}
