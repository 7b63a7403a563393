// Package install finds the apx program itself. An upgrade may move it while a daemon or a supervisor is running:
// Homebrew, Nix and mise fill a new folder, move a link, and delete the old folder.
package install

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/internal/probe"
)

// Program is an installed apx.
type Program struct {
	// Path is its real path. The bundled plugins are beside it.
	Path string
	// Link leads to the same file, by the name that is most likely to outlast an upgrade.
	Link string
}

// actingFor is set in apx-pool and apx-forge, to the apx that has started it.
var actingFor string

// ActFor has Current answer as it would in that apx. It must be called before anything else is.
func ActFor(apx string) { actingFor = apx }

// Current returns the running apx or, once that has been deleted, the one that has taken its place.
func Current() (Program, error) {
	running, err := os.Executable()
	if err != nil {
		return Program{}, fmt.Errorf("apx cannot find its own program: %w", err)
	}
	links := knownLinks()
	path, err := filepath.EvalSymlinks(cmp.Or(actingFor, running))
	if err != nil && len(links) == 0 {
		return Program{}, fmt.Errorf("this apx has been deleted since it started, and no other is on its PATH; start it again, "+
			"which for the daemon is `apx daemon restart`: %w", err)
	}
	if err != nil {
		return links[0], nil
	}
	for _, link := range links {
		if link.Path == path {
			return link, nil
		}
	}
	return Program{Path: path, Link: path}, nil
}

// Companion finds one of apx's other programs beside it, or else on PATH. feature is what needs that, in the plural.
func (p Program) Companion(name, feature string) (string, error) {
	beside := filepath.Dir(p.Path)
	path, err := probe.Find(name, beside+string(filepath.ListSeparator)+os.Getenv("PATH"))
	if err != nil {
		return "", fault.Missing.Errorf("%s need the program %s, which is neither in %s nor on PATH; install it as you did apx", feature, name, beside)
	}
	return path, nil
}

// Start starts the current apx, to outlive this process. The command needs no program and no folder.
func Start(command executor.Command) (*executor.Child, error) {
	self, err := Current()
	if err != nil {
		return nil, err
	}
	command.Path, command.Name, command.Dir = self.Path, self.Link, "/"
	return executor.Start(command)
}

// knownLinks follows the name that this process was started by, and then apx on PATH.
func knownLinks() []Program {
	startedAs := cmp.Or(actingFor, os.Args[0])
	if strings.Contains(startedAs, "/") {
		startedAs, _ = filepath.Abs(startedAs) // apx never changes its folder
	}
	var links []Program
	for _, name := range []string{startedAs, "apx"} {
		link, err := probe.Find(name, os.Getenv("PATH"))
		if err != nil {
			continue
		}
		path, err := filepath.EvalSymlinks(link)
		if err != nil {
			continue
		}
		links = append(links, Program{Path: path, Link: link})
	}
	return links
}
