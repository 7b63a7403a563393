package worktree

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/worktree/redirect"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/sdk"
)

// The Python packages that a run has installed and that nothing declares, which can be since `pip install` writes nothing in the project.

// declaring has the files in which a Python project may list what it needs.
var declaring = []string{"*.toml", "*requirements*", "*.in", "*.cfg", "*.ini", "*.lock", "*environment*.y*ml", "*Pipfile", "*setup.py", "*noxfile.py", "*.sh"}

// setupsPackages names those that were there after the first setup.
func (w *Worktree) setupsPackages() string { return w.Data("packages.json") }

func (w *Worktree) packages() redirect.Installed {
	return w.Redirection().Packages(os.Getenv("PATH"), w.Snapshot.Prefix, sdk.FindFiles(paths.Real(w.Data("layers")), "*/upper"))
}

// notePackages takes all that are there for a setup's, unless an earlier setup has run, and so a run may have too.
func (w *Worktree) notePackages() error {
	if files.IsThere(w.setupsPackages()) {
		return nil
	}
	var names []string
	for _, added := range w.packages().Added {
		names = append(names, added.Name)
	}
	return files.SwapJSON(w.setupsPackages(), names)
}

// findUndeclared passes over a package that one of the commands names.
func (w *Worktree) findUndeclared(ctx context.Context, h *hiding, commands string) error {
	installed := w.packages()
	if len(installed.Added) == 0 {
		return nil
	}
	var setups []string
	_ = files.ReadJSON(w.setupsPackages(), &setups) // There need be no setup.
	wanted := redirect.Wanted{}
	wanted.AddFrom(commands + "\n" + strings.Join(setups, "\n"))
	// The files that list packages come first, and then any file but a document, for a command that installs some.
	for _, search := range [][]string{append([]string{"-e", ".", "--"}, declaring...), {"-e", "install ", "--", ":!*.md", ":!*.rst", ":!*.txt", ":!*.py"}} {
		if len(installed.Without(wanted)) == 0 {
			return nil
		}
		lines, err := w.Own.Output(ctx, append([]string{"grep", "--untracked", "--no-color", "--no-line-number", "-hI"}, search...)...)
		if err != nil && !git.ExitedWith(err, 1) {
			return err
		}
		wanted.AddFrom(lines)
	}
	for _, added := range installed.Without(wanted) {
		h.HasPackages, h.Undeclared = true, append(h.Undeclared, added.Name)
		for _, path := range added.Paths() {
			name, _ := filepath.Rel(w.Own.Dir, path) // Both are absolute.
			h.names = append(h.names, name)
		}
	}
	return nil
}
