package api

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"path/filepath"
	"strconv"
	"time"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/internal/version"
)

func (c *call) health() (any, error) {
	home := sha256.Sum256([]byte(c.service.Home))
	return map[string]any{"status": "ok", "version": version.Version, "uptime_s": int(time.Since(c.started).Seconds()), "home_id": hex.EncodeToString(home[:8])}, nil
}

// catalog is under the locks of the project in the query, if there is one.
func (c *call) catalog() (*plugin.Catalog, error) {
	project, err := c.numbered(cmp.Or(c.FormValue("project"), "0"))
	if err != nil {
		return nil, err
	}
	return c.service.Catalog(project.Root)
}

func (c *call) plugins(catalog *plugin.Catalog) (any, error) {
	return catalog.List(c.Context()), c.Context().Err() // A list that was cut short would call sound plugins broken.
}

func (c *call) runtimes(catalog *plugin.Catalog) (any, error) {
	return map[string]any{"runtimes": orEmpty(catalog.AllNames(c.Context()))}, c.Context().Err()
}

func (c *call) detect(catalog *plugin.Catalog) (any, error) {
	return catalog.Detect(c.Context(), c.FormValue("refresh") == "true")
}

// endedRuns is how many of a pool's finished runs its status has, as for `apx pool status`.
const endedRuns = 10

func (c *call) pools() (any, error) {
	return map[string]any{"pools": orEmpty(pool.Names(c.service.Home))}, nil
}

func (c *call) pool() (any, error) {
	return c.service.PoolStatus(c.Context(), c.PathValue("name"), endedRuns)
}

func (c *call) projects() (any, error) { return apc.Registered(c.service.Home) }

func (c *call) addProject() (any, error) {
	var body struct{ Path string }
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	if !filepath.IsAbs(body.Path) {
		return nil, fault.Usage.Errorf("path must be the absolute path of a project")
	}
	project, err := apc.Open(body.Path)
	if err != nil {
		return nil, err
	}
	c.status = http.StatusCreated
	return apc.Register(c.Context(), c.service.Home, project)
}

func (c *call) project() (apc.Project, error) { return c.numbered(c.PathValue("pid")) }

// numbered takes only a number, so that a URL can never name a folder.
func (c *call) numbered(pid string) (apc.Project, error) {
	if _, err := strconv.ParseUint(pid, 10, 31); err != nil {
		return apc.Project{}, fault.NotFound.Errorf("%q is not a project's number; GET /api/projects lists them", pid)
	}
	return apc.Select(c.service.Home, pid, "")
}

func (c *call) agents(project apc.Project) (any, error) {
	agents, _ := project.Agents(c.service.Home)
	return orEmpty(agents), nil
}

// agentWarnings has a route of its own, because the list of agents is an array and so has no place for them.
func (c *call) agentWarnings(project apc.Project) (any, error) {
	_, warnings := project.Agents(c.service.Home)
	return map[string]any{"warnings": orEmpty(warnings)}, nil
}

// agent returns the project and, if the route has one, the slug of an agent that exists.
func (c *call) agent() (apc.Project, string, error) {
	project, err := c.project()
	if slug := c.PathValue("slug"); err == nil && slug != "" {
		agent, err := project.Agent(c.service.Home, slug)
		return project, agent.Slug, err
	}
	return project, "", err
}
