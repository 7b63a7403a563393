package apc

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/frontmatter"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/internal/paths"
)

// folder is a place that prompt text comes from: a project, or the apx home.
// It lists each directory once, so keep one for a whole task, and no longer. It serves one goroutine.
type folder struct {
	root string
	// confined refuses links that lead out of root, by which a cloned repository could put any file into a prompt.
	confined bool
	// listings is by real path, because many links may lead to one directory.
	listings map[string]listing
}

// listing is the names in a directory.
type listing struct {
	sorted []string
	// spelling gives the first name that has each folded form.
	spelling map[string]string
}

func (p Project) files() folder {
	return folder{root: p.Root, confined: true, listings: map[string]listing{}}
}

func userFiles(h home.Home) folder {
	return folder{root: string(h), listings: map[string]listing{}}
}

// find returns name as it is spelt on disk, so that a project made on a case-blind file system works on any.
func (f folder) find(name string) (string, bool) {
	if f.root == "" {
		return "", false
	}
	if _, err := os.Lstat(filepath.Join(f.root, name)); err == nil {
		return name, true
	}
	if filepath.Dir(name) == "." {
		return "", false
	}
	parent, found := f.find(filepath.Dir(name))
	if !found {
		return "", false
	}
	base, found := f.listing(parent).spelling[foldCase(filepath.Base(name))]
	if !found {
		return "", false
	}
	return filepath.Join(parent, base), true
}

// foldCase goes through upper case, because some letters have two lower-case forms.
func foldCase(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// list returns the sorted names in a folder, if there is one.
func (f folder) list(dir string) []string { return f.listing(dir).sorted }

func (f folder) listing(dir string) listing {
	if f.root == "" {
		return listing{}
	}
	path, err := filepath.EvalSymlinks(filepath.Join(f.root, dir))
	if err != nil {
		return listing{}
	}
	if known, ok := f.listings[path]; ok {
		return known
	}
	names := listing{spelling: map[string]string{}}
	names.sorted, _ = files.Names(path) // what is not a directory holds no names
	for _, name := range slices.Backward(names.sorted) {
		names.spelling[foldCase(name)] = name
	}
	f.listings[path] = names
	return names
}

func (f folder) read(name string) (string, error) {
	path := filepath.Join(f.root, name)
	target, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fault.Usage.Errorf("%s is a link to a file that does not exist; mend or remove it", path)
	} else if err != nil {
		return "", fault.Usage.Errorf("%s cannot be read: %w", path, err)
	}
	if f.confined && !f.isPromptText(target) {
		return "", fault.Usage.Errorf("%s leads outside the project's Markdown files, to %s; copy the text in, or keep a skill of your own in ~/.apx/skills", path, target)
	}
	if info, err := os.Stat(target); err == nil && !info.Mode().IsRegular() {
		return "", fault.Usage.Errorf("%s is not a regular file; replace or remove it", path)
	}
	return files.ReadTextFile(target)
}

// checkNew refuses a name whose file, once written, read would refuse. Its directory must exist.
func (f folder) checkNew(name string) error {
	dir := filepath.Join(f.root, filepath.Dir(name))
	target, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return fault.Usage.Errorf("%s cannot be used: %w", dir, err)
	}
	if f.confined && !f.isPromptText(filepath.Join(target, filepath.Base(name))) {
		return fault.Usage.Errorf("%s leads outside the project's own files, to %s, so apx would not read %s there; replace the link by a folder", dir, target, filepath.Base(name))
	}
	return nil
}

// isPromptText keeps out what is in the project's folder without having been cloned, such as .env and .git/config.
func (f folder) isPromptText(path string) bool {
	name, inside := paths.Relative(f.root, path)
	return inside && (name == manifestPath || isMarkdown(name))
}

func isMarkdown(name string) bool {
	return strings.EqualFold(filepath.Ext(name), ".md") || strings.EqualFold(filepath.Ext(name), ".mdc")
}

func (f folder) document(name string) (frontmatter.Document, error) {
	text, err := f.read(name)
	if err != nil {
		return frontmatter.Document{}, err
	}
	doc, err := frontmatter.Parse(text)
	if err != nil {
		return doc, fault.Usage.Errorf("%s: %w", filepath.Join(f.root, name), err)
	}
	return doc, nil
}
