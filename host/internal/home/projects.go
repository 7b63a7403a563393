package home

import (
	"os"
	"path/filepath"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/internal/paths"
)

// ProjectSettings are the user's defaults for the tasks of one project.
// They are kept here and go by the project's folder, because a cloned repository could claim any name or id.
type ProjectSettings struct {
	Check   string   `toml:"check"`
	Retries int      `toml:"retries"`
	Protect []string `toml:"protect"`
	Setup   string   `toml:"setup"`
	Copy    []string `toml:"copy"`
	Base    string   `toml:"base"`
}

// Project returns the settings of the project in this folder.
func (s Settings) Project(root string) ProjectSettings {
	if root == "" || len(s.Projects) == 0 {
		return ProjectSettings{}
	}
	return s.Projects[paths.Spelled(root)]
}

// ProjectAround is for a folder outside any project. It returns the nearest one with settings, within the same repository, or "".
func (s Settings) ProjectAround(dir string) string {
	if dir == "" || len(s.Projects) == 0 {
		return ""
	}
	for dir = paths.Spelled(dir); ; dir = filepath.Dir(dir) {
		if _, has := s.Projects[dir]; has {
			return dir
		}
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil || dir == filepath.Dir(dir) {
			return ""
		}
	}
}

func projectsByRealPath(file string, typed map[string]ProjectSettings) (map[string]ProjectSettings, error) {
	projects := map[string]ProjectSettings{}
	for name, settings := range typed {
		folder := Expand(name)
		if !filepath.IsAbs(folder) {
			return nil, fault.Usage.Errorf(`%s: [project.%q] must name the project's folder, as in [project."~/code/shop"]`, file, name)
		}
		folder = paths.Spelled(folder)
		if _, twice := projects[folder]; twice {
			return nil, fault.Usage.Errorf("%s: two [project] tables are for %s; keep one", file, folder)
		}
		projects[folder] = settings
	}
	return projects, nil
}
