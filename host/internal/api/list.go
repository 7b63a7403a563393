package api

import (
	"cmp"
	"strconv"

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
	if err := moment.UnmarshalText([]byte(typed)); err != nil {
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

// inProject narrows a filter to the project of the path or the query. With neither, it selects every project.
func (c *call) inProject(filter service.Filter) (_ service.Filter, err error) {
	pid := cmp.Or(c.PathValue("pid"), c.FormValue("project"))
	if pid == "" {
		filter.AllProjects = true
		return filter, nil
	}
	filter.Project, err = c.numbered(pid)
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

func (c *call) sessions(filter service.Filter) (any, error) {
	limit, err := c.count("limit", defaultPage)
	if err != nil {
		return nil, err
	}
	offset, err := c.count("offset", 0)
	if err != nil {
		return nil, err
	}
	limit = min(cmp.Or(limit, defaultPage), maxPage)
	end := offset + limit
	var warnings []string
	records, err := c.warningService(&warnings).List(c.Context(), filter, end+1)
	if err != nil {
		return nil, err
	}
	meta := pageMeta{Offset: offset, Limit: limit, PageSize: limit, Page: offset/limit + 1, HasMore: len(records) > end}
	total := len(records)
	if meta.HasMore {
		if total, err = c.service.Count(c.Context(), filter); err != nil {
			return nil, err
		}
	}
	if total >= 0 {
		meta.Total = &total
		meta.PageCount = new((total + limit - 1) / limit)
	}
	data, err := c.views(records[min(offset, len(records)):min(end, len(records))])
	if err != nil {
		return nil, err
	}
	return map[string]any{"meta": meta, "data": data, "warnings": warnings}, nil
}
