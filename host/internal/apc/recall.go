package apc

import (
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
)

// Recall finds the project with an apx_id again: around the folders where it was last seen, and then in the registry.
// If it is nowhere any more, the project has just its id.
func Recall(h home.Home, id string, folders ...string) (Project, error) {
	if repository, err := h.Repository(id); err == nil {
		return OfRepository(repository), nil
	}
	for _, folder := range folders {
		if folder == "" {
			continue
		}
		project, err := Select(h, "", folder)
		if files.Exhausted(err) || err == nil && project.ID == id {
			return project, err
		}
	}
	project, err := Select(h, id, "")
	if files.Exhausted(err) || err == nil && project.ID == id {
		return project, err
	}
	return Project{ID: id}, nil
}
