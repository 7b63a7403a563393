package worktree

// Hiding a run's ignored files from its check. They are no part of the change, so nobody who applies it would have them.

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
	"github.com/apx-runtimes/apx/internal/scratch"
)

// hiddenFolder has each hidden file under its number in hiddenList.
func (w *Worktree) hiddenFolder() string { return w.Data("hidden") }
func (w *Worktree) hiddenList() string   { return w.Data("hidden", "list") }

// Hidden has, for each kind of package that a check has to do without, words that follow "without".
type Hidden []string

// HideIgnored takes the ignored files out of the folder that were neither copied in nor written by the setup, until Rollback. Caches stay.
// So do packages that a run has installed, unless nothing declares them, or there is a setup to install those that are declared.
// The caller has made a Checkpoint.
func (w *Worktree) HideIgnored(ctx context.Context, setup, check string) (Hidden, error) {
	h := hiding{root: w.Own.Dir, canInstall: setup != ""}
	if err := w.findIgnored(ctx, &h); err != nil {
		return nil, err
	}
	return w.hideWithPackages(ctx, &h, setup+" "+check)
}

// HideUndeclared is for a direct copy, whose ignored files arrive, but not its packages. They are hidden until Rollback.
func (w *Worktree) HideUndeclared(ctx context.Context, check string) (Hidden, error) {
	return w.hideWithPackages(ctx, &hiding{}, check)
}

func (w *Worktree) hideWithPackages(ctx context.Context, h *hiding, commands string) (Hidden, error) {
	for _, folder := range h.installed {
		if err := w.findAltered(ctx, h, folder); err != nil {
			return nil, err
		}
	}
	w.findAlteredLayers(h)
	w.findUnsaved(h)
	if err := w.findUndeclared(ctx, h, commands); err != nil || len(h.names) == 0 {
		return nil, err
	}
	if err := files.Write(w.hiddenList(), []byte(strings.Join(h.names, "\x00")), files.PrivateFile); err != nil {
		return nil, err
	}
	for i, name := range h.names {
		// One in a read-only folder stays, and one in a folder that is hidden has gone with that.
		_ = os.Rename(filepath.Join(w.Own.Dir, name), filepath.Join(w.hiddenFolder(), strconv.Itoa(i)))
	}
	for _, name := range h.asUsers {
		_ = untracked.Duplicate(filepath.Join(w.Checkout().Dir, name), filepath.Join(w.Own.Dir, name)) // Its whole package may be hidden.
	}
	return h.reasons, nil
}

func (w *Worktree) findIgnored(ctx context.Context, h *hiding) error {
	ignored, err := untracked.ListIgnored(ctx, w.Own, "")
	if err != nil || len(ignored) == 0 {
		return err
	}
	omit, err := w.leftOut()
	h.given = withFolders(omit.Paths)
	for _, name := range ignored {
		h.visit(name)
	}
	return err
}

// withFolders returns the paths and every folder above them.
func withFolders(paths map[string]bool) map[string]bool {
	all := map[string]bool{}
	for name := range paths {
		for ; name != "." && !all[name]; name = path.Dir(name) {
			all[name] = true
		}
	}
	return all
}

// hiding collects the names to hide. Some lead out of the folder, into the worktree's data.
type hiding struct {
	reasons    Hidden
	root       string
	given      map[string]bool
	canInstall bool
	// installed has the folders of packages among the given ones, and installedByRun has the others.
	installed, installedByRun []string
	// asUsers has those of the names that the user's own version stands in for.
	names, asUsers []string
}

func (h *hiding) hidePackages(reason string, names ...string) {
	if len(names) > 0 {
		h.names, h.reasons = append(h.names, names...), append(h.reasons, reason)
	}
}

func (h *hiding) visit(name string) {
	full := filepath.Join(h.root, name)
	info, err := os.Lstat(full)
	switch {
	case err != nil, info.IsDir() && untracked.IsCache(full):
	case info.IsDir() && untracked.IsInstalled(full):
		if h.given[name] {
			h.installed = append(h.installed, name)
		} else {
			h.installedByRun = append(h.installedByRun, name)
		}
	case !info.IsDir():
		if !h.given[name] {
			h.names = append(h.names, name)
		}
	default:
		// A folder is never hidden whole, as it may have packages or a cache at any depth.
		inner, _ := files.Names(full)
		for _, entry := range inner {
			h.visit(path.Join(name, entry))
		}
	}
}

// reveal brings back what is hidden. Wherever it is stopped, the next call goes on.
func (w *Worktree) reveal() error {
	list, err := files.Read(w.hiddenList())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	for i, name := range slices.Backward(git.SplitNUL(string(list))) { // A folder may have been hidden after a part of it.
		hidden, place := filepath.Join(w.hiddenFolder(), strconv.Itoa(i)), filepath.Join(w.Own.Dir, name)
		// If the check has put a link or a file in place of a folder, there is nowhere to go back to.
		if files.IsThere(hidden) && untracked.MakeFolder(filepath.Dir(w.Own.Dir), path.Dir(path.Join(filepath.Base(w.Own.Dir), name))) == nil {
			if err := errors.Join(scratch.RemoveAll(place), os.Rename(hidden, place)); err != nil {
				return err
			}
		}
	}
	return scratch.RemoveAll(w.hiddenFolder())
}
