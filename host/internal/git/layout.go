package git

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/shell"
	"github.com/apx-runtimes/apx/internal/probe"
)

// Layout is where the parts of a folder's repository are. Outside any it has only settings.
type Layout struct {
	Root string
	// History has git's own folders.
	History  []string
	Settings []Setting
}

// LayoutOf takes a folder that git cannot use for one outside any repository.
func LayoutOf(ctx context.Context, dir string) (Layout, error) {
	if _, err := probe.Find("git", os.Getenv("PATH")); err != nil {
		return Layout{}, nil
	}
	// A run can make any folder look like a bare repository that shares another's history.
	c := Repo{Dir: dir}.With("safe.bareRepository=explicit")
	settings := make(chan []Setting, 1)
	go func() {
		found, _ := c.Settings(ctx) // Git cannot use the folder then.
		settings <- found
	}()
	places, err := c.Output(ctx, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
	lines := strings.Split(places, "\n")
	if ExitedWith(err, 128) || err == nil && len(lines) != 3 {
		return Layout{Settings: <-settings}, nil
	}
	if err != nil {
		return Layout{}, err
	}
	return Layout{Root: lines[0], History: slices.Concat(lines[1:], AlternatesOf(filepath.Join(lines[2], "objects"))), Settings: <-settings}, nil
}

// AlternatesOf returns the folders that a folder of objects borrows from, and those that they do in turn.
func AlternatesOf(objects string) []string {
	folders := []string{objects}
	for i := 0; i < len(folders); i++ {
		list, _ := files.Read(filepath.Join(folders[i], "info", "alternates")) // most have none
		for line := range strings.Lines(string(list)) {
			if folder := PathFrom(folders[i], strings.TrimSpace(line)); filepath.Base(folder) == "objects" && !slices.Contains(folders, folder) {
				folders = append(folders, folder)
			}
		}
	}
	return folders[1:]
}

// hookManagers are the files from which a hook that has been installed takes its commands.
var hookManagers = []string{
	".pre-commit-config.yaml", "lefthook.yml", "lefthook.yaml", ".lefthook.yml", "lefthook.toml", "lefthook-local.yml", ".lefthook", ".overcommit.yml",
	".lintstagedrc", ".lintstagedrc.json", ".lintstagedrc.js", "lint-staged.config.js", "lint-staged.config.mjs",
}

// Commands returns the files and folders from which git takes programs to run in the repository. They may not exist.
// filters has those among them that even apx's own use of git runs.
func (r Repo) Commands(settings []Setting) (all, filters []string) {
	runsCommand := regexp.MustCompile(`^(filter|diff|merge|difftool|mergetool|alias|pager|credential|gpg|hook)\.|^(core\.(fsmonitor|sshcommand|editor|pager|askpass)|sequence\.editor)$`)
	common, _ := r.CommonDir() // One that is gone has no hooks.
	hooks := filepath.Join(common, "hooks")
	for _, setting := range settings {
		switch {
		case setting.Key == "core.hookspath":
			hooks = PathFrom(r.Dir, setting.Value)
		case setting.Includes() != "":
			all = append(all, setting.Includes())
		case strings.HasPrefix(setting.Key, "filter."):
			filters = append(filters, r.scriptsIn(setting.Value)...)
		case runsCommand.MatchString(setting.Key):
			all = append(all, r.scriptsIn(strings.TrimPrefix(setting.Value, "!"))...)
		}
	}
	folders := []string{hooks}
	if filepath.Base(hooks) == "_" { // husky's, which run the scripts one folder up
		folders = append(folders, filepath.Dir(hooks))
	}
	for _, folder := range folders {
		all = append(all, folder)
		names, _ := files.Names(folder) // it need not exist
		for _, name := range names {
			if hook := filepath.Join(folder, name); !strings.Contains(name, ".") {
				all = append(all, r.partsOfHook(hook)...)
			}
		}
	}
	return append(all, filters...), filters
}

// partsOfHook has the file that a hook links to, the scripts that it names, and what a manager of hooks would read.
func (r Repo) partsOfHook(hook string) (parts []string) {
	text, err := files.Read(hook)
	if target, err := os.Readlink(hook); err == nil {
		parts = append(parts, PathFrom(filepath.Dir(hook), target))
	}
	if err != nil || strings.Contains(string(text), "git lfs ") && strings.Count(string(text), "\n") <= 3 {
		return parts
	}
	for _, name := range hookManagers {
		parts = append(parts, filepath.Join(r.Dir, name))
	}
	return append(parts, r.scriptsIn(string(text))...)
}

func (r Repo) scriptsIn(command string) (scripts []string) {
	for _, call := range shell.Calls(command) {
		for _, name := range call.Runs() {
			scripts = append(scripts, PathFrom(r.Dir, name))
		}
	}
	return scripts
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
