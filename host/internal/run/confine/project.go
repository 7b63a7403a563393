package confine

// The project in a sandbox: the user's own files to read, or a copy in their place.

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/sandbox"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/guard"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
	"github.com/apx-runtimes/apx/internal/paths"
)

// projectFolder has the pins, and the agents with their levels.
const projectFolder = ".apc"

// NeedsCopy tells whether a run in the user's own files could write any of them.
func (c *Confinement) NeedsCopy() bool {
	return !c.command.ReadOnly || slices.ContainsFunc(c.command.AllowWrite, func(path string) bool { return holds(c.root, path) })
}

// addRepository is for a sandbox that can only read the project.
func (c *Confinement) addRepository(ctx context.Context, box *sandbox.Box) error {
	layout, err := git.LayoutOf(ctx, box.Dir)
	if holds(layout.Root, box.Dir) && !holds(layout.Root, box.Home) { // Otherwise its history has the home's files.
		box.Read = slices.Concat(box.Read, layout.History, []string{layout.Root})
	}
	working, _ := paths.Relative(c.root, paths.Real(box.Dir)) // A worktree is elsewhere.
	for _, name := range c.filesToMask(c.root, filepath.Clean(working), nil) {
		box.Masked = append(box.Masked, filepath.Join(c.root, name))
	}
	addGitSettings(box, layout.Settings)
	return err
}

func addGitSettings(box *sandbox.Box, settings []git.Setting) {
	files := map[string]string{}
	for name, text := range git.PortableHome(settings) {
		files[filepath.Join(box.Home, name)] = text
	}
	maps.Copy(files, box.Files)
	box.Files = files
}

// guardedNames are those of all installed plugins, since the next CLI to start in the project may be any.
func (c *Confinement) guardedNames(ctx context.Context) ([]string, error) {
	names, err := c.catalog.GuardedNames(ctx)
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(names, c.ownNames, []string{projectFolder})))), err
}

// addCopy has the copy at the checkout's path too, so that whatever names the checkout, such as an editable install, finds the copy.
func (c *Confinement) addCopy(ctx context.Context, box *sandbox.Box, isSetup bool, notice func(string)) error {
	w := c.Copy
	names, err := c.guardedNames(ctx)
	if err != nil && ctx.Err() == nil {
		notice(fmt.Sprintf("a plugin cannot be asked which files to protect, so its own may not be: %v", err))
	}
	loan, err := w.Lend(ctx, worktree.Terms{
		Rules: guard.Rules{Names: names, AllowsNames: isSetup}, KeepIn: c.dir.Denied(), HasSetup: isSetup || w.SetUp, SearchPath: box.SearchPath,
	})
	if err != nil {
		return fmt.Errorf("the run's copy cannot be made ready for the sandbox: %w", err)
	}
	if checkout := w.Checkout().Dir; w.Direct != nil || !w.Snapshot.IsDepot() && !holds(checkout, box.Home) {
		loan.Places = append(loan.Places, checkout)
	}
	c.moveWritesToCopy(ctx, box, &loan.StandIn)
	for _, name := range c.filesToMask(w.Path(), filepath.Clean(w.Snapshot.Prefix), w.Settings) {
		for _, place := range loan.Places {
			box.Masked = append(box.Masked, filepath.Join(place, name))
		}
	}
	box.StandIn = &loan.StandIn
	addGitSettings(box, loan.Settings)
	return nil
}

// moveWritesToCopy has what the user allows to be written in their checkout go to a direct copy too, unless that only borrows it.
// No allowance opens the checkout as a whole, or one of its protected files.
func (c *Confinement) moveWritesToCopy(ctx context.Context, box *sandbox.Box, standIn *sandbox.StandIn) {
	var direct []string
	for _, path := range box.AllowWrite {
		name, inside := paths.Relative(c.Copy.Checkout().Dir, paths.Real(path))
		switch {
		case inside && (name == "." || holds(path, box.Dir) || c.isGuarded(ctx, paths.Real(path))):
		case c.Copy.Place(path) == path:
			direct = append(direct, path)
		default:
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				_ = untracked.MakeFolder(c.Copy.Path(), name) // Git copies no empty one. Without it, there is nothing to write.
			}
			standIn.Writable = append(standIn.Writable, name)
		}
	}
	box.AllowWrite = direct
}

// holds tells whether a folder is, or is above, another.
func holds(folder, inner string) bool {
	folder, folderErr := filepath.EvalSymlinks(folder)
	inner, innerErr := filepath.EvalSymlinks(inner)
	return folderErr == nil && innerErr == nil && paths.Inside(folder, inner)
}

// isGuarded tells whether a real path has a protected name in the project.
func (c *Confinement) isGuarded(ctx context.Context, path string) bool {
	name, inside := paths.Relative(c.root, path)
	if !inside {
		return false
	}
	names, _ := c.guardedNames(ctx) // A run tells of a plugin that cannot be asked.
	return slices.ContainsFunc(append(names, ".git"), func(guarded string) bool { return strings.Contains("/"+name+"/", "/"+guarded+"/") })
}
