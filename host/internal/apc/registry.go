package apc

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
)

// Entry is a registered project. Problem says why it cannot be opened, if it cannot.
type Entry struct {
	Project
	Agents  int    `json:"agents"`
	Missing bool   `json:"missing"`
	Problem string `json:"missing_reason"`
}

// Register adds a project to the registry and returns it with its number.
func Register(ctx context.Context, h home.Home, p Project) (Project, error) {
	if err := p.storeID(); err != nil {
		return Project{}, err
	}
	if known, err := numbered(h, p); err != nil || known.Number != 0 {
		return known, err
	}
	number, err := h.Register(ctx, p.Root)
	p.Number = number
	return p, err
}

// Registered lists the registry.
func Registered(h home.Home) ([]Entry, error) {
	config, err := h.Config()
	if err != nil {
		return nil, err
	}
	vault := userFiles(h)
	entries := make([]Entry, len(config.Projects))
	for i, registration := range config.Projects {
		project, err := Open(home.Expand(registration.Path))
		if err != nil {
			project = Project{Name: filepath.Base(registration.Path), Root: registration.Path}
			entries[i].Missing, entries[i].Problem = true, err.Error()
		}
		project.Number = registration.Number
		entries[i].Project = project
		entries[i].Agents = len(project.agentSlugs(project.files(), vault))
	}
	return entries, nil
}

// Select returns the project that ref names: by number, path, name, or a part of a registered name or path.
// An empty ref is the project that holds cwd.
func Select(h home.Home, ref, cwd string) (Project, error) {
	if ref == "" || isPath(ref) {
		dir := cmp.Or(home.Expand(ref), cwd)
		project, err := Enclosing(dir)
		if err != nil {
			return Project{}, err
		}
		if ref != "" && project.Root == "" {
			return Open(dir) // which says what is missing
		}
		return numbered(h, project)
	}
	entry, err := Lookup(h, ref)
	switch {
	case err == nil && entry.Missing:
		return Project{}, fault.Usage.Errorf("project #%d cannot be opened: %s", entry.Number, entry.Problem)
	case fault.KindOf(err) != fault.NotFound:
		return entry.Project, err
	case isProject(home.Expand(ref)):
		return Open(home.Expand(ref))
	}
	return Project{}, err
}

// Lookup is Select within the registry, whether or not the project can still be opened.
func Lookup(h home.Home, ref string) (Entry, error) {
	entries, err := Registered(h)
	if err != nil {
		return Entry{}, err
	}
	path, _ := realPath(home.Expand(ref))
	_, notNumber := strconv.Atoi(strings.TrimPrefix(ref, "#"))
	// A number or a project's folder means exactly that, and is never tried as a part of a name.
	loose := notNumber != nil && !isPath(ref) && (path == "" || !isProject(path))
	for _, matches := range []func(Entry) bool{
		func(e Entry) bool { return strconv.Itoa(e.Number) == strings.TrimPrefix(ref, "#") },
		func(e Entry) bool { return e.Root == path || e.Root == ref },
		func(e Entry) bool { return e.Name == ref || e.ID == ref },
		func(e Entry) bool { return loose && strings.EqualFold(e.Name, ref) },
		func(e Entry) bool {
			return loose && strings.Contains(strings.ToLower(e.Name+"\n"+e.Root), strings.ToLower(ref))
		},
	} {
		found := slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return !matches(e) })
		if len(found) == 1 {
			return found[0], nil
		} else if len(found) > 1 {
			return Entry{}, fault.Usage.Errorf("%q matches several projects: %s; give its number", ref, labels(found))
		}
		if ref == "0" || ref == defaultID {
			return Entry{Project: Default()}, nil
		}
	}
	return Entry{}, fault.NotFound.Errorf("no project matches %q (registered: %s); add one with `apx project add PATH`", ref, labels(entries))
}

func isPath(ref string) bool {
	first, _, _ := strings.Cut(ref, "/")
	return first == "" || first == "." || first == ".." || first == "~"
}

func labels(entries []Entry) string {
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Label()
	}
	return fault.Choices(names)
}

// Label names the project for a person.
func (p Project) Label() string {
	switch {
	case p.Root == "":
		return "none"
	case p.Number == 0:
		return p.Name
	}
	return fmt.Sprintf("%s (#%d)", p.Name, p.Number)
}

func numbered(h home.Home, p Project) (Project, error) {
	config, err := h.Config()
	for _, registration := range config.Projects {
		if root, _ := realPath(home.Expand(registration.Path)); p.Root != "" && root == p.Root {
			p.Number = registration.Number
			break
		}
	}
	return p, err
}

// Names gives the names of the registered projects, and the folders of plain repositories, by apx_id.
func Names(h home.Home) map[string]string {
	names := map[string]string{}
	entries, _ := Registered(h) // an id can stand in for a name
	for _, entry := range entries {
		names[entry.ID] = entry.Name
	}
	repositories, _ := h.Repositories()
	for _, repository := range repositories {
		names[repository.ID] = home.Abbreviate(repository.Dir)
	}
	return names
}

// Recall finds the project with an apx_id again: around the folders where it was last seen, and then in the registry.
// If it is nowhere any more, the project has just its id.
func Recall(h home.Home, id string, folders ...string) (Project, error) {
	if repository, err := h.Repository(id); err == nil {
		return OfRepository(repository), nil
	}
	for _, folder := range folders {
		if folder == "" {
			continue
		}
		project, err := Select(h, "", folder)
		if files.Exhausted(err) || err == nil && project.ID == id {
			return project, err
		}
	}
	project, err := Select(h, id, "")
	if files.Exhausted(err) || err == nil && project.ID == id {
		return project, err
	}
	return Project{ID: id}, nil
}
