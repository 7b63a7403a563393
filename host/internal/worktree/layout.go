package worktree

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/internal/probe"
)

// Layout is where the parts of a folder's repository are. Outside any it is empty.
type Layout struct {
	Root string
	// History has git's own folders.
	History []string
	// Commands has the files and folders from which git takes programs to run. They may not exist.
	Commands []string
}

// LayoutOf takes a folder that git cannot use for one outside any repository.
func LayoutOf(ctx context.Context, dir string) (Layout, error) {
	if _, err := probe.Find("git", os.Getenv("PATH")); err != nil {
		return Layout{}, nil
	}
	c := checkout{Dir: dir}
	// A run can make any folder look like a bare repository that shares another's history.
	places, err := c.git(ctx, "-c", "safe.bareRepository=explicit", "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
	lines := strings.Split(places, "\n")
	if exitedWith(err, 128) || err == nil && len(lines) != 3 {
		return Layout{}, nil
	}
	if err != nil {
		return Layout{}, err
	}
	layout := Layout{Root: lines[0], History: slices.Concat(lines[1:], alternatesOf(lines[2]))}
	entries, err := c.list(ctx, "config", "--list", "--show-origin", "-z")
	if err != nil {
		return Layout{}, err
	}
	layout.Commands = layout.commandsIn(entries, filepath.Join(lines[2], "hooks"))
	return layout, nil
}

// alternatesOf returns the folders that a repository borrows objects from.
func alternatesOf(gitDir string) []string {
	objects := filepath.Join(gitDir, "objects")
	list, _ := files.Read(filepath.Join(objects, "info", "alternates")) // most have none
	var folders []string
	for line := range strings.Lines(string(list)) {
		if folder := pathFrom(objects, strings.TrimSpace(line)); filepath.Base(folder) == "objects" && folder != objects {
			folders = append(folders, folder)
		}
	}
	return folders
}

// commandsIn reads pairs of a setting's origin, and its key and value.
func (l Layout) commandsIn(entries []string, hooks string) []string {
	var paths []string
	for pair := range slices.Chunk(entries, 2) {
		file, isFile := strings.CutPrefix(pair[0], "file:")
		if !isFile || len(pair) != 2 {
			continue
		}
		key, value, _ := strings.Cut(pair[1], "\n")
		switch {
		case key == "core.hookspath":
			hooks = pathFrom(l.Root, value)
		case strings.HasPrefix(key, "include") && strings.HasSuffix(key, ".path"):
			paths = append(paths, pathFrom(filepath.Dir(pathFrom(l.Root, file)), value))
		}
	}
	if filepath.Base(hooks) == "_" { // husky's, which run the scripts one folder up
		paths = append(paths, filepath.Dir(hooks))
	}
	paths = append(paths, hooks)
	scripts, _ := os.ReadDir(hooks) // it need not exist
	for _, script := range scripts {
		if script.Type() == os.ModeSymlink { // often to a file among the project's own
			paths = append(paths, filepath.Join(hooks, script.Name()))
		}
	}
	return paths
}

func pathFrom(folder, path string) string {
	if rest, found := strings.CutPrefix(path, "~/"); found {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(folder, path)
}
