// Package home knows the layout of ~/.apx and reads the user's settings in it.
package home

import (
	"os"
	osuser "os/user"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/internal/paths"
)

// Home is the absolute path of the folder that holds all of a user's apx data.
type Home string

// Locate returns $APX_HOME, or else ~/.apx.
func Locate() (Home, error) {
	if moved := os.Getenv("APX_HOME"); moved != "" {
		dir, err := filepath.Abs(Expand(moved))
		return Home(dir), err
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return "", fault.Usage.Errorf("neither HOME nor APX_HOME is set; set APX_HOME to a folder for apx's data")
	}
	dir, err := filepath.Abs(filepath.Join(user, ".apx"))
	return Home(dir), err
}

// Path joins names to the home.
func (h Home) Path(names ...string) string {
	return filepath.Join(string(h), filepath.Join(names...))
}

// AgentDir holds an agent's runtime memory and its sessions in one project.
func (h Home) AgentDir(projectID, slug string) string {
	return h.Path("projects", projectID, "agents", slug)
}

// Scratch holds the temporary folders that may be large, or are renamed into the home.
func (h Home) Scratch() string { return h.Path("tmp") }

// TrialMark is a file that only the throwaway home of `apx doctor` has. No range of CLI versions binds there,
// because the trial is how one learns whether to widen it.
func (h Home) TrialMark() string { return h.Path("doctor-trial") }

// Expand replaces a leading ~ by the user's home folder.
func Expand(path string) string {
	if user, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return user + path[1:]
	}
	return path
}

// Abbreviate undoes Expand, for display.
func Abbreviate(path string) string {
	user, _ := os.UserHomeDir() // Without one, no path is inside it.
	if relative, inside := paths.Relative(user, path); inside && user != "/" {
		return filepath.Join("~", relative)
	}
	return path
}

// User is the name of whoever runs apx, or "" if that cannot be told.
func User() string {
	name := os.Getenv("USER")
	if name == "" {
		if current, err := osuser.Current(); err == nil {
			name = current.Username
		}
	}
	return plain.Line(name, 100)
}

// Host is the same for this machine.
func Host() string {
	name, _ := os.Hostname()
	return plain.Line(name, 100)
}
