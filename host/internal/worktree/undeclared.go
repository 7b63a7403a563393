package worktree

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/worktree/redirect"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/sdk"
)

// The Python packages that a run has installed and that nothing declares, which can be since `pip install` writes nothing in the project.

// declaring has the files in which a Python project may list what it needs.
var declaring = []string{"*.toml", "*requirements*", "*.in", "*.cfg", "*.ini", "*.lock", "*environment*.y*ml", "*Pipfile", "*setup.py", "*noxfile.py", "*.sh"}

// setupsPackages names those that were there after the first setup.
func (w *Worktree) setupsPackages() string { return w.Data("packages.json") }

func (w *Worktree) addedPackages() []redirect.Package {
	return w.Redirection().AddedPackages(os.Getenv("PATH"), w.Snapshot.Prefix, sdk.FindFiles(paths.Real(w.Data("layers")), "*/upper"))
}

// notePackages takes all that are there for a setup's, unless an earlier setup has run, and so a run may have too.
func (w *Worktree) notePackages() error {
	if files.IsThere(w.setupsPackages()) {
		return nil
	}
	var names []string
	for _, added := range w.addedPackages() {
		names = append(names, added.Name)
	}
	return files.SwapJSON(w.setupsPackages(), names)
}

// findUndeclared passes over a package that one of the commands names.
func (w *Worktree) findUndeclared(ctx context.Context, h *hiding, commands string) error {
	var setups []string
	_ = files.ReadJSON(w.setupsPackages(), &setups) // There need be no setup.
	for _, added := range w.addedPackages() {
		if slices.Contains(setups, added.Name) || strings.Contains(redirect.NormalName(commands), added.Name) {
			continue
		}
		isDeclared, err := w.declares(ctx, added)
		if err != nil {
			return err
		}
		if isDeclared {
			continue
		}
		h.HasPackages, h.Undeclared = true, append(h.Undeclared, added.Name)
		for _, path := range added.Paths {
			name, _ := filepath.Rel(w.Own.Dir, path) // Both are absolute.
			h.names = append(h.names, name)
		}
	}
	return nil
}

// declares looks for the package in those files, and for a command that installs it in any file but a document.
func (w *Worktree) declares(ctx context.Context, added redirect.Package) (bool, error) {
	spelled := func(name string) string {
		return `(^|[^[:alnum:]_.-])` + strings.ReplaceAll(regexp.QuoteMeta(name), "-", "[-_.]")
	}
	patterns := []string{spelled(added.Name) + `([^[:alnum:]_-]|$)`}
	for _, other := range added.ExtraOf {
		patterns = append(patterns, spelled(other)+`\[`)
	}
	named := strings.Join(patterns, "|")
	isListed, err := w.Own.Ask(ctx, append([]string{"grep", "--untracked", "-qiIE", "-e", named, "--"}, declaring...)...)
	if isListed || err != nil {
		return isListed, err
	}
	return w.Own.Ask(ctx, "grep", "--untracked", "-qiIE", "-e", "install.*("+named+")", "--", ":!*.md", ":!*.rst", ":!*.txt", ":!*.py")
}
