package redirect

// Python packages that were built from a folder, as by `pip install .`, and so do not follow its sources.

import (
	"bytes"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/internal/paths"
)

// Build is an install that is not editable.
type Build struct {
	Package
	// Source is the real path of the folder that it was built from.
	Source string
}

// BuildsIn lists those of some environments.
func BuildsIn(environments []string) (builds []Build) {
	for _, p := range packagesIn(environments...) {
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

// Environment returns the folder of the one that has the build.
func (b Build) Environment() string { return filepath.Join(b.description, "../../../..") }

// IsFlat tells that its modules are at the top of its source folder, where a Python that runs there finds them.
func (b Build) IsFlat() bool { return slices.Equal(b.ImportFolders(b.Source), []string{"."}) }

// ImportFolders returns the folders, within a version of its source folder, that have its modules.
// It returns nil if one of those is missing or compiled.
func (b Build) ImportFolders(source string) (folders []string) {
	if record, _ := files.Read(filepath.Join(b.description, "RECORD")); bytes.Contains(record, []byte(".so,")) {
		return nil
	}
	usual := []string{"src", ".", "lib", "python"}
	for _, module := range b.paths() {
		if files.IsThere(filepath.Join(module, "__init__.py")) {
			module = filepath.Join(module, "__init__.py")
		}
		if filepath.Ext(module) != ".py" {
			continue
		}
		name := strings.TrimPrefix(module, filepath.Dir(b.description))
		i := slices.IndexFunc(usual, func(folder string) bool { return files.IsThere(filepath.Join(source, folder, name)) })
		if i < 0 {
			return nil
		}
		if !slices.Contains(folders, usual[i]) {
			folders = append(folders, usual[i])
		}
	}
	return folders
}
