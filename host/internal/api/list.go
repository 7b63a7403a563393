package api

import (
	"cmp"
	"strconv"
	"time"
	_ "time/tzdata" // The daemon's machine may lack the zone of a browser elsewhere.

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/service"
)

// The list of sessions, and its filters.

const defaultPage, maxPage = 100, 500

func (c *call) count(name string, fallback int) (int, error) {
	number, err := strconv.ParseUint(cmp.Or(c.FormValue(name), strconv.Itoa(fallback)), 10, 31)
	if err != nil {
		return 0, fault.Usage.Errorf("%s must be a whole number", name)
	}
	return int(number), nil
}

func (c *call) moment(name string) (moment home.Moment, err error) {
	typed := c.FormValue(name)
	if typed == "" {
		return moment, nil
	}
	zone, err := time.LoadLocation(cmp.Or(c.FormValue("zone"), "Local"))
	if err != nil {
		return moment, fault.Usage.Errorf("zone: %q is not a time zone; name one such as Europe/Berlin, or leave it out", c.FormValue("zone"))
	}
	if err := moment.ParseIn(zone, []byte(typed)); err != nil {
		return moment, fault.Usage.Errorf("%s: %w", name, err)
	}
	return moment, nil
}

func (c *call) filter() (service.Filter, error) {
	since, err := c.moment("since")
	if err != nil {
		return service.Filter{}, err
	}
	until, err := c.moment("until")
	if err != nil {
		return service.Filter{}, err
	}
	filter := service.Filter{
		Agent: c.FormValue("agent"), Runtime: c.FormValue("runtime"), Status: c.FormValue("status"), Outcome: c.FormValue("outcome"),
		Since: since.Start, Until: until.End, Grep: c.FormValue("grep"), File: c.FormValue("file"), Labels: c.URL.Query()["label"],
	}
	return c.inProject(filter)
}

// inProject narrows a filter to the place of the path or the query, where its File then starts. With none, it selects every project.
func (c *call) inProject(filter service.Filter) (_ service.Filter, err error) {
	var at place
	if pid := cmp.Or(c.PathValue("pid"), c.FormValue("project")); pid != "" || c.FormValue("repository") != "" {
		at, err = c.placeIn(cmp.Or(pid, "0"))
	} else {
		filter.AllProjects = true
	}
	filter.Project, filter.File = at.project, service.FileFrom(at.folder, filter.File)
	return filter, err
}

// pageMeta says where a page is in the list. Total and PageCount are nil if it would take reading every record to tell.
type pageMeta struct {
	Offset    int  `json:"offset"`
	Limit     int  `json:"limit"`
	PageSize  int  `json:"pageSize"`
	Page      int  `json:"page"`
	HasMore   bool `json:"has_more"`
	Total     *int `json:"total"`
	PageCount *int `json:"pageCount"`
}

// pageAsked returns the page that the query asks for.
func (c *call) pageAsked() (pageMeta, error) {
	limit, err := c.count("limit", defaultPage)
	if err != nil {
		return pageMeta{}, err
	}
	offset, err := c.count("offset", 0)
	limit = min(cmp.Or(limit, defaultPage), maxPage)
	return pageMeta{Offset: offset, Limit: limit, PageSize: limit, Page: offset/limit + 1}, err
}

// needed is how much of a list tells whether there is more after the page.
func (m *pageMeta) needed() int { return m.Offset + m.Limit + 1 }

func (m *pageMeta) setTotal(total int) {
	m.Total, m.PageCount = &total, new((total+m.Limit-1)/m.Limit)
}

// pageOf cuts the page out of the start of a list, and notes in meta what that start tells of the whole.
func pageOf[Item any](meta *pageMeta, start []Item) []Item {
	if meta.HasMore = len(start) >= meta.needed(); !meta.HasMore {
		meta.setTotal(len(start))
	}
	return start[min(meta.Offset, len(start)):min(meta.Offset+meta.Limit, len(start))]
}

func (c *call) sessions(filter service.Filter) (any, error) {
	meta, err := c.pageAsked()
	if err != nil {
		return nil, err
	}
	var warnings []string
	records, err := c.warningService(&warnings).List(c.Context(), filter, meta.needed())
	if err != nil {
		return nil, err
	}
	data, err := c.views(pageOf(&meta, records))
	if err != nil {
		return nil, err
	}
	if meta.HasMore {
		total, err := c.service.Count(c.Context(), filter)
		if err != nil {
			return nil, err
		}
		if total >= 0 {
			meta.setTotal(total)
		}
	}
	return map[string]any{"meta": meta, "data": data, "warnings": warnings}, nil
}

// runView is a run in a list. It has the name, the title and the start of its first attempt.
type runView struct {
	Name     string    `json:"name"`
	Title    string    `json:"title"`
	Started  time.Time `json:"started"`
	Attempts int       `json:"attempts"`
	// Batch is that of the first attempt, since a follow-up's record names none.
	Batch string `json:"batch"`
	// Place names its project or its plain repository, and is empty if it has neither.
	Place string `json:"place"`
	Last  view   `json:"last"`
}

func (c *call) runs(filter service.Filter) (any, error) {
	meta, err := c.pageAsked()
	if err != nil {
		return nil, err
	}
	var warnings []string
	runs, err := c.warningService(&warnings).Runs(c.Context(), filter, meta.needed())
	if err != nil {
		return nil, err
	}
	projects, names := c.viewer(), apc.Names(c.service.Home)
	data := []runView{}
	for _, r := range pageOf(&meta, runs) {
		listed := runView{Name: r.First.Name(), Title: r.First.Subject(200), Started: r.First.Started, Attempts: r.Attempts, Batch: r.First.Batch, Last: projects.view(r.Last, r.Last)}
		if id := r.Last.ProjectID(); id != apc.Default().ID {
			listed.Place = cmp.Or(names[id], id)
		}
		data = append(data, listed)
	}
	return map[string]any{"meta": meta, "data": data, "warnings": warnings}, nil
}
