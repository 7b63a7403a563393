// Package untracked brings files that git does not carry, such as .env or a Python environment, into a run's folder.
package untracked

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/internal/paths"
)

// Patterns name untracked files of a checkout. The keys are those of stored files.
type Patterns struct {
	// Copy is relative to CopyFrom if that is in the repository, and else to its root.
	Copy     []string `json:"copy,omitempty"`
	CopyFrom string   `json:"copy_from,omitempty"`
}

// CheckPattern refuses one that could name a file outside the project.
func CheckPattern(pattern string) error {
	if !filepath.IsLocal(pattern) || strings.HasPrefix(pattern, "~/") {
		return fault.Usage.Errorf("--copy %q must be a path or a pattern within the project, such as .env or 'config/*.local'", pattern)
	}
	return nil
}

// File is a regular file or a link that a pattern names.
type File struct {
	// Name is its path in the checkout, and Source is where to read it.
	Name, Source string
	IsLink       bool
}

// List returns each file once. The notes are for the user.
func (p Patterns) List(ctx context.Context, h home.Home, root string) (found []File, notes []string, err error) {
	from := paths.Real(p.CopyFrom)
	if !paths.Inside(root, from) {
		from = root
	}
	var names []string
	for _, pattern := range p.Copy {
		matches, err := git.Repo{Dir: from}.List(ctx, "ls-files", "--others", "--full-name", "-z", "--", ":(glob)"+pattern, ":(glob)"+filepath.Join(pattern, "**"))
		if err != nil {
			return nil, nil, err
		}
		if len(matches) == 0 {
			notes = append(notes, fmt.Sprintf("--copy %s matches no untracked file in %s", pattern, from))
		}
		names = append(names, matches...)
	}
	slices.Sort(names)
	realHome := paths.Real(string(h))
	for _, name := range slices.Compact(names) {
		source := filepath.Join(root, name)
		if paths.Inside(realHome, source) && !paths.Inside(realHome, root) {
			continue
		}
		if isLinkToEnvironment(source) { // An install through the link would change the user's own.
			source = paths.Real(source)
		}
		// Git names an untracked repository as a folder.
		err := filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && (entry.Type().IsRegular() || entry.Type() == fs.ModeSymlink) {
				found = append(found, File{Name: filepath.Join(name, path[len(source):]), Source: path, IsLink: entry.Type() == fs.ModeSymlink})
			}
			return errors.Join(err, ctx.Err())
		})
		if err != nil {
			return nil, nil, fmt.Errorf("copying %s: %w", name, err)
		}
	}
	return found, notes, nil
}

// Copy copies files from the checkout root into the folder dir, and returns their names. It leaves a file that is there already.
func Copy(ctx context.Context, found []File, root, dir string) (copied []string, err error) {
	made := map[string]bool{}
	for _, file := range found {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if folder := filepath.Dir(file.Name); !made[folder] {
			if err := MakeFolder(dir, folder); err != nil {
				return nil, err
			}
			made[folder] = true
		}
		err := file.copyTo(root, dir)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("copying %s: %w", file.Name, err)
		}
		copied = append(copied, file.Name)
	}
	return copied, nil
}

func (f File) copyTo(root, dir string) error {
	target := filepath.Join(dir, f.Name)
	moves := []move{{from: root, to: dir}}
	// The files of an environment that the checkout only links to name that environment's own folder.
	for source, name := f.Source, f.Name; !paths.Inside(root, f.Source) && name != "."; source, name = filepath.Dir(source), filepath.Dir(name) {
		if IsEnvironment(source) {
			moves = append(moves, move{from: source, to: filepath.Join(dir, name)})
			break
		}
	}
	if !f.IsLink {
		if err := files.Clone(f.Source, target); err != nil {
			return err
		}
		_, err := relocateText(target, moves)
		return err
	}
	destination, err := os.Readlink(f.Source)
	if err != nil {
		return err
	}
	return os.Symlink(relocatedLink(f.Source, destination, moves), target)
}

// MakeFolder makes a folder and those above it within root. It follows no link, which could lead out of root.
func MakeFolder(root, path string) error {
	for name := range strings.SplitSeq(filepath.Clean(path), "/") {
		root = filepath.Join(root, name)
		if err := os.Mkdir(root, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		info, err := os.Lstat(root)
		if err != nil {
			return err
		}
		if !info.IsDir() {
			return fault.Usage.Errorf("%q is refused, as it is a file or a link in the worktree, and not a folder", path)
		}
	}
	return nil
}
