package git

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
	c := Repo{Dir: dir}
	// A run can make any folder look like a bare repository that shares another's history.
	places, err := c.Output(ctx, "-c", "safe.bareRepository=explicit", "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
	lines := strings.Split(places, "\n")
	if ExitedWith(err, 128) || err == nil && len(lines) != 3 {
		return Layout{}, nil
	}
	if err != nil {
		return Layout{}, err
	}
	layout := Layout{Root: lines[0], History: slices.Concat(lines[1:], alternatesOf(lines[2]))}
	settings, err := c.In(layout.Root).Settings(ctx)
	if err != nil {
		return Layout{}, err
	}
	layout.Commands = layout.commandsIn(settings, filepath.Join(lines[2], "hooks"))
	return layout, nil
}

// alternatesOf returns the folders that a repository borrows objects from.
func alternatesOf(gitDir string) []string {
	objects := filepath.Join(gitDir, "objects")
	list, _ := files.Read(filepath.Join(objects, "info", "alternates")) // most have none
	var folders []string
	for line := range strings.Lines(string(list)) {
		if folder := PathFrom(objects, strings.TrimSpace(line)); filepath.Base(folder) == "objects" && folder != objects {
			folders = append(folders, folder)
		}
	}
	return folders
}

func (l Layout) commandsIn(settings []Setting, hooks string) []string {
	var paths []string
	for _, setting := range settings {
		if setting.Key == "core.hookspath" {
			hooks = PathFrom(l.Root, setting.Value)
		} else if included := setting.Includes(); included != "" {
			paths = append(paths, included)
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

// PathFrom reads a path in one of git's settings, which may start at a folder or at ~.
func PathFrom(folder, path string) string {
	if rest, found := strings.CutPrefix(path, "~/"); found {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(folder, path)
}
