package apc

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/frontmatter"
)

// folder is a place that prompt text comes from: a project, or the apx home.
type folder struct {
	root string
	// confined refuses links that lead out of root, by which a cloned repository could put any file into a prompt.
	confined bool
}

func (p Project) files() folder { return folder{root: p.Root, confined: true} }

// find returns name as it is spelt on disk, so that a project made on a case-blind file system works on any.
func (f folder) find(name string) (string, bool) {
	if f.root == "" {
		return "", false
	}
	if _, err := os.Lstat(filepath.Join(f.root, name)); err == nil {
		return name, true
	}
	if parent := filepath.Dir(name); parent != "." {
		if parent, ok := f.find(parent); ok {
			for _, entry := range f.list(parent) {
				if strings.EqualFold(entry, filepath.Base(name)) {
					return filepath.Join(parent, entry), true
				}
			}
		}
	}
	return "", false
}

// list returns the sorted names in a folder, if there is one.
func (f folder) list(dir string) []string {
	if f.root == "" {
		return nil
	}
	entries, _ := os.ReadDir(filepath.Join(f.root, dir))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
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

// isPromptText keeps out what is in the project's folder without having been cloned, such as .env and .git/config.
func (f folder) isPromptText(path string) bool {
	name, inside := strings.CutPrefix(path, strings.TrimSuffix(f.root, "/")+"/")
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
