package redirect

// Python packages that were built from a folder, as by `pip install .`, and so do not follow its sources.

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/sdk"
)

// Build is an install that is not editable.
type Build struct {
	Package
	// Source is the real path of the folder that it was built from.
	Source string
}

// BuildsIn lists those of an environment.
func BuildsIn(prefix string) (builds []Build) {
	for _, p := range packagesIn(prefix) {
		if o := p.origin(); o.Folder != nil && !o.isEditable() {
			builds = append(builds, Build{Package: p, Source: o.folder()})
		}
	}
	return builds
}

// origin is what an installer notes of a package that has not come from an index.
type origin struct {
	URL    string `json:"url"`
	Folder *struct {
		IsEditable bool `json:"editable"`
	} `json:"dir_info"`
}

func (p Package) origin() (o origin) {
	_ = files.ReadJSON(filepath.Join(p.description, "direct_url.json"), &o) // Most packages have none.
	return o
}

func (o origin) isEditable() bool { return o.Folder != nil && o.Folder.IsEditable }

// folder is "" for a package that has come from anything else.
func (o origin) folder() string {
	source, err := url.Parse(o.URL)
	if err != nil || o.Folder == nil {
		return ""
	}
	return paths.Real(source.Path)
}

// HasProgram tells whether the build has put one of this name in the environment's bin.
func (b Build) HasProgram(name string) bool {
	text, _ := files.Read(filepath.Join(b.description, "RECORD")) // Without it, none is known.
	return strings.Contains(string(text), "../bin/"+name+",")
}

// IsFlat tells that its modules are at the top of its source folder, where a Python that looks there first finds them.
func (b Build) IsFlat() bool {
	return !slices.ContainsFunc(b.paths(), func(module string) bool {
		return module != b.description && !files.IsThere(b.Source+strings.TrimPrefix(module, filepath.Dir(b.description)))
	})
}

// HasOwn tells that the copy has an install of its own in place of one of the user's builds.
// Another build counts only where a setup can make it anew, since it is hidden once its sources are edited.
func (c Copy) HasOwn(b Build, layers []string, hasSetup bool) bool {
	return slices.ContainsFunc(packagesIn(slices.Concat(sdk.FindFiles(c.Data, "venv-*"), layers)...), func(p Package) bool {
		return p.Name == b.Name && (hasSetup || p.origin().isEditable())
	})
}
