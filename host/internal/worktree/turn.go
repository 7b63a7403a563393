package worktree

// What comes before and after a CLI's turn in the folder.

import (
	"bytes"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/worktree/clone"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/internal/wire"
)

// BeginTurn comes just before a CLI starts. With isLate, time has passed since Create or Restore. The caller has the claim.
func (w *Worktree) BeginTurn(ctx context.Context, isLate bool) error {
	defer func() { w.isFresh = false }()
	if isLate {
		if err := w.refresh(ctx, clone.Clone.Refresh); err != nil {
			return err
		}
	}
	return w.Save(ctx)
}

// EndTurn saves the change, and returns the files that the turn has changed. The remarks are for the user.
// named has the absolute paths that the turn's tool calls mention, and began is when it started. The caller has the claim.
func (w *Worktree) EndTurn(ctx context.Context, named []string, began time.Time) (changed, remarks []string, err error) {
	before := w.Saved
	if err := w.settle(ctx); err != nil {
		return nil, nil, err
	}
	w.isFresh = false
	began = began.Add(-20 * time.Millisecond) // The times of files come from a coarser clock.
	w.refreshIndex(ctx)
	strays := w.straysAmong(ctx, named, began)
	err = w.saveWith(ctx, func(s *Saved) {
		s.Strays = slices.Compact(slices.Sorted(slices.Values(append(wire.Convert[files.Path](strays), s.Strays...))))
		w.addIgnored(ctx, named, began, s)
	})
	if err != nil {
		return nil, nil, err
	}
	earlier := map[files.Path]git.Entry{}
	for _, file := range before.Files {
		earlier[file.Path] = file.New
	}
	for _, file := range w.Saved.Files {
		if was, found := earlier[file.Path]; !found || was != file.New {
			changed = append(changed, string(file.Path))
		}
		delete(earlier, file.Path)
	}
	for path := range earlier { // The turn has changed these back.
		changed = append(changed, string(path))
	}
	slices.Sort(changed)
	return changed, w.remarksOn(w.Saved), nil
}

// refreshIndex spares each later look at a large folder much reading. Git reads again every file that was written in the same second
// as the index, until the index is written anew. That of a folder which has been passed on is new already.
func (w *Worktree) refreshIndex(ctx context.Context) {
	const large = 256 << 10
	index, err := os.Stat(w.index())
	attached, attachedErr := os.Lstat(filepath.Join(w.Own.Dir, ".git"))
	if err == nil && attachedErr == nil && !w.IsPassedOn && index.Size() > large && !index.ModTime().After(attached.ModTime()) {
		_ = w.Own.Run(ctx, "update-index", "-q", "--ignore-submodules", "--refresh") // It only saves time.
	}
}

// hasChanged goes by the time that no program can set. For a file that is missing, it takes that of the nearest folder.
func hasChanged(path string, since time.Time) bool {
	var stat unix.Stat_t
	for unix.Lstat(path, &stat) != nil && path != "/" {
		path = filepath.Dir(path)
	}
	return !time.Unix(stat.Ctim.Unix()).Before(since)
}

// addIgnored notes the named files that were written in the folder, and that the change lacks.
func (w *Worktree) addIgnored(ctx context.Context, named []string, began time.Time, s *Saved) {
	var written []string
	for _, path := range named {
		name, inside := paths.Relative(w.Own.Dir, path)
		if info, err := os.Lstat(path); !inside || err != nil || !info.Mode().IsRegular() || !hasChanged(path, began) {
			continue
		}
		// A tool that names a file of an installed package only reads it, and one in another repository has a note of its own.
		isInstalled := strings.Contains("/"+name, "/node_modules/") || strings.Contains(name, "/site-packages/")
		isKnown := slices.ContainsFunc(s.Ignored, func(f SavedFile) bool { return string(f.Path) == name })
		if !isInstalled && !isKnown && name != ".git" && git.RootOf(filepath.Dir(path)) == w.Own.Dir && paths.Real(path) == path {
			written = append(written, name)
		}
	}
	if len(written) == 0 {
		return
	}
	omit, omitErr := w.leftOut()
	inTree, err := w.Own.Entries(ctx, s.Whole, written)
	for _, name := range written {
		switch {
		case omitErr != nil || err != nil || inTree[name] != (git.Entry{}):
		case !omit.Paths[name]:
			s.Ignored = append(slices.Clip(s.Ignored), SavedFile{Path: files.Path(name)})
		case !slices.Contains(s.Copies, files.Path(name)) && !w.isAsInCheckout(name):
			s.Copies = append(slices.Clip(s.Copies), files.Path(name))
		}
	}
}

// isAsInCheckout tells a copy that was made just before the turn from one that the turn has edited.
func (w *Worktree) isAsInCheckout(name string) bool {
	own, ownErr := files.Read(filepath.Join(w.Own.Dir, name))
	users, err := files.Read(filepath.Join(w.Checkout().Dir, name))
	return ownErr == nil && err == nil && bytes.Equal(own, users)
}

// straysAmong returns the files of the user's checkout that have changed during the turn, at or under a named path.
// It cannot tell who has changed them. What it cannot look at, it passes over.
func (w *Worktree) straysAmong(ctx context.Context, named []string, began time.Time) (strays []string) {
	user := w.Checkout()
	var folders, missing []string
	for _, path := range named {
		path = paths.Real(path) // A link in the folder may lead there.
		name, inside := paths.Relative(user.Dir, path)
		if !inside || paths.Inside(paths.Real(string(w.home)), path) || w.Snapshot.IsDepot() {
			continue
		}
		switch info, err := os.Lstat(path); {
		case err == nil && info.IsDir():
			folders = append(folders, name)
		case err == nil && hasChanged(path, began):
			strays = append(strays, name)
		case err != nil && hasChanged(path, began):
			missing = append(missing, name)
		}
	}
	there, _ := w.Snapshot.Repo().Entries(ctx, w.Snapshot.Tree, missing)
	deleted := slices.Collect(maps.Keys(there))
	for _, name := range missing {
		if slices.ContainsFunc(deleted, func(path string) bool { return paths.Inside(name, path) }) {
			strays = append(strays, name)
		}
	}
	if len(folders) == 0 {
		return strays
	}
	survey, _ := user.Survey(ctx)
	for _, name := range survey.Differing() {
		path := filepath.Join(user.Dir, name)
		isNamed := slices.ContainsFunc(folders, func(folder string) bool { return paths.Inside(folder, name) })
		if isNamed && hasChanged(path, began) && !paths.Inside(paths.Real(string(w.home)), path) {
			strays = append(strays, name)
		}
	}
	return strays
}
