package client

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

// needs returns the narrowest level that allows an action, both by the names that it gives and by where they lead.
func (p policy) needs(a Action, found targets, cl Client) sdk.Permission {
	readable := func(path string) bool {
		_, inReadDir := Within(p.ReadDirs, path)
		_, inDir := Within(p.Dirs, path)
		return inReadDir && filepath.IsAbs(path) || inDir && (cl.AsksEveryRead || a.Kind == KindSearch)
	}
	protected := cl.protectedPaths()
	for _, target := range found.Protected {
		if name, inDir := Within(p.Dirs, target); inDir {
			protected = append(protected, strings.ToLower(name))
		}
	}
	writable := func(path string) bool {
		name, inDir := Within(p.Dirs, path)
		return inDir && !isProtected(name, protected) && (a.Kind == KindEdit || !holdsProtected(name, protected))
	}
	everyPath := func(test func(string) bool) bool { return every(a.Paths, test) && every(found.Paths, test) }
	switch {
	case a.Kind == KindSearch && len(a.Paths) == 0 && cl.AsksEveryRead:
		return sdk.ReadOnly
	case (a.Kind == KindRead || a.Kind == KindSearch) && everyPath(readable):
		return sdk.ReadOnly
	case a.Kind == KindMove && len(a.Paths) < 2: // The other end could be anywhere.
		return sdk.Full
	case a.isChange() && everyPath(writable):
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

// protectedPaths are those where a change would have git or the agent run a command.
func (cl Client) protectedPaths() []string {
	return append([]string{".git", ".git/hooks", ".git/config"}, cl.Protected...) // Each of these may be a link of its own.
}

// isProtected tells whether a path is one of those, or is in one. Some file systems ignore case.
func isProtected(name string, protected []string) bool {
	name = "/" + strings.ToLower(name) + "/"
	return slices.ContainsFunc(protected, func(path string) bool { return path == "." || strings.Contains(name, "/"+path+"/") })
}

// holdsProtected tells whether a folder that is moved or deleted could take a protected path along, or make one.
func holdsProtected(name string, protected []string) bool {
	name = "/" + strings.ToLower(name)
	return name == "/." || slices.ContainsFunc(protected, func(path string) bool {
		for folder := filepath.Dir(path); folder != "."; folder = filepath.Dir(folder) {
			if strings.HasSuffix(name, "/"+folder) {
				return true
			}
		}
		return false
	})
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
