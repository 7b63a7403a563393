package clone

// The user's settings and hooks, as the run's repository has them.

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/plain"
)

// settingsFile only includes the user's files, so that no token in them is stored again.
const settingsFile = "apx-settings"

// ownSettings keep the reflog, by which apx tells a run's own work. They keep git from leaving processes behind,
// and Git LFS from writing to or pruning a storage of the user's.
const ownSettings = `[core]
	bare = false
	logAllRefUpdates = true
	fsmonitor = false
	splitIndex = false
[index]
	sparse = false
[gc]
	auto = 0
	reflogExpire = never
	reflogExpireUnreachable = never
[maintenance]
	auto = false
[lfs]
	storage = lfs
`

func (c Clone) linkSettings(settings []git.Setting, common string) error {
	isRead := func(file string) bool {
		return slices.ContainsFunc(settings, func(s git.Setting) bool { return s.File == file })
	}
	var included []string
	hooks, hasHooksPath := filepath.Join(common, "hooks"), false
	for _, setting := range settings {
		// A condition such as gitdir:~/work/ holds for the user's repository, and would not for this one.
		if file := setting.Includes(); strings.HasPrefix(setting.Key, "includeif.") && isRead(file) {
			included = append(included, file)
		}
		if setting.Key == "core.hookspath" {
			hooks, hasHooksPath = git.PathFrom("", setting.Value), true
		}
	}
	included = append(included, filepath.Join(common, "config"))
	if own := filepath.Join(c.User.GitDir, "config.worktree"); isRead(own) {
		included = append(included, own)
	}
	for i, file := range included {
		included[i] = "\tpath = " + git.Quote(file) + "\n"
	}
	text := "[include]\n" + strings.Join(included, "") + ownSettings
	// The apx home may be on another kind of disk than the checkout.
	text += fmt.Sprintf("[core]\n\tignoreCase = %t\n", c.Own.IgnoresCase())
	if hasHooksPath {
		text += "[core]\n\thooksPath = " + git.Quote(c.path("hooks")) + "\n"
	}
	if err := c.write(settingsFile, text, files.PrivateFile); err != nil {
		return err
	}
	return c.forwardHooks(hooks)
}

const hookStart = "#!/bin/sh\n# apx wrote this hook, which calls that of the user's checkout.\n"

const forward = `hook=%s
[ -x "$hook" ] || exit 0
`

// remoteGuard is needed because the run's own settings can add to those that are included, but not replace them.
const remoteGuard = `refs=$(cat)
if own=$(git config --local --no-includes --get-all "remote.$1.url") && [ "$own" != "$(git config --get-all "remote.$1.url")" ]; then
	echo "apx: $1 is a remote of the user's, and keeps their address too. Add a remote of another name, and push to that." >&2
	exit 1
fi
`

const pushGuard = `for commit in $(echo "$refs" | cut -d' ' -f2); do
	if git log --format=%%s "$commit" --not --remotes 2>/dev/null | grep -qxF %s; then
		echo "apx: this would publish files that the user has not committed. Put your own commits on a branch from %.12s, and push that." >&2
		exit 1
	fi
done
`

// forwardHooks gives the repository hooks that call the user's, so that installing one in the run changes none of theirs.
// A relative folder is in the run's own files.
func (c Clone) forwardHooks(folder string) error {
	scripts := map[string]string{}
	entries, _ := os.ReadDir(git.PathFrom(c.User.Dir, folder)) // It need not exist.
	for _, entry := range entries {
		if name := entry.Name(); !strings.Contains(name, ".") && !entry.IsDir() {
			scripts[name] = fmt.Sprintf(forward, plain.Quote(filepath.Join(folder, name))) + `exec "$hook" "$@"`
		}
	}
	guards := remoteGuard
	if c.Private != "" {
		guards += fmt.Sprintf(pushGuard, plain.Quote(c.Private), c.Head)
	}
	scripts["pre-push"] = guards + fmt.Sprintf(forward, plain.Quote(filepath.Join(folder, "pre-push"))) + `echo "$refs" | sed /^$/d | "$hook" "$@"`
	for name, script := range scripts {
		name = filepath.Join("hooks", name)
		if old, err := files.Read(c.path(name)); err == nil && !strings.HasPrefix(string(old), hookStart) {
			continue // The run has installed its own.
		}
		if err := c.write(name, hookStart+script+"\n", 0o700); err != nil {
			return err
		}
	}
	return nil
}
