package home

import (
	"context"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// Config is the part of config.json that apx uses. The file may hold other keys.
type Config struct {
	Projects []Registration `json:"projects"`
	// NextProject keeps a removed project's number from being given out again.
	NextProject int `json:"next_project_id"`
}

// Registration is one entry of the project registry.
type Registration struct {
	Number int    `json:"id"`
	Path   string `json:"path"`
}

// ConfigPath is where config.json is.
func (h Home) ConfigPath() string { return h.Path("config.json") }

// Config reads config.json, which need not exist.
func (h Home) Config() (Config, error) {
	text, err := files.ReadTextFile(h.ConfigPath())
	if err != nil {
		return Config{}, err
	}
	return h.parseConfig(text)
}

func (h Home) parseConfig(text string) (Config, error) {
	var c Config
	if err := files.DecodeJSON(h.ConfigPath(), text, &c); err != nil {
		return Config{}, err
	}
	c.NextProject = max(c.NextProject, 1)
	for _, p := range c.Projects {
		c.NextProject = max(c.NextProject, p.Number+1)
	}
	// The Node APX stores no numbers and counts in file order, which this matches.
	for i := range c.Projects {
		if c.Projects[i].Number <= 0 {
			c.Projects[i].Number = c.NextProject
			c.NextProject++
		}
	}
	return c, nil
}

// Register adds a project's folder to the registry, unless it is there, and returns its number.
func (h Home) Register(ctx context.Context, path string) (number int, err error) {
	err = h.editRegistry(ctx, func(c *Config) {
		if i := slices.IndexFunc(c.Projects, func(p Registration) bool { return p.Path == path }); i >= 0 {
			number = c.Projects[i].Number
			return
		}
		number = c.NextProject
		c.Projects = append(c.Projects, Registration{Number: number, Path: path})
		c.NextProject++
	})
	return number, err
}

// Unregister takes a project out of the registry.
func (h Home) Unregister(ctx context.Context, number int) error {
	return h.editRegistry(ctx, func(c *Config) {
		c.Projects = slices.DeleteFunc(c.Projects, func(p Registration) bool { return p.Number == number })
	})
}

// editRegistry rewrites config.json, keeping every key that apx does not know.
func (h Home) editRegistry(ctx context.Context, edit func(*Config)) error {
	lock, err := files.Lock(ctx, h.Path("config.lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	text, err := files.ReadTextFile(h.ConfigPath())
	if err != nil {
		return err
	}
	config, err := h.parseConfig(text)
	if err != nil {
		return err
	}
	var stored struct{ Projects []files.Object }
	whole := files.Object{}
	for _, view := range []any{&stored, &whole} {
		if err := files.DecodeJSON(h.ConfigPath(), text, view); err != nil {
			return err
		}
	}
	entries := map[int]files.Object{}
	for i, p := range config.Projects {
		entries[p.Number] = stored.Projects[i]
	}
	edit(&config)
	list := []files.Object{}
	for _, p := range config.Projects {
		list = append(list, entries[p.Number].With("id", p.Number).With("path", p.Path))
	}
	data, err := files.EncodeJSONFile(h.ConfigPath(), whole.With("projects", list).With("next_project_id", config.NextProject))
	if err != nil {
		return err
	}
	return files.Write(h.ConfigPath(), data, files.PrivateFile)
}
