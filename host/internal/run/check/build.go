package check

// A check that would import what `pip install .` once built, which passes whatever a run does to the sources.

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/run/protect"
	"github.com/apx-runtimes/apx/host/internal/shell"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/redirect"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/internal/probe"
)

var (
	// importers are the programs that import a project to test it, without their versions.
	importers = []string{"python", "pytest", "py.test", "coverage", "nose", "behave", "robot", "trial", "ward", "green"}
	// managers install the project anew, in an environment of their own.
	managers = []string{"uv", "uvx", "poetry", "hatch", "pdm", "pipenv", "pixi", "tox", "nox"}
	// pytestSettings are the files in which pytest's `pythonpath` may be set.
	pytestSettings = []string{"pyproject.toml", "pytest.ini", "pytest.toml", "tox.ini", "setup.cfg"}
)

func (r Runner) refuseEarlierBuild(script string) error {
	root, prefix, userDir := r.Dir, "", paths.Real(r.Dir)
	if w := r.Worktree; w != nil {
		root, prefix, userDir = w.Path(), w.Snapshot.Prefix, w.UserDir()
	}
	build, found := r.importedBuild(protect.CommandsOf(script, root, prefix), userDir)
	if !found {
		return nil
	}
	folder, _ := filepath.Rel(userDir, build.Source) // Both are absolute.
	if folder != "." && filepath.IsLocal(folder) {
		folder = "./" + folder
	}
	install := "pip install -e " + plain.Quote(folder)
	cure := "run `" + install + "` first, or have the check install it"
	if r.Worktree != nil {
		cure = "pass --setup " + plain.Quote(install) + ", or run that yourself first"
	}
	return fault.Usage.Errorf("the check would import %s as you once installed it, and so would not test any edit to its sources; %s", build.Name, cure)
}

// importedBuild takes the text of all that a check runs. One that installs the project or sets PYTHONPATH sees to the matter itself.
func (r Runner) importedBuild(commands []string, userDir string) (redirect.Build, bool) {
	python, _ := probe.Find("python3", os.Getenv("PATH")) // Without one, only a named environment counts.
	builds := r.buildsBehind(python, userDir)
	if len(builds) == 0 && !strings.Contains(strings.Join(commands, " "), "bin/") {
		return redirect.Build{}, false
	}
	var calls []shell.Call
	for _, command := range commands {
		calls = append(calls, shell.Calls(command)...)
	}
	if slices.ContainsFunc(calls, installsFolder) || strings.Contains(strings.Join(commands, " "), "PYTHONPATH=") {
		return redirect.Build{}, false
	}
	for _, call := range calls {
		words, inReach := call.Program(), builds
		if last := words[len(words)-1]; filepath.Base(last) == "activate" {
			builds = r.buildsBehind(home.Expand(call.Path(last)), userDir)
		} else if strings.Contains(words[0], "bin/") {
			inReach = r.buildsBehind(home.Expand(call.Path(words[0])), userDir)
		}
		for _, build := range inReach {
			if r.isAbout(call, build, userDir) && imports(call, build, userDir) {
				return build, true
			}
		}
	}
	return redirect.Build{}, false
}

// buildsBehind returns the user's builds in the environment of a program, unless the copy has its own of that environment or build.
func (r Runner) buildsBehind(program, userDir string) []redirect.Build {
	w := r.Worktree
	if program == "" || w != nil && !filepath.IsAbs(program) && files.IsThere(filepath.Join(r.Dir, program)) {
		return nil
	}
	if !filepath.IsAbs(program) {
		program = filepath.Join(userDir, program)
	}
	return slices.DeleteFunc(redirect.BuildsIn(filepath.Dir(filepath.Dir(program))), func(b redirect.Build) bool { return w != nil && w.HasOwnInstall(b) })
}

// isAbout tells that a call works in the build's sources or names a path there, or that the change has a file there.
// Any other build is a mere dependency.
func (r Runner) isAbout(call shell.Call, b redirect.Build, userDir string) bool {
	isInSources := func(word string) bool { return paths.Inside(b.Source, filepath.Join(userDir, call.Path(word))) }
	return isInSources(".") || slices.ContainsFunc(call.Program()[1:], isInSources) ||
		r.Worktree != nil && slices.ContainsFunc(r.Worktree.Saved.Files, func(file worktree.SavedFile) bool {
			return paths.Inside(b.Source, filepath.Join(r.Worktree.Checkout().Dir, string(file.Path)))
		})
}

func installsFolder(call shell.Call) bool {
	isFolder := regexp.MustCompile(`^(\.|\$\{?PWD|-e$|--editable$|dist/)`).MatchString
	return slices.Contains(call.Words, "develop") || slices.Contains(call.Words, "install") && slices.ContainsFunc(call.Words, isFolder)
}

// imports tells that a call would load the build, and not find the sources first.
func imports(call shell.Call, b redirect.Build, userDir string) bool {
	words := call.Program()
	name := filepath.Base(words[0])
	program, module := strings.TrimRight(name, "0123456789."), ""
	if i := slices.Index(words, "-m"); i > 0 && i+1 < len(words) {
		module = words[i+1]
	}
	if slices.Contains(managers, call.Words[0]) || !slices.Contains(importers, program) && !b.HasProgram(name) ||
		slices.Contains(pythonTools, module) && !slices.Contains(importers, module) {
		return false
	}
	isInSources := func(name string) bool { return files.IsThere(filepath.Join(b.Source, name)) }
	// Python looks first in the folder that it runs in or in its script's, and pytest above a conftest.py or a package of tests.
	looksAtTop := filepath.Join(userDir, call.Dir) == b.Source && (module != "" || program == "python" && !strings.Contains(words[min(1, len(words)-1)], "/"))
	if program == "pytest" || slices.Contains(words, "pytest") {
		for _, name := range pytestSettings {
			if text, _ := files.Read(filepath.Join(b.Source, name)); regexp.MustCompile(`(?m)^\s*pythonpath\s*=`).Match(text) {
				return false
			}
		}
		looksAtTop = looksAtTop || slices.ContainsFunc([]string{"conftest.py", "tests/__init__.py", "test/__init__.py"}, isInSources)
	}
	return !looksAtTop || !b.IsFlat()
}
