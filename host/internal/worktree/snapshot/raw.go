package snapshot

// Finding where the files on the user's disk differ from those that git stores.

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/internal/paths"
)

// habits are the settings by which git overlooks a difference in any file, whatever its attributes.
type habits struct {
	convertsLineEndings, overlooksModes bool
	// lfsObjects is the folder in which Git LFS keeps its files, or "" if there is none.
	lfsObjects   string
	hasLFSFilter bool
}

func habitsOf(ctx context.Context, user git.Repo) (h habits, err error) {
	listed, err := user.List(ctx, "config", "-z", "--type=bool-or-str", "--get-regexp", `^(core\.(autocrlf|filemode|symlinks)|lfs\.storage|filter\.lfs\.(clean|process))$`)
	if err != nil && !git.ExitedWith(err, 1) {
		return h, err
	}
	values := map[string]string{"core.autocrlf": "false", "lfs.storage": "lfs"}
	for _, setting := range listed {
		key, value, _ := strings.Cut(setting, "\n")
		values[key] = value
	}
	h.convertsLineEndings = values["core.autocrlf"] != "false"
	h.overlooksModes = values["core.filemode"] == "false" || values["core.symlinks"] == "false"
	h.hasLFSFilter = values["filter.lfs.clean"] != "" || values["filter.lfs.process"] != ""
	common, err := user.CommonDir()
	if err != nil {
		return h, err
	}
	objects := filepath.Join(git.PathFrom(common, values["lfs.storage"]), "objects")
	if there, _ := paths.Exists(objects); there { // Without it, each such file is stored like any other.
		h.lfsObjects = objects
	}
	return h, nil
}

// convertedFile is one whose bytes may not be those that git stores. Its entry has the mode that is on the disk.
type convertedFile struct {
	path             string
	entry            git.Entry
	size, storedSize int64
}

// readRaw sets Raw and Fetched.
func (r *reader) readRaw(ctx context.Context, user git.Repo, c *Contents, found git.Files) error {
	h, err := habitsOf(ctx, user)
	if err != nil {
		return err
	}
	attributes, err := user.Attributes(ctx, slices.Concat(found.Tracked, found.Untracked))
	if err != nil {
		return err
	}
	// The absent files go first, or a partial clone would fetch each just to tell its size.
	absent := map[string]git.Entry{}
	for _, path := range found.Absent {
		absent[path] = git.Entry{}
	}
	present, err := user.Edit(ctx, c.Tree, absent)
	if err != nil {
		return err
	}
	var listed []string
	looksAtAll := h.convertsLineEndings || h.overlooksModes || h.lfsObjects != ""
	if looksAtAll || len(attributes) > 0 {
		if listed, err = user.List(ctx, "ls-tree", "-r", "-l", "-z", "--full-tree", present); err != nil {
			return err
		}
	}
	raw := map[string]git.Entry{}
	var converted []convertedFile
	for _, line := range listed {
		path, entry, storedSize := git.ParseListed(line)
		if !entry.IsFile() || attributes[path] == nil && !looksAtAll {
			continue
		}
		info, err := os.Lstat(filepath.Join(user.Dir, path))
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		if mode := git.RegularMode(info); mode != entry.Mode {
			entry.Mode = mode
			raw[path] = entry
		}
		// Other line endings always make another size. A filter or an encoding need not.
		if info.Size() != storedSize || attributes[path]["filter"] != "" || attributes[path]["working-tree-encoding"] != "" {
			converted = append(converted, convertedFile{path: path, entry: entry, size: info.Size(), storedSize: storedSize})
		}
	}
	if c.Fetched, converted, err = r.findInLFS(ctx, user, h, converted); err != nil {
		return err
	}
	if err := storeAsIs(ctx, user, converted, raw); err != nil {
		return err
	}
	c.Raw, err = user.Edit(ctx, present, raw)
	return err
}

// storeAsIs adds an entry to raw for each file whose bytes do differ.
func storeAsIs(ctx context.Context, user git.Repo, converted []convertedFile, raw map[string]git.Entry) error {
	var names []string
	for _, file := range converted {
		names = append(names, file.path)
	}
	objects, err := user.StoreAsIs(ctx, names)
	for i, object := range objects {
		if file := converted[i]; object != file.entry.Object {
			raw[file.path] = git.Entry{Mode: file.entry.Mode, Object: object}
		}
	}
	return err
}
