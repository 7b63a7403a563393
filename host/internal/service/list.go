package service

import (
	"cmp"
	"context"
	"iter"
	"path"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/wire"
)

// Filter selects sessions, in the words of a user. An empty field selects all.
type Filter struct {
	// Project is where names are looked up, also with AllProjects.
	Project     apc.Project
	AllProjects bool
	Agent       string
	// Runtime may be an alias.
	Runtime string
	Status  string
	// Outcome selects one record of each run that has it. It may be several, with commas between.
	Outcome string
	// A session is selected if it started at Since or later, and before Until.
	Since, Until time.Time
	// Grep is text in its name, batch, task, prompt, reply, result or error, in any letter case, or the start of its id.
	Grep string
	// File is a file that it changed, or a folder that holds one: a name, or some whole parts of a path. A slash in front is the repository's root.
	File string
	// Labels are each KEY or KEY=VALUE.
	Labels []string
	// Refresh has every record looked at again, and not only those that the index knows to have changed.
	Refresh bool
}

// IsNarrow tells whether it asks for anything but a project.
func (f Filter) IsNarrow() bool {
	f.Project, f.AllProjects, f.Refresh = apc.Project{}, false, false
	if len(f.Labels) == 0 {
		f.Labels = nil
	}
	return !reflect.ValueOf(f).IsZero()
}

// FileFrom turns a path that starts at the root, at the home or with a dot into a Filter's File. A dot is dir, or with none the root.
func FileFrom(dir, typed string) string {
	dir, typed = cmp.Or(dir, "/"), home.Expand(typed)
	if first, _, _ := strings.Cut(typed, "/"); first == "." || first == ".." {
		typed = filepath.Join(dir, typed)
	} else if !filepath.IsAbs(typed) {
		return typed
	}
	typed = filepath.Clean(typed)
	if root := git.RootOf(typed); root != "" {
		return typed[len(root):] + "/"
	}
	return "/" + strings.TrimPrefix(typed+"/", dir+"/")
}

// query resolves a filter's names, and refuses one that can only be a mistake.
func (s Service) query(ctx context.Context, f Filter) (session.Query, error) {
	status, err := session.ParseStatus(f.Status)
	if err != nil {
		return session.Query{}, err
	}
	outcomes, err := session.ParseOutcomes(f.Outcome)
	if err != nil {
		return session.Query{}, err
	}
	q := session.Query{Outcomes: outcomes, Agent: strings.ToLower(f.Agent), Runtime: s.runtimeName(ctx, f), Status: status, Since: f.Since, Until: f.Until}
	if !f.Until.IsZero() && !f.Since.Before(f.Until) {
		return session.Query{}, fault.Usage.Errorf("since is later than until, so no session can match; swap them")
	}
	q.Text = session.Fold(wire.Text(f.Grep))
	if f.File != "" {
		q.File = session.ListedPath(path.Clean(f.File))
	}
	for _, label := range f.Labels {
		key, value, hasValue := strings.Cut(label, "=")
		if key = strings.TrimSpace(key); key == "" || hasValue && strings.TrimSpace(value) == "" {
			return session.Query{}, fault.Usage.Errorf("the label %q must be KEY or KEY=VALUE", label)
		}
		if hasValue {
			key += "=" + strings.TrimSpace(value)
		}
		q.Labels = append(q.Labels, key)
	}
	if !f.AllProjects {
		q.Project = f.Project.ID
	}
	return q, s.checkAgent(f, q)
}

func (s Service) runtimeName(ctx context.Context, f Filter) string {
	typed := strings.ToLower(f.Runtime)
	if typed == "" {
		return ""
	}
	catalog, err := s.Catalog(f.Project.Root)
	if err != nil {
		s.warn(err.Error())
		return typed
	}
	runtime, err := catalog.Resolve(ctx, typed)
	if err != nil { // it may have been removed since its sessions ran
		s.warn(err.Error())
		return typed
	}
	return runtime.Name
}

// checkAgent takes an agent that has sessions, which one that has been deleted keeps, or that the project defines.
func (s Service) checkAgent(f Filter, q session.Query) error {
	if q.Agent == "" || f.AllProjects && f.Project.Root == "" { // there is no list of agents to go by
		return nil
	}
	hasRecords, err := s.Store().HasRecords(q.Project, q.Agent)
	if err != nil || hasRecords {
		return err
	}
	if _, err := f.Project.Agent(s.Home, q.Agent); fault.KindOf(err) == fault.NotFound {
		return err
	}
	return nil
}

// All yields the headers of the sessions that match, newest first and each with its own outcome. An error is the last thing that it yields.
func (s Service) All(ctx context.Context, f Filter) iter.Seq2[session.Record, error] {
	q, err := s.query(ctx, f)
	if err != nil {
		return func(yield func(session.Record, error) bool) { yield(session.Record{}, err) }
	}
	return s.matching(ctx, q, f.Refresh)
}

// List returns the first of All, with the outcomes of their runs. A limit of 0 gives them all.
func (s Service) List(ctx context.Context, f Filter, limit int) ([]session.Record, error) {
	records := []session.Record{}
	for r, err := range s.All(ctx, f) {
		if err != nil {
			return nil, err
		}
		records = append(records, r)
		if len(records) == limit {
			break
		}
	}
	if f.Outcome != "" { // They have them.
		return records, nil
	}
	return records, s.WithOutcomes(ctx, records)
}

// Count returns how many sessions match, or -1 if that cannot be told without reading them all.
func (s Service) Count(ctx context.Context, f Filter) (int, error) {
	if f.Runtime != "" { // which spares resolving it
		return -1, nil
	}
	q, err := s.query(ctx, f)
	if err != nil {
		return 0, err
	}
	return s.Store().Count(q)
}
