package check

// What `pip install .` once built of the project. A check that imported it would pass whatever a run does to the sources.

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run/protect"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree/redirect"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/internal/probe"
	"github.com/apx-runtimes/apx/sdk"
)

// usersDir is the real path of the user's folder that the check's stands for.
func (r Runner) usersDir() string {
	if r.Worktree != nil {
		return r.Worktree.UserDir()
	}
	return paths.Real(r.Dir)
}

// usersBuilds returns those made from the user's files, in the environment on PATH, in one beside the project, or in one that a script names.
func (r Runner) usersBuilds(script string) []redirect.Build {
	root := r.usersDir()
	environments := sdk.FindFiles(root, "*env*")
	if r.Worktree != nil {
		root = r.Worktree.Checkout().Dir
	}
	programs := programsByPath(script)
	if python, err := probe.Find("python3", os.Getenv("PATH")); err == nil {
		programs = append(programs, python)
	}
	for _, program := range programs {
		if !filepath.IsAbs(program) {
			program = filepath.Join(r.usersDir(), program)
		}
		environments = append(environments, filepath.Dir(filepath.Dir(program)))
	}
	slices.Sort(environments)
	return slices.DeleteFunc(redirect.BuildsIn(slices.Compact(environments)), func(b redirect.Build) bool {
		return !paths.Inside(root, b.Source) && !paths.Inside(b.Source, root)
	})
}

// sourcesOf returns the folders from which Python can import a build's modules as the run has left them, or nil.
func (r Runner) sourcesOf(b redirect.Build) (folders []string) {
	source := b.Source
	if w := r.Worktree; w != nil {
		relative, inside := paths.Relative(w.Checkout().Dir, source)
		if !inside {
			return nil
		}
		source = filepath.Join(w.Path(), relative)
	}
	for _, folder := range b.ImportFolders(r.place(source)) {
		folders = append(folders, filepath.Join(source, folder))
	}
	return folders
}

// putSourcesBeforeBuilds has the effect of an editable install, and changes no environment.
func (r Runner) putSourcesBeforeBuilds(script string, variables map[string]string) {
	for _, build := range r.usersBuilds(script) {
		if folders := r.sourcesOf(build); folders != nil {
			variables["PYTHONPATH"] = strings.Join(append(filepath.SplitList(variables["PYTHONPATH"]), folders...), string(os.PathListSeparator))
		}
	}
}

// refuseEarlierBuild is for a build of the run's own project that the sources cannot come before.
func (r Runner) refuseEarlierBuild(commands session.Commands) error {
	builds := slices.DeleteFunc(r.usersBuilds(commands.Check), func(b redirect.Build) bool { return !paths.Inside(b.Source, r.usersDir()) })
	if len(builds) == 0 {
		return nil
	}
	root, prefix, setups := r.Dir, "", commands.Setup
	if w := r.Worktree; w != nil {
		root, prefix, setups = w.Path(), w.Snapshot.Prefix, setups+" "+w.LastSetup()
	}
	all := strings.Join(protect.CommandsOf(commands.Check, root, prefix), "\n")
	installs := regexp.MustCompile(`\b(install|develop|build_ext|uv|tox|nox|poetry|hatch|pdm)\b`).MatchString(setups + " " + commands.Check)
	if installs || !regexp.MustCompile(`(?i)python|pytest`).MatchString(all) {
		return nil
	}
	for _, build := range builds {
		const problem = "the check would import %s as you once installed it in %s, and not the run's edits, since "
		environment := home.Abbreviate(build.Environment())
		switch folders := r.sourcesOf(build); {
		case folders == nil:
			return fault.Usage.Errorf(problem+"it is compiled or its sources are not where they usually are; make that install editable, or have the check install the project first",
				build.Name, environment)
		case dropsFromPythonPath(all, filepath.Base(folders[0])) && !build.IsFlat():
			return fault.Usage.Errorf(problem+"it sets PYTHONPATH; make that install editable, or add %s to that PYTHONPATH", build.Name, environment, filepath.Base(folders[0]))
		}
	}
	return nil
}

func dropsFromPythonPath(commands, folder string) bool {
	return slices.ContainsFunc(regexp.MustCompile(`PYTHONPATH *:?= *(\S+)`).FindAllStringSubmatch(commands, -1), func(match []string) bool {
		return !strings.Contains(match[1], "PYTHONPATH") && !strings.Contains(match[1], folder)
	})
}
