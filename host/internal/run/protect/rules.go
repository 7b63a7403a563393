// Package protect knows the files by which a check judges a run's work, and tells whether the run has edited them.
package protect

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/paths"
)

// The usual names. A pattern is for a file's name alone.
var (
	testFolders = []string{"test", "tests", "Tests", "spec", "specs", "e2e", "testdata", "__tests__", "__snapshots__", "__mocks__", "cypress"}
	tests       = []string{
		"*_test.*", "*_tests.*", "*_unittest.*", "*_spec.*", "test_*.*", "test-*.*", "*-test.*", "*.test.*", "*.test-d.*", "*.spec.*", "*.cy.*", "test.*", "tests.*",
		"*{Test,Tests,TestCase,Spec,IT}.{java,kt,scala,groovy,cs,fs,php,swift,m}", "Test[A-Z]*.{java,kt,cs}", "*.{bats,t,feature,snap,golden}",
	}
	definitions = []string{
		"Makefile", "*.mk", "{J,j}ustfile", "Taskfile.{yml,yaml}", "Rakefile", "package.json", "deno.{json,jsonc}", "turbo.json", "pyproject.toml", "setup.py", "noxfile.py",
		"Cargo.toml", "pom.xml", "{build,settings}.gradle{,.kts}", "build.sbt", "CMakeLists.txt", "meson.build", "composer.json", "mix.exs", "*.csproj", "Package.swift",
	}
	// overrides take effect by being there, so a new one changes how the old tests run.
	overrides = []string{
		"GNUmakefile", "makefile", "conftest.py", "{,.}pytest.{ini,toml}", "tox.ini", "setup.cfg", "sitecustomize.py", "pytest.py", "unittest.py",
		".npmrc", ".mocharc*", "{jest,vitest,vite,playwright,cypress,ava}.config.*", "karma.conf.*", ".rspec", "phpunit.xml{,.dist}",
	}
)

func isNamed(patterns []string, file string) bool {
	name := path.Base(file)
	return slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, name) })
}

func isTest(file string) bool {
	isTestFolder := func(folder string) bool {
		return slices.Contains(testFolders, folder) || strings.HasSuffix(folder, ".Tests")
	}
	return slices.ContainsFunc(strings.Split(path.Dir(file), "/"), isTestFolder) || isNamed(tests, file)
}

// CheckGlob refuses one that could name no file of the project.
func CheckGlob(glob string) error {
	if !doublestar.ValidatePattern(glob) || path.IsAbs(glob) || strings.HasPrefix(glob, "~/") || strings.HasPrefix(glob, "../") {
		return fault.Usage.Errorf("--protect %q must be a path or a pattern within the project, such as fixtures or 'db/*.sql'", glob)
	}
	return nil
}

// Rules say which files are protected from one check's point of view. Paths start at the repository's root.
type Rules struct {
	// hasDefaults is false once the user has turned them off.
	hasDefaults bool
	globs       []string
	scripts     []string
	// prefix is the folder that the check runs in.
	prefix string
	// ignoresCase tells that the disk does, so that the user's words name a file whatever their case.
	ignoresCase bool
}

// New returns the rules of a check that runs in the folder prefix of root.
func New(commands session.Commands, root, prefix string) Rules {
	r := Rules{hasDefaults: !slices.Contains(commands.Protect, ""), prefix: prefix, ignoresCase: paths.IgnoresCase(filepath.Join(root, ".git"))}
	for _, glob := range commands.Protect {
		if glob == "" {
			continue
		}
		// As in .gitignore, a name alone is for any folder.
		if !strings.Contains(strings.TrimSuffix(glob, "/"), "/") {
			glob = "**/" + glob
		}
		r.globs = append(r.globs, path.Join(glob, "**"))
	}
	if r.hasDefaults {
		r.scripts, _ = scriptsOf(commands.Check, root, prefix)
	}
	return r
}

// Covers tells whether a file is protected.
func (r Rules) Covers(file string) bool {
	return r.coversWhole(file) || r.hasDefaults && isNamed(definitions, file)
}

// coversWhole leaves out the files that define how tests run, since some of those define more.
func (r Rules) coversWhole(file string) bool {
	fromRun := strings.TrimPrefix(file, path.Clean(r.prefix)+"/")
	fold := func(name string) string { return name }
	if r.ignoresCase {
		fold = strings.ToLower
	}
	matches := func(glob string) bool {
		return doublestar.MatchUnvalidated(fold(glob), fold(file)) || doublestar.MatchUnvalidated(fold(glob), fold(fromRun))
	}
	isScript := func(script string) bool { return fold(script) == fold(file) }
	return slices.ContainsFunc(r.globs, matches) || slices.ContainsFunc(r.scripts, isScript) || r.hasDefaults && (isTest(fromRun) || isNamed(overrides, file))
}

// isManifest tells a file that is protected but for its version and its dependencies.
func (r Rules) isManifest(file string) bool {
	return r.hasDefaults && isNamed([]string{"package.json", "Cargo.toml", "pyproject.toml"}, file) && !r.coversWhole(file)
}

// mayHoldTests tells a source file, of which only the tests are protected.
func (r Rules) mayHoldTests(file string) bool {
	return r.hasDefaults && path.Ext(file) == ".rs" && !r.coversWhole(file)
}

// takesOver matches what lets a new file decide which of the old tests run, or how they end: Go's TestMain, and pytest's hooks.
var takesOver = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`func TestMain\(|collect_ignore|def pytest_(collect|ignore_collect|runtest|sessionfinish|pyfunc_call|cmdline)`)
})

// takesOverTests is for a new file.
func (r Rules) takesOverTests(root, file string) bool {
	if !r.hasDefaults || !isNamed([]string{"*_test.go", "conftest.py"}, file) {
		return false
	}
	text, _ := files.Read(filepath.Join(root, file)) // One that cannot be read does not run either.
	return takesOver().Match(text)
}
