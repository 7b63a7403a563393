package worktree

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/worktree/redirect"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/sdk"
)

// What a run has done to installed packages that its change does not declare, which can be since `pip install` writes nothing in the project.

var (
	// declaring has the files in which a Python project may list what it needs.
	declaring = []string{"*.toml", "*requirements*", "*.in", "*.cfg", "*.ini", "*.lock", "*environment*.y*ml", "*Pipfile", "*setup.py", "*noxfile.py", "*.sh"}
	// manifests has those of the other languages.
	manifests = []string{"*package.json", "*-lock.*", "*go.mod", "*Gemfile", "*Podfile", "*composer.json"}
)

// setupsPackages names the releases that were there after the first setup.
func (w *Worktree) setupsPackages() string { return w.Data("packages.json") }

func (w *Worktree) packages(isGiven func(name string) bool) redirect.Installed {
	var setups []string
	_ = files.ReadJSON(w.setupsPackages(), &setups) // There need be no setup.
	return w.Redirection().Packages(redirect.Places{
		SearchPath: os.Getenv("PATH"), Prefix: w.Snapshot.Prefix, Layers: sdk.FindFiles(paths.Real(w.Data("layers")), "*/upper"),
		IsGiven: func(environment string) bool { return isGiven(w.nameOf(environment)) },
	}, setups)
}

// nameOf is relative to the folder, also for a path outside it.
func (w *Worktree) nameOf(path string) string {
	name, _ := filepath.Rel(w.Own.Dir, path) // Both are absolute.
	return name
}

// notePackages takes all that are there for a setup's, unless an earlier setup has run, and so a run may have too.
func (w *Worktree) notePackages() error {
	if files.IsThere(w.setupsPackages()) {
		return nil
	}
	var releases []string
	installed := w.packages(func(string) bool { return true })
	for _, p := range slices.Concat(installed.New, installed.Replacing) {
		releases = append(releases, p.Release())
	}
	return files.SwapJSON(w.setupsPackages(), releases)
}

// findUndeclared passes over a package that one of the commands names.
func (w *Worktree) findUndeclared(ctx context.Context, h *hiding, commands string) error {
	installed := w.packages(func(name string) bool { return h.given[name] })
	hide := func(packages []redirect.Package, why string) {
		var names, hidden []string
		for _, p := range packages {
			names = append(names, p.Name)
			for _, path := range installed.PathsOf(p) {
				hidden = append(hidden, w.nameOf(path))
			}
		}
		h.hidePackages(plain.Line(strings.Join(names, ", "), 200)+why, hidden...)
	}
	hide(installed.Stale, " as it was built earlier, since only an editable install follows the sources")
	if len(installed.Replacing) > 0 {
		lines, err := h.declared()
		if err != nil {
			return err
		}
		asked := redirect.Wanted{}
		asked.AddFrom(lines)
		hide(installed.Unasked(asked), " in the version that the run has installed, since the change asks for no other")
	}
	undeclared, err := w.undeclaredAmong(ctx, installed, commands)
	hide(undeclared, ", which the run has installed and no file of the project declares")
	return err
}

// declaredByChange returns the lines that the saved change adds to the files that list packages.
func (w *Worktree) declaredByChange(ctx context.Context) (string, error) {
	args := []string{"diff-tree", "-r", "--unified=0", "--output-indicator-new=>", cmp.Or(w.Earlier, w.Saved.From), w.Saved.To, "--"}
	patch, err := w.store(true).Output(ctx, slices.Concat(args, declaring, manifests)...)
	var added strings.Builder
	for line := range strings.Lines(patch) {
		if line, isAdded := strings.CutPrefix(line, ">"); isAdded {
			added.WriteString(line)
		}
	}
	return added.String(), err
}

func (w *Worktree) undeclaredAmong(ctx context.Context, installed redirect.Installed, commands string) ([]redirect.Package, error) {
	if len(installed.New) == 0 {
		return nil, nil
	}
	wanted := redirect.Wanted{}
	wanted.AddFrom(commands)
	// The files that list packages come first, and then any file but a document, for a command that installs some.
	for _, search := range [][]string{append([]string{"-e", ".", "--"}, declaring...), {"-e", "install ", "--", ":!*.md", ":!*.rst", ":!*.txt", ":!*.py"}} {
		if len(installed.Undeclared(wanted)) == 0 {
			return nil, nil
		}
		lines, err := w.Own.Output(ctx, append([]string{"grep", "--untracked", "--no-color", "--no-line-number", "--no-column", "-hIE"}, search...)...)
		if err != nil && !git.ExitedWith(err, 1) {
			return nil, err
		}
		wanted.AddFrom(lines)
	}
	return installed.Undeclared(wanted), nil
}
