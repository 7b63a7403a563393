package api

// Where a new run can work, and what the user's settings add to it there.

import (
	"slices"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/scope"
)

// place is a project, or a plain repository, with its folder.
type place struct {
	project apc.Project
	folder  string
}

func (c *call) repositories() (any, error) {
	repositories, err := scope.PlainRepositories(c.service.Home)
	listed := []map[string]string{}
	for _, r := range repositories {
		listed = append(listed, map[string]string{"id": r.ID, "name": home.Abbreviate(r.Dir), "path": r.Dir})
	}
	return listed, err
}

func (c *call) place() (place, error) { return c.placeIn(c.PathValue("pid")) }

// placeIn takes the query's repository by its id, so that a URL can never name a folder.
func (c *call) placeIn(pid string) (place, error) {
	project, err := c.numbered(pid)
	id := c.URL.Query().Get("repository")
	if err != nil || id == "" {
		return place{project, project.Root}, err
	}
	if project.ID != apc.Default().ID {
		return place{}, fault.Usage.Errorf("a plain repository is in no project; use project 0 with it")
	}
	repositories, err := scope.PlainRepositories(c.service.Home)
	if err != nil {
		return place{}, err
	}
	i := slices.IndexFunc(repositories, func(r home.Repository) bool { return r.ID == id })
	if i < 0 {
		return place{}, fault.NotFound.Errorf("%q is no plain repository that apx knows, or it has been moved; run `apx session list` in its folder", id)
	}
	project, err = scope.ProjectAt(c.Context(), c.service.Home, "", repositories[i].Dir)
	return place{project, repositories[i].Dir}, err
}

func (c *call) outlook(at place) (any, error) {
	req := request.Request{Caller: c.caller(), Project: at.project, Folder: at.folder, WantsCheck: c.FormValue("project_check") == "true"}
	req.Agent, req.Runtime, req.Permission = c.FormValue("agent"), c.FormValue("runtime"), request.Level(c.FormValue("permission"))
	req.Worktree = new(c.FormValue("worktree") == "true")
	return c.service.Outlook(c.Context(), req)
}
