package plugin

import (
	"context"

	"github.com/apx-runtimes/apx/sdk"
)

// Listed is a plugin as `apx plugin list` shows it. Error says why it cannot be used, if it cannot.
type Listed struct {
	Binary
	Version           string           `json:"version"`
	Aliases           []string         `json:"aliases"`
	CLI               string           `json:"binary"`
	Permissions       []sdk.Permission `json:"permissions"`
	DefaultPermission sdk.Permission   `json:"default_permission"`
	Error             string           `json:"error"`
}

// List describes every plugin. A broken one has an Error and hides no other.
func (c *Catalog) List(ctx context.Context) []Listed {
	return sideBySide(c.PluginIDs(), func(id string) Listed {
		listed := Listed{Binary: Binary{ID: id}, Aliases: []string{}, Permissions: []sdk.Permission{}}
		copies := c.copies(id)
		if len(copies) == 0 {
			listed.Error = "it was removed a moment ago"
			return listed
		}
		r := c.runtime(copies[0])
		defer r.Close()
		if err := r.Start(ctx); err != nil {
			listed.Error = err.Error()
		}
		listed.Binary, listed.Version, listed.CLI, listed.DefaultPermission = r.Binary, r.Info.Version, r.Info.Binary, r.Info.DefaultPermission
		listed.Aliases = append(listed.Aliases, r.Info.Aliases...)
		listed.Permissions = append(listed.Permissions, r.Info.Permissions...)
		return listed
	})
}
