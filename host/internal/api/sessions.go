package api

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/session"
)

const defaultPage, maxPage = 100, 500

// view is a session with the keys that the Node APX's clients read.
type view struct {
	session.Record
	// Name is what goes in a URL.
	Name        string `json:"name"`
	Done        bool   `json:"done"`
	Failed      bool   `json:"failed"`
	ProjectID   *int   `json:"project_id"`
	ProjectName string `json:"project_name"`
}

// views reads the registry once, for any number of records.
func (c *call) views() func(session.Record) view {
	projects := map[string]apc.Project{apc.Default().ID: apc.Default()}
	entries, _ := apc.Registered(c.launcher.Home) // without it, a project is just its apx_id
	for _, entry := range slices.Backward(entries) {
		projects[entry.ID] = entry.Project
	}
	return func(r session.Record) view {
		done := r.Status != session.Running
		v := view{Record: r, Name: r.Name(), Done: done, Failed: done && r.Status != session.Completed, ProjectName: r.ProjectID()}
		if project, known := projects[r.ProjectID()]; known {
			v.ProjectID, v.ProjectName = &project.Number, project.Name
		}
		return v
	}
}

func (c *call) store() session.Store {
	return c.launcher.Store(func(err error) { c.log.Debug("a record was passed over", "error", err) })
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
	r, err := c.store().Find(c.PathValue("id"), projectID)
	if err == nil && projectID != "" && r.ProjectID() != projectID {
		return r, fault.NotFound.Errorf("%s is a session of another project", r.Name())
	}
	return r, err
}

func (c *call) session() (any, error) {
	r, err := c.record()
	if err != nil {
		return nil, err
	}
	live, hint := c.launcher.Remarks(r)
	if !live && r.Status == session.Running { // it may have ended since it was read
		if r, err = c.record(); err != nil {
			return nil, err
		}
	}
	return struct {
		view
		Prompt string `json:"prompt"`
		Body   string `json:"body"`
		// Live tells that its process is still there, as it can be after a close.
		Live bool   `json:"live"`
		Hint string `json:"hint"`
	}{c.views()(r), r.Prompt, r.Output, live, hint}, nil
}

func (c *call) count(name string, fallback int) (int, error) {
	number, err := strconv.ParseUint(cmp.Or(c.FormValue(name), strconv.Itoa(fallback)), 10, 31)
	if err != nil {
		return 0, fault.Usage.Errorf("%s must be a whole number", name)
	}
	return int(number), nil
}

func (c *call) query() (q session.Query, err error) {
	q = session.Query{Agent: strings.ToLower(c.FormValue("agent")), Runtime: strings.ToLower(c.FormValue("runtime"))}
	if q.Project, err = c.projectID(); err == nil {
		q.Status, err = session.ParseStatus(c.FormValue("status"))
	}
	return q, err
}

func (c *call) sessions() (any, error) {
	q, queryErr := c.query()
	limit, limitErr := c.count("limit", defaultPage)
	offset, offsetErr := c.count("offset", 0)
	if err := cmp.Or(queryErr, limitErr, offsetErr); err != nil {
		return nil, err
	}
	limit = min(cmp.Or(limit, defaultPage), maxPage)
	records := c.store().List(q, offset+limit+1)
	meta := map[string]any{"offset": offset, "limit": limit, "pageSize": limit, "page": offset/limit + 1, "has_more": len(records) > offset+limit, "total": nil, "pageCount": nil}
	total := len(records)
	if total > offset+limit {
		total = c.store().Count(q)
	}
	if total >= 0 {
		meta["total"], meta["pageCount"] = total, (total+limit-1)/limit
	}
	data, viewOf := []view{}, c.views()
	for _, r := range records[min(offset, len(records)):min(offset+limit, len(records))] {
		data = append(data, viewOf(r))
	}
	return map[string]any{"meta": meta, "data": data}, nil
}
