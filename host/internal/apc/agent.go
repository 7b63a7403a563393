package apc

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
)

const agentsDir = ".apc/agents"

// Agent is the definition in .apc/agents/<slug>.md, or in the user's vault.
type Agent struct {
	Slug         string   `json:"slug"`
	Name         string   `json:"name"`
	Role         string   `json:"role"`
	Model        string   `json:"model"`
	Language     string   `json:"language"`
	Description  string   `json:"description"`
	Skills       []string `json:"skills"`
	Instructions string   `json:"instructions"`
	Path         string   `json:"path"`
	// Permission and Runtime are as the file has them. Since a repository wrote them, they can only narrow a run.
	Permission string `json:"permission"`
	Runtime    string `json:"runtime"`
	// Tools is for other programs. apx cannot limit a CLI to them.
	Tools []string `json:"tools"`
}

// ListsOnlyReadingTools tells whether the agent's author seems to expect that it can change nothing.
func (a Agent) ListsOnlyReadingTools() bool {
	// Agents for some programs have a table, where a tool that is not named stays on.
	turnsWritingOff := false
	isTable := false
	for _, tool := range a.Tools {
		name, setting, hasSetting := strings.Cut(strings.ToLower(tool), ": ")
		isTable = isTable || hasSetting
		if !canWrite(name) {
			continue
		}
		if strings.Trim(setting, " }") != "false" {
			return false
		}
		turnsWritingOff = true
	}
	return turnsWritingOff || len(a.Tools) > 0 && !isTable
}

// canWrite guesses from a tool's name, in lower case.
func canWrite(tool string) bool {
	lookAlikes := []string{"todowrite", "todo_write", "write_todos", "bashoutput", "killbash", "killshell"}
	writing := []string{"*", "all", "write", "edit", "patch", "replace", "create", "delete", "bash", "shell", "terminal", "command", "exec", "run", "task", "agent"}
	return !slices.Contains(lookAlikes, tool) && slices.ContainsFunc(writing, func(word string) bool { return strings.Contains(tool, word) })
}

// AgentSlugs lists the project's agents in order: its own, and those that it imports from the vault.
func (p Project) AgentSlugs(h home.Home) []string { return p.agentSlugs(p.files(), userFiles(h)) }

func (p Project) agentSlugs(own, vault folder) []string {
	var slugs []string
	for _, name := range own.list(agentsDir) {
		if slug, ok := strings.CutSuffix(strings.ToLower(name), ".md"); ok && slug != "readme" && home.IsSlug(slug) {
			slugs = append(slugs, slug)
		}
	}
	for _, slug := range p.Imported {
		slug = strings.ToLower(slug)
		if home.IsSlug(slug) {
			if _, ok := vault.find("agents/" + slug + ".md"); ok {
				slugs = append(slugs, slug)
			}
		}
	}
	slices.Sort(slugs)
	return slices.Compact(slugs)
}

// Agent reads one agent. An unknown slug is a fault.NotFound that lists the known ones.
func (p Project) Agent(h home.Home, slug string) (Agent, error) {
	own := p.files()
	vault := userFiles(h)
	slugs := p.agentSlugs(own, vault)
	slug = strings.ToLower(slug)
	switch {
	case p.Root == "":
		return Agent{}, fault.NotFound.Errorf("no agent %q, because this is not inside a project; pass --project, or run `apx init`", slug)
	case !slices.Contains(slugs, slug):
		return Agent{}, fault.NotFound.Errorf("no agent %q in %s (agents: %s); add one with `apx agent add`", slug, p.Name, fault.Choices(slugs))
	}
	return readAgent(own, vault, slug)
}

// readAgent reads an agent that is known to exist. The project's own file wins over the vault's.
func readAgent(own, vault folder, slug string) (Agent, error) {
	source := own
	name, local := source.find(agentsDir + "/" + slug + ".md")
	if !local {
		source = vault
		name, _ = source.find("agents/" + slug + ".md")
	}
	doc, err := source.document(name)
	if err != nil {
		return Agent{}, err
	}
	return Agent{
		Slug: slug, Name: cmp.Or(doc.Text("name"), slug), Role: doc.Text("role"), Model: doc.Text("model"),
		Language: doc.Text("language"), Description: doc.Text("description"), Skills: doc.List("skills"),
		Instructions: doc.Body, Path: filepath.Join(source.root, name),
		Permission: strings.Join(doc.List("permission"), " "), Runtime: strings.Join(doc.List("runtime"), ","), Tools: doc.List("tools"),
	}, nil
}

// AddAgent writes a new agent's file and returns its path.
func (p Project) AddAgent(a Agent) (string, error) {
	switch {
	case p.Root == "":
		return "", fault.Usage.Errorf("agents belong to a project, and this is not inside one; run `apx init` first")
	case !home.IsSlug(a.Slug) || a.Slug == "readme":
		return "", fault.Usage.Errorf("%q cannot be an agent's slug; it must be %s, and not readme", a.Slug, home.SlugRule)
	}
	// Lists go on one line with commas, the only form that the Node APX reads.
	header, err := yaml.Marshal(struct {
		Name        string `yaml:"name"`
		Role        string `yaml:"role,omitempty"`
		Model       string `yaml:"model"`
		Language    string `yaml:"language,omitempty"`
		Description string `yaml:"description,omitempty"`
		Skills      string `yaml:"skills,omitempty"`
	}{cmp.Or(a.Name, a.Slug), a.Role, cmp.Or(a.Model, "inherit"), a.Language, a.Description, strings.Join(a.Skills, ", ")})
	if err != nil {
		return "", err
	}
	name, exists := p.files().find(agentsDir + "/" + a.Slug + ".md")
	if !exists {
		name = agentsDir + "/" + a.Slug + ".md"
	}
	path := filepath.Join(p.Root, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	if err := p.files().checkNew(name); err != nil {
		return "", err
	}
	text := strings.TrimSpace("---\n"+string(header)+"---\n\n"+a.Instructions) + "\n"
	if err := files.CheckText(path, text, "shorten the instructions"); err != nil {
		return "", err
	}
	err = files.Create(path, []byte(text), 0o644)
	if exists || errors.Is(err, fs.ErrExist) {
		return "", fault.Conflict.Errorf("the agent %q exists already; edit %s", a.Slug, path)
	}
	return path, err
}

// Agents reads all of the project's agents, with a warning for each file that is no use as one.
func (p Project) Agents(h home.Home) (agents []Agent, warnings []string) {
	own := p.files()
	vault := userFiles(h)
	for _, name := range own.list(agentsDir) {
		if slug, ok := strings.CutSuffix(strings.ToLower(name), ".md"); ok && !home.IsSlug(slug) && name[0] != '.' {
			warnings = append(warnings, filepath.Join(p.Root, agentsDir, name)+" is not an agent: before .md, its name must be "+home.SlugRule)
		}
	}
	for _, slug := range p.agentSlugs(own, vault) {
		if agent, err := readAgent(own, vault, slug); err == nil {
			agents = append(agents, agent)
		} else {
			warnings = append(warnings, err.Error())
		}
	}
	return agents, warnings
}
