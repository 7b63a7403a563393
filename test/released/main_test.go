//go:build released

// Package released holds today's apx to what earlier releases wrote, started and promised.
// It builds each release from the git history, and tests through the binaries only. Start it with `make test-released`.
package released

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// releasedCommits has the commit of every release, oldest first. Each test runs once for each.
var releasedCommits = []string{
	"24f27e378c27d4b2398330f9cabc6b358883b38e",
	"32b8d45ed2266021bc2a307d886b2adee507b471",
}

// build is one version of apx and its plugins.
type build struct {
	name string
	// source is the root of its Go module.
	source string
	// bin holds apx, the bundled plugins, and the echo and script plugins.
	bin string
}

var (
	today    build
	releases []build
)

func TestMain(m *testing.M) {
	status, err := buildAndTest(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func buildAndTest(m *testing.M) (int, error) {
	repository, err := filepath.Abs("../..")
	if err != nil {
		return 0, fmt.Errorf("finding the repository: %w", err)
	}
	scratch, err := os.MkdirTemp("", "apx-released")
	if err != nil {
		return 0, fmt.Errorf("making a folder to build in: %w", err)
	}
	defer os.RemoveAll(scratch)

	for _, commit := range releasedCommits {
		release, err := buildRelease(repository, commit, filepath.Join(scratch, commit))
		if err != nil {
			return 0, err
		}
		releases = append(releases, release)
	}
	today = build{name: "today", source: repository, bin: filepath.Join(scratch, "today")}
	if err := today.compile(); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

func buildRelease(repository, commit, dir string) (build, error) {
	if err := runIn(repository, "git", "cat-file", "-e", commit+"^{commit}"); err != nil {
		return build{}, fmt.Errorf("the released commit %.7s is not in this checkout's history; if the clone is shallow, run `git fetch --unshallow`: %w", commit, err)
	}
	release := build{name: commit[:7], source: filepath.Join(dir, "source"), bin: filepath.Join(dir, "bin")}
	if err := os.MkdirAll(release.source, 0o700); err != nil {
		return build{}, fmt.Errorf("making a folder for %s: %w", release.name, err)
	}
	archive := filepath.Join(dir, "source.tar")
	if err := runIn(repository, "git", "archive", "--output", archive, commit); err != nil {
		return build{}, err
	}
	if err := runIn(release.source, "tar", "-xf", archive); err != nil {
		return build{}, err
	}
	return release, release.compile()
}

func (b build) compile() error {
	err := runIn(b.source, "go", "build", "-buildvcs=false", "-ldflags=-s", "-o", b.bin+"/",
		"./cmd/...", "./plugins/...", "./sdk/example/...", "./internal/...apx-runtime-script") // Releases have it in another folder.
	if err != nil {
		return fmt.Errorf("building %s: %w", b.name, err)
	}
	return nil
}

// runIn runs a tool in the developer's own environment, where Go has its caches.
func runIn(dir, tool string, args ...string) error {
	cmd := exec.Command(tool, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

// forEachRelease runs test for each release, as a user who has that release installed.
func forEachRelease(t *testing.T, test func(u *user)) {
	forEachReleaseSince(t, releases[0].name, test)
}

// forEachReleaseSince is forEachRelease for a feature that the releases before a commit lack.
func forEachReleaseSince(t *testing.T, commit string, test func(u *user)) {
	t.Parallel()
	first := slices.IndexFunc(releases, func(release build) bool { return release.name == commit })
	for _, release := range releases[first:] {
		t.Run(release.name, func(t *testing.T) {
			t.Parallel()
			test(newUser(t, release))
		})
	}
}
