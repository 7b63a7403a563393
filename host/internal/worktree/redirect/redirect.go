// Package redirect makes the programs that work in a run's copy use that copy, where the user's environment leads to their checkout.
package redirect

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/internal/paths"
)

// Copy is a run's copy of a checkout. All its paths are real ones.
type Copy struct {
	Dir, Checkout string
	// Data is a folder for this package's own files, and Home is apx's, which may be inside the checkout.
	Data, Home string
}

// searchPaths are the variables that list folders to look in. PYTHONPATH is left to sitecustomize.py.
var searchPaths = []string{"PATH", "NODE_PATH", "RUBYLIB", "PERL5LIB", "CLASSPATH"}

// Apply changes an environment, and writes the files that this refers to.
func (c Copy) Apply(env map[string]string) error {
	var own []string
	for _, name := range searchPaths {
		var moved []string
		for _, folder := range filepath.SplitList(env[name]) {
			if inCopy, isMoved := c.move(folder); isMoved {
				moved = append(moved, inCopy)
			}
		}
		if name == "PATH" {
			own = moved
		} else {
			prepend(env, name, moved...)
		}
	}
	c.redirectCargo(env)
	if err := c.redirectPython(env); err != nil {
		return err
	}
	prepend(env, "PATH", own...) // An environment that was copied, or that a setup makes, comes before the stand-in for the user's.
	return nil
}

// move returns the place in the copy of a path in the checkout.
func (c Copy) move(path string) (inCopy string, isMoved bool) {
	if !filepath.IsAbs(path) {
		return "", false
	}
	relative, inside := paths.Relative(c.Checkout, path)
	if !inside {
		relative, inside = paths.Relative(c.Checkout, paths.Real(path))
	}
	return filepath.Join(c.Dir, relative), inside && !c.isOwn(path)
}

// isOwn tells that a path is in apx's home, and that this does not hold the checkout too.
func (c Copy) isOwn(path string) bool {
	return paths.Inside(c.Home, paths.Real(path)) && !paths.Inside(c.Home, c.Checkout) || paths.Inside(c.Dir, path)
}

func prepend(env map[string]string, name string, folders ...string) {
	if len(folders) > 0 {
		env[name] = strings.TrimSuffix(strings.Join(folders, string(os.PathListSeparator))+string(os.PathListSeparator)+env[name], string(os.PathListSeparator))
	}
}
