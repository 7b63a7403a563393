package client

// A path is judged by its text alone. A look at the disk could come out differently when the conversation is played again.

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// policy is what a run may do without a person's leave.
type policy struct {
	Level sdk.Permission
	// Dirs are the working folder as apx names it, and as the agent may.
	Dirs     []string
	ReadDirs []string
	Allow    []sdk.AllowedCommand
}

func newPolicy(c sdk.Context, r sdk.Request) policy {
	return policy{Level: r.Permission, Dirs: []string{c.Dir, settings.RealPath(c.Dir)}, ReadDirs: r.ReadDirs, Allow: r.Options.Allow}
}

// needs returns the narrowest level that allows an action.
func (p policy) needs(a Action, cl Client) sdk.Permission {
	readable := func(path string) bool {
		_, inReadDir := Within(p.ReadDirs, path)
		_, inDir := Within(p.Dirs, path)
		return inReadDir && filepath.IsAbs(path) || inDir && cl.AsksEveryRead
	}
	writable := func(path string) bool {
		name, inDir := Within(p.Dirs, path)
		return inDir && !isProtected(name, cl.Protected)
	}
	switch {
	case a.Kind == KindSearch && len(a.Paths) == 0 && cl.AsksEveryRead:
		return sdk.ReadOnly
	case a.Kind == KindRead && every(a.Paths, readable):
		return sdk.ReadOnly
	case a.Kind == KindEdit && every(a.Paths, writable):
		return sdk.Edit
	case a.Kind == KindExecute && every(a.Commands, p.allowsCommand):
		return sdk.Edit
	}
	return sdk.Full
}

func (p policy) allows(needed sdk.Permission) bool {
	return slices.Index(EveryLevel, needed) <= slices.Index(EveryLevel, p.Level)
}

// every is false for no items: an action that names nothing could be anything.
func every(items []string, test func(string) bool) bool {
	return len(items) > 0 && !slices.ContainsFunc(items, func(item string) bool { return !test(item) })
}

// Within returns a path's name in the first folder that has it. It refuses what an agent might read otherwise than apx does:
// "..", which after a link leads anywhere, a "~" or "$" to expand, spaces to trim, and Windows' separator.
func Within(dirs []string, path string) (name string, found bool) {
	if path == "" || path != strings.TrimSpace(path) || strings.ContainsAny(path[:1], "~$") || strings.Contains(path, `\`) ||
		slices.Contains(strings.Split(path, "/"), "..") {
		return "", false
	}
	path = filepath.Clean(path)
	if !filepath.IsAbs(path) {
		return path, true
	}
	for _, dir := range dirs {
		if rest, inside := settings.Relative(dir, path); inside && dir != "/" { // the root would open every file
			return rest, true
		}
	}
	return "", false
}

// isProtected tells whether a change there would have git or the agent run a command. Some file systems ignore case.
func isProtected(name string, protected []string) bool {
	name = "/" + strings.ToLower(name) + "/"
	has := func(part string) bool { return strings.Contains(name, "/"+part+"/") }
	return has(".git") || slices.ContainsFunc(protected, has)
}

// plainArguments are words and quotes in which a shell neither substitutes nor starts anything.
var plainArguments = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?: +(?:[\w@%+=:,./*-]|'[^'\\\n]*'|"[^"$\\!\n` + "`" + `]*")+)*$`)
})

func (p policy) allowsCommand(command string) bool {
	return slices.ContainsFunc(p.Allow, func(allowed sdk.AllowedCommand) bool {
		rest, found := strings.CutPrefix(strings.Trim(command, " "), strings.Join(allowed.Words, " "))
		return found && (rest == "" || allowed.More && plainArguments().MatchString(rest))
	})
}
