package worktree

// The files that a worktree gets from the user's checkout outside git, such as .env.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
)

// leftOutList is the file in a worktree's git folder that names them, and the ignored files of its setup, each ended by a NUL.
const leftOutList = "apx-left-out"

// CheckCopy refuses a pattern that could name a file outside the project.
func CheckCopy(pattern string) error {
	if !filepath.IsLocal(pattern) || strings.HasPrefix(pattern, "~/") {
		return fault.Usage.Errorf("--copy %q must be a path or a pattern within the project, such as .env or 'config/*.local'", pattern)
	}
	return nil
}

// copyUntracked leaves a file that the worktree has already as it is.
func (w *Worktree) copyUntracked(ctx context.Context, origin Origin) error {
	if len(origin.Copy) == 0 {
		return nil
	}
	// A link in the worktree must not lead a copy out of it.
	target, err := os.OpenRoot(w.Own.Dir)
	if err != nil {
		return err
	}
	defer target.Close()
	c := copier{source: w.User.Dir, target: target}
	if err := w.walkUntracked(ctx, origin, c.copy); err != nil {
		return err
	}
	return w.Own.leaveOut(c.copied)
}

// walkUntracked visits all that an origin's patterns name in the user's checkout.
func (w *Worktree) walkUntracked(ctx context.Context, origin Origin, visit func(path string, entry fs.DirEntry) error) error {
	paths, err := w.matchUntracked(ctx, origin)
	if err != nil {
		return err
	}
	for _, path := range paths {
		// Git names an untracked repository as a folder.
		err := filepath.WalkDir(filepath.Join(w.User.Dir, path), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || ctx.Err() != nil {
				return errors.Join(err, context.Cause(ctx))
			}
			return visit(path, entry)
		})
		if err != nil {
			return fmt.Errorf("copying %s: %w", path, err)
		}
	}
	return nil
}

func (w *Worktree) matchUntracked(ctx context.Context, origin Origin) ([]string, error) {
	from, err := filepath.EvalSymlinks(origin.CopyFrom)
	if err != nil || !isWithin(w.User.Dir, from) {
		from = w.User.Dir
	}
	realHome, err := w.realHome()
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, pattern := range origin.Copy {
		matches, err := checkout{Dir: from}.list(ctx, "ls-files", "--others", "--full-name", "-z", "--", ":(glob)"+pattern, ":(glob)"+filepath.Join(pattern, "**"))
		if err != nil {
			return nil, err
		}
		if len(matches) == 0 {
			w.Notes = append(w.Notes, fmt.Sprintf("--copy %s matches no untracked file in %s", pattern, from))
		}
		for _, path := range matches {
			if !isWithin(realHome, filepath.Join(w.User.Dir, path)) || isWithin(realHome, w.User.Dir) {
				paths = append(paths, path)
			}
		}
	}
	return paths, nil
}

func isWithin(folder, path string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

type copier struct {
	source string
	target *os.Root
	copied []string
}

// copy takes files and links. A folder comes with what it holds.
func (c *copier) copy(path string, entry fs.DirEntry) error {
	isLink := entry.Type() == fs.ModeSymlink
	if !isLink && !entry.Type().IsRegular() {
		return nil
	}
	name, err := filepath.Rel(c.source, path)
	if err != nil {
		return err
	}
	if err := c.target.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	if isLink {
		err = c.copyLink(path, name)
	} else {
		err = c.copyFile(path, name)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	c.copied = append(c.copied, name)
	return err
}

func (c *copier) copyLink(path, name string) error {
	destination, err := os.Readlink(path)
	if err != nil {
		return err
	}
	return c.target.Symlink(destination, name)
}

func (c *copier) copyFile(path, name string) error {
	source, err := files.Open(path)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	target, err := c.target.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

// leftOut returns the paths that no snapshot of this checkout has, whatever has become of .gitignore: they are often secrets.
func (c checkout) leftOut() (map[string]bool, error) {
	list, err := os.ReadFile(filepath.Join(c.GitDir, leftOutList))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	paths := map[string]bool{}
	for _, path := range splitNUL(string(list)) {
		paths[path] = true
	}
	return paths, nil
}

// leaveOut adds to them.
func (c checkout) leaveOut(more []string) error {
	paths, err := c.leftOut()
	if err != nil {
		return err
	}
	for _, path := range more {
		paths[path] = true
	}
	list := strings.Join(slices.Sorted(maps.Keys(paths)), "\x00")
	return files.Write(filepath.Join(c.GitDir, leftOutList), []byte(list), files.PrivateFile)
}
