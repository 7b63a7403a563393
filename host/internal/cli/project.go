package cli

import (
	"cmp"
	"context"
	"strconv"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
)

type initCmd struct {
	Dir  string `arg:"" optional:"" default:"." help:"The folder; by default the current one."`
	Name string `help:"The project's name; by default the folder's."`
}

func (initCmd) Help() string {
	return "It writes .apc/project.json and AGENTS.md, and overwrites nothing." + example(`apx init --name "Acme Store"`)
}

func (cmd *initCmd) Run(a *app) error {
	project, created, err := apc.Init(cmd.Dir, cmd.Name)
	if err != nil {
		return err
	}
	if project, err = apc.Register(context.Background(), a.home, project); err != nil {
		return err
	}
	if !created {
		a.printf("%s is a project already: %s", home.Abbreviate(project.Root), project.Label())
		return nil
	}
	a.printf("Created the project %s in %s", project.Label(), home.Abbreviate(project.Root))
	a.say(`Next: apx agent add reviewer --prompt "List findings, worst first."`)
	return nil
}

type projectCmd struct {
	Add    projectAddCmd    `cmd:"" help:"Register a project, so that it has a number and can be named from anywhere."`
	List   projectListCmd   `cmd:"" aliases:"ls" help:"List the registered projects."`
	Remove projectRemoveCmd `cmd:"" aliases:"rm" help:"Take a project out of the registry. Its files and sessions stay."`
}

func (projectCmd) Help() string { return example("apx project list") }

type projectAddCmd struct {
	Path string `arg:"" optional:"" help:"The project's root; by default the current project's."`
}

func (projectAddCmd) Help() string { return example("apx project add ~/code/acme-store") }

func (cmd *projectAddCmd) Run(a *app) error {
	current, _ := projectFlag{}.project(a) // Open names what is wrong with it
	project, err := apc.Open(cmp.Or(cmd.Path, current.Root, "."))
	if err != nil {
		return err
	}
	if project, err = apc.Register(context.Background(), a.home, project); err != nil {
		return err
	}
	a.printf("Registered #%d: %s", project.Number, project.Root)
	return nil
}

type projectListCmd struct{ jsonFlag }

func (projectListCmd) Help() string { return example("apx project list") }

func (cmd *projectListCmd) Run(a *app) error {
	projects, err := apc.Registered(a.home)
	if err != nil {
		return err
	}
	for _, p := range projects {
		if p.Missing {
			a.warn(p.Label() + ": " + p.Problem)
		}
	}
	return printList(a.console, cmd.JSON, projects, "No project is registered; run `apx init` in one.",
		[]string{"ID", "NAME", "AGENTS", "PATH"}, func(p apc.Entry) []string {
			return []string{strconv.Itoa(p.Number), p.Name, strconv.Itoa(p.Agents), home.Abbreviate(p.Root)}
		})
}

type projectRemoveCmd struct {
	Project string `arg:"" help:"Its name, number or path."`
}

func (projectRemoveCmd) Help() string { return example("apx project remove 2") }

func (cmd *projectRemoveCmd) Run(a *app) error {
	project, err := apc.Lookup(a.home, cmd.Project)
	if err != nil {
		return err
	}
	if project.Number == 0 {
		return fault.Usage.Errorf("the default project is not in the registry, so it cannot be removed")
	}
	if err := a.home.Unregister(context.Background(), project.Number); err != nil {
		return err
	}
	a.printf("Removed #%d: %s", project.Number, project.Root)
	return nil
}
