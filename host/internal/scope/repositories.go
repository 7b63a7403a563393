package scope

import (
	"cmp"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/home"
)

// PlainRepositories lists, by folder, the checkouts that apx has been used in, that are still there and that are in no project.
func PlainRepositories(h home.Home) ([]home.Repository, error) {
	all, err := h.Repositories()
	all = slices.DeleteFunc(all, func(r home.Repository) bool {
		project, err := apc.Enclosing(r.Dir)
		return err != nil || project.Root != "" || checkoutAt(h, r.Dir) != r.Dir
	})
	slices.SortFunc(all, func(a, b home.Repository) int { return cmp.Compare(a.Dir, b.Dir) })
	return all, err
}
