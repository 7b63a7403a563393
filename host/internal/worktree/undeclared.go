package worktree

import (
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

// The Python packages that a run has installed and that nothing declares, which can be since `pip install` writes nothing in the project.

// declaring has the files in which a Python project may list what it needs.
var declaring = []string{"*.toml", "*requirements*", "*.in", "*.cfg", "*.ini", "*.lock", "*environment*.y*ml", "*Pipfile", "*setup.py", "*noxfile.py", "*.sh"}

// setupsPackages names the releases that were there after the first setup.
func (w *Worktree) setupsPackages() string { return w.Data("packages.json") }

func (w *Worktree) packages(isGiven func(name string) bool) redirect.Installed {
	var setups []string
	_ = files.ReadJSON(w.setupsPackages(), &setups) // There need be no setup.
	var changed []string
	for _, file := range w.Saved.Files {
		changed = append(changed, filepath.Join(w.Own.Dir, string(file.Path)))
	}
	return w.Redirection().Packages(redirect.Places{
		SearchPath: os.Getenv("PATH"), Prefix: w.Snapshot.Prefix, Changed: changed, Layers: sdk.FindFiles(paths.Real(w.Data("layers")), "*/upper"),
		IsGiven: func(environment string) bool { return isGiven(strings.TrimPrefix(environment, w.Own.Dir+"/")) },
	}, setups)
}

// namesIn makes paths relative to the folder, also those outside it.
func (w *Worktree) namesIn(list []string) (names []string) {
	for _, path := range list {
		name, _ := filepath.Rel(w.Own.Dir, path) // Both are absolute.
		names = append(names, name)
	}
	return names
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
			names, hidden = append(names, p.Name), append(hidden, w.namesIn(installed.PathsOf(p))...)
		}
		h.hidePackages(plain.Line(strings.Join(names, ", "), 200)+why, hidden...)
	}
	hide(installed.Stale, " as it was built before its sources were edited; an editable install follows them")
	wanted := redirect.Wanted{}
	wanted.AddFrom(commands)
	if len(installed.Replacing) == 0 && len(installed.Undeclared(wanted)) == 0 {
		return nil
	}
	lines, err := w.grep(ctx, append([]string{"-e", ".", "--"}, declaring...)...)
	if err != nil {
		return err
	}
	hide(installed.AgainstPins(commands+"\n"+lines), " in the version that the run has installed, since the project pins another")
	// Any file but a document may have a command that installs some.
	if wanted.AddFrom(lines); len(installed.Undeclared(wanted)) > 0 {
		lines, err = w.grep(ctx, "-e", "install ", "--", ":!*.md", ":!*.rst", ":!*.txt", ":!*.py")
		wanted.AddFrom(lines)
		hide(installed.Undeclared(wanted), ", which the run has installed and no file of the project declares")
	}
	return err
}

// grep returns the matching lines of the folder's files.
func (w *Worktree) grep(ctx context.Context, search ...string) (string, error) {
	lines, err := w.Own.Output(ctx, append([]string{"grep", "--untracked", "--no-color", "--no-line-number", "--no-column", "-hIE"}, search...)...)
	if git.ExitedWith(err, 1) {
		return "", nil
	}
	return lines, err
}
