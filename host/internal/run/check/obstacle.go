package check

// Why a check would test something other than the run's work, or a setup would change the user's own checkout.

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/run/protect"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/shell"
	"github.com/apx-runtimes/apx/sdk"
)

// Obstacle says why a check would test an earlier build, or the user's checkout in place of the worktree, or is nil.
// A sandbox has the copy at the checkout's path.
func (r Runner) Obstacle(ctx context.Context, commands session.Commands) error {
	if err := r.refuseEarlierBuild(commands); err != nil || r.Worktree == nil {
		return err
	}
	if name := r.Worktree.Redirection().PackageOfCheckout(r.packageFolders(ctx)); name != "" {
		return fault.Usage.Errorf("node_modules leads the package %s to your own checkout, so the check would not test the copy; start anew with --setup %s",
			name, plain.Quote(cmp.Or(nodeInstall(r.Worktree.Path()), "npm install")))
	}
	environment := r.environmentOfCheckout(commands.Check)
	if environment == "" || r.Sandbox != nil {
		return nil
	}
	overrules := regexp.MustCompile(`PYTHONPATH|python[\d.]*\s+(-\w+\s+)*-\w*[IE]`)
	if slices.ContainsFunc(protect.CommandsOf(commands.Check, r.Worktree.Path(), r.Worktree.Snapshot.Prefix), overrules.MatchString) {
		return fault.Usage.Errorf("the check uses %s, which imports your own checkout, and sets or ignores PYTHONPATH, so it would not test the copy; %s",
			home.Abbreviate(environment), useOwnEnvironment)
	}
	return nil
}

const useOwnEnvironment = "activate that environment and name its programs with no path, or bring it in with --copy"

// refuseInstallInCheckout keeps a setup from pointing the user's own Python environment at a copy.
func (r Runner) refuseInstallInCheckout(script string) error {
	for _, call := range shell.Calls(script) {
		isEditable := slices.Contains(call.Words, "install") && (slices.Contains(call.Words, "-e") || slices.Contains(call.Words, "--editable"))
		if environment := r.Worktree.Redirection().EnvironmentOfCheckout(home.Expand(call.Words[0])); isEditable && environment != "" {
			return fault.Usage.Errorf("it would make %s import the copy in place of your own checkout; %s", home.Abbreviate(environment), useOwnEnvironment)
		}
	}
	return nil
}

// packageFolders are the run's own, and each that has a package.json.
func (r Runner) packageFolders(ctx context.Context) []string {
	folders := []string{r.Dir}
	if !files.IsThere(filepath.Join(r.Dir, "package.json")) && !files.IsThere(filepath.Join(r.Dir, "pnpm-workspace.yaml")) {
		return folders
	}
	manifests, _ := r.Worktree.Own.List(ctx, "ls-files", "-z", "--", "*/package.json") // Without them, the run's own folder is still looked at.
	for _, manifest := range manifests {
		folders = append(folders, filepath.Join(r.Worktree.Path(), path.Dir(manifest)))
	}
	return folders
}

// environmentOfCheckout returns a Python environment that has the checkout installed, and that a command reaches by its path or by a link.
func (r Runner) environmentOfCheckout(script string) string {
	for _, program := range append(sdk.FindFiles(r.Dir, "*env*/bin/python"), programsByPath(script)...) {
		if environment := r.Worktree.Redirection().EnvironmentOfCheckout(program); environment != "" {
			return environment
		}
	}
	return ""
}

// programsByPath returns the words of a script that lead into a folder named bin.
func programsByPath(script string) (programs []string) {
	for _, call := range shell.Calls(script) {
		for _, word := range call.Words {
			if strings.Contains(word, "/bin/") {
				programs = append(programs, home.Expand(call.Path(word)))
			}
		}
	}
	return programs
}
