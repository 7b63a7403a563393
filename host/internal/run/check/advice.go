package check

// What a copy lacks of the user's checkout, and the flags that would supply it.

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
)

// Advice is a way to make a copy whole.
type Advice struct {
	// Absent are the ignored files and folders that seem to matter.
	Absent []string `json:"absent"`
	Copy   []string `json:"copy"`
	Setup  string   `json:"setup"`
}

// Flags is the advice as it is typed.
func (a Advice) Flags() string {
	var words []string
	for _, pattern := range a.Copy {
		words = append(words, "--copy", pattern)
	}
	if a.Setup != "" {
		words = append(words, "--setup", a.Setup)
	}
	return plain.Quote(words...)
}

// Advice goes by the checkout's ignored files, and by the output of a command that has failed.
func (r Runner) Advice(ctx context.Context, output string) Advice {
	const most = 10
	advice := Advice{Absent: []string{}, Copy: []string{}}
	w := r.Worktree
	if w == nil || w.Snapshot.IsDepot() {
		return advice
	}
	ignored, _ := w.Checkout().List(ctx, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z") // Without it there is no advice.
	for _, entry := range ignored {
		entry = strings.TrimSuffix(entry, "/")
		name := path.Base(entry)
		isNamed := len(name) > 3 && strings.Contains(output, name) && !strings.Contains(name, "cache")
		isNeeded := name == "node_modules" || strings.HasPrefix(name, ".env") || files.Size(filepath.Join(w.Checkout().Dir, entry, "pyvenv.cfg")) > 0
		if (isNamed || isNeeded) && len(advice.Absent) < most && !files.IsThere(filepath.Join(w.Path(), entry)) {
			advice.Absent = append(advice.Absent, entry)
		}
	}
	for _, entry := range advice.Absent {
		if path.Base(entry) != "node_modules" {
			advice.Copy = append(advice.Copy, entry)
		} else if advice.Setup = nodeInstall(r.Dir); advice.Setup == "" && !slices.Contains(advice.Copy, "**/node_modules") {
			advice.Copy = append(advice.Copy, "**/node_modules")
		}
	}
	if len(advice.Absent) == 0 && !files.IsThere(filepath.Join(r.Dir, "node_modules")) {
		advice.Setup = nodeInstall(r.Dir)
	}
	return advice
}

// byFile is a command for the projects that have a file.
type byFile struct{ file, command string }

func firstFor(dir string, commands []byFile) string {
	for _, c := range commands {
		if files.IsThere(filepath.Join(dir, c.file)) {
			return c.command
		}
	}
	return ""
}

// nodeInstall is the command that installs what a folder's lock file says, or "" if it has none.
func nodeInstall(dir string) string {
	return firstFor(dir, []byFile{
		{"pnpm-lock.yaml", "pnpm install --frozen-lockfile"}, {"yarn.lock", "yarn install --frozen-lockfile"}, {"bun.lock", "bun install --frozen-lockfile"}, {"package-lock.json", "npm ci"},
	})
}

// Usual is the command that tests a project of this folder's kind, for a user who has named none.
func Usual(dir string) string {
	return cmp.Or(firstFor(dir, []byFile{
		{"go.mod", "go test ./..."}, {"Cargo.toml", "cargo test"}, {"pnpm-lock.yaml", "pnpm test"}, {"package.json", "npm test"},
		{"uv.lock", "uv run pytest"}, {"pyproject.toml", "python -m pytest"}, {"pom.xml", "mvn test"},
	}), "make test")
}
