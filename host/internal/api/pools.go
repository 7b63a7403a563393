package api

import "github.com/apx-runtimes/apx/host/internal/pool"

// endedRuns is how many of a pool's finished runs its status has, as for `apx pool status`.
const endedRuns = 10

func (c *call) pools() (any, error) {
	return map[string]any{"pools": orEmpty(pool.Names(c.service.Home))}, nil
}

func (c *call) pool() (any, error) {
	return c.service.PoolStatus(c.Context(), c.PathValue("name"), endedRuns)
}
