package api

import (
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// view is a session with the keys that the Node APX's clients read.
type view struct {
	session.Record
	// Name is what goes in a URL, and hides the record's own. That is in Title, or else the start of the prompt.
	Name  string `json:"name"`
	Title string `json:"title"`
	// RunName is the record's own name, and empty if the user gave it none.
	RunName string `json:"run_name"`
	// Done and Failed are about the whole chain. Fallback names its latest attempt, if that is not this one.
	Done        bool   `json:"done"`
	Failed      bool   `json:"failed"`
	Fallback    string `json:"fallback"`
	ProjectID   *int   `json:"project_id"`
	ProjectName string `json:"project_name"`
}

// viewer has the registry's projects by apx_id, so that it is read once for any number of records.
type viewer map[string]apc.Project

func (c *call) viewer() viewer {
	projects := viewer{apc.Default().ID: apc.Default()}
	entries, _ := apc.Registered(c.service.Home) // without it, a project is just its apx_id
	for _, entry := range slices.Backward(entries) {
		projects[entry.ID] = entry.Project
	}
	return projects
}

// view takes a record and the latest attempt of its chain.
func (projects viewer) view(r, latest session.Record) view {
	done := latest.Status != session.Running
	v := view{Record: r, Name: r.Name(), Title: r.Subject(200), RunName: r.Title, Done: done, Failed: done && !r.Succeeded() && r.Outcome != session.Outcome(session.Running), ProjectName: r.ProjectID()}
	if latest.ID != r.ID {
		v.Fallback = latest.Name()
	}
	if project, known := projects[apc.OwnID(r.ProjectID())]; known {
		v.ProjectID = &project.Number
		v.ProjectName = project.Name
	}
	return v
}

func (c *call) views(records []session.Record) ([]view, error) {
	projects := c.viewer()
	views := []view{}
	for _, r := range records {
		latest, err := c.service.Latest(c.Context(), r)
		if err != nil {
			return nil, err
		}
		views = append(views, projects.view(r, latest))
	}
	return views, nil
}

// projectID is "" on a route with no project.
func (c *call) projectID() (string, error) {
	if c.PathValue("pid") == "" {
		return "", nil
	}
	project, err := c.project()
	return project.ID, err
}

// record finds a session by comparing names, so an id never becomes a path.
func (c *call) record() (session.Record, error) {
	projectID, err := c.projectID()
	if err != nil {
		return session.Record{}, err
	}
	id := c.PathValue("id")
	if batchName, _, isTask := strings.Cut(id, "/"); isTask && projectID == "" {
		owner, err := c.projectOfBatch(batchName)
		if err != nil {
			return session.Record{}, err
		}
		return batch.FindSession(c.Context(), c.service, id, owner)
	}
	r, err := batch.FindSession(c.Context(), c.service, id, projectID)
	if err == nil && projectID != "" && apc.OwnID(r.ProjectID()) != projectID {
		return r, fault.NotFound.Errorf("%s is a session of another project", r.Name())
	}
	return r, err
}

// wholeView is a view with what only one session's route has.
type wholeView struct {
	view
	Body string `json:"body"`
	// Live tells that the attempt's own process is still there, as it can be after a close.
	Live bool   `json:"live"`
	Hint string `json:"hint"`
	// Latest is the whole record that Fallback names.
	Latest *session.Record `json:"latest,omitempty"`
}

// whole is the view of a chain's latest attempt.
func (projects viewer) whole(chain run.Chain) wholeView {
	latest := chain.Record
	latest.AddWarnings(chain.Warnings...) // the record of a run that is going may not have them yet
	return wholeView{view: projects.view(latest, latest), Body: latest.Output, Live: chain.Live, Hint: chain.Hint}
}

func (c *call) session(found session.Record) (any, error) {
	chain, err := c.service.Chain(c.Context(), found)
	if err != nil {
		return nil, err
	}
	projects := c.viewer()
	whole := projects.whole(chain)
	if len(chain.Earlier) == 0 {
		return whole, nil
	}
	r, latest := chain.Earlier[0], whole.Record
	r.CheckOutput = found.CheckOutput // the chain has only that of its latest attempt
	return wholeView{view: projects.view(r, latest), Body: r.Output, Hint: chain.Hint, Latest: &latest}, nil
}
