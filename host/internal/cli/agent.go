package cli

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
)

type agentCmd struct {
	Add    agentAddCmd    `cmd:"" help:"Write a new agent's file in .apc/agents."`
	List   agentListCmd   `cmd:"" aliases:"ls" help:"List the project's agents."`
	Show   agentShowCmd   `cmd:"" aliases:"get" help:"Show an agent's definition."`
	Prompt agentPromptCmd `cmd:"" help:"Print the system prompt that an agent gets."`
}

func (agentCmd) Help() string {
	return example(`apx agent add reviewer --prompt "List findings, worst first."`, "apx agent prompt reviewer")
}

// agentArg is for the commands that act on one agent.
type agentArg struct {
	Agent string `arg:"" help:"The agent's slug."`
	projectFlag
}

type agentAddCmd struct {
	Slug        string   `arg:"" help:"The agent's short name, such as reviewer."`
	Prompt      string   `aliases:"system" xor:"prompt" type:"verbatim" placeholder:"TEXT" help:"Its instructions; - reads them from stdin."`
	PromptFile  string   `aliases:"system-file" xor:"prompt" placeholder:"FILE" help:"A file with its instructions."`
	Name        string   `help:"Its display name."`
	Role        string   `help:"Its role, in a few words."`
	Description string   `help:"What it is for."`
	Language    string   `help:"The language that it answers in."`
	Model       string   `help:"Its model, as provider:model. A runtime always uses its own."`
	Skills      []string `placeholder:"SKILL" help:"Skills to put in its system prompt."`
	projectFlag
}

func (agentAddCmd) Help() string {
	return example(`apx agent add reviewer --role "Code reviewer" --skills house-style --prompt "List findings, worst first."`)
}

func (cmd *agentAddCmd) Run(a *app, project apc.Project) error {
	instructions, err := cmd.instructions(a)
	if err != nil {
		return err
	}
	path, err := project.AddAgent(apc.Agent{
		Slug: cmd.Slug, Name: cmd.Name, Role: cmd.Role, Model: cmd.Model, Language: cmd.Language,
		Description: cmd.Description, Skills: cmd.Skills, Instructions: instructions,
	})
	if err != nil {
		return err
	}
	a.printf("Created %s", home.Abbreviate(path))
	return nil
}

func (cmd *agentAddCmd) instructions(a *app) (string, error) {
	if cmd.Prompt == "-" {
		return files.ReadText(a.stdin, "the text on stdin")
	} else if cmd.PromptFile == "" {
		return cmd.Prompt, nil
	}
	file, err := os.Open(cmd.PromptFile)
	if err != nil {
		return "", fault.Usage.Errorf("--prompt-file: %w", err)
	}
	defer file.Close()
	return files.ReadText(file, cmd.PromptFile)
}

type agentListCmd struct {
	projectFlag
	jsonFlag
}

func (agentListCmd) Help() string { return example("apx agent list") }

func (cmd *agentListCmd) Run(a *app, project apc.Project) error {
	agents, warnings := project.Agents(a.home)
	a.warn(warnings...)
	empty := "This project has no agents; add one with `apx agent add`."
	if project.Root == "" {
		empty = "This is not inside a project; pass --project, or run `apx init`."
	}
	return printList(a.console, cmd.JSON, agents, empty, []string{"AGENT", "ROLE", "SKILLS", "DESCRIPTION"}, func(agent apc.Agent) []string {
		return []string{agent.Slug, agent.Role, strings.Join(agent.Skills, ","), agent.Description}
	})
}

type agentShowCmd struct {
	agentArg
	jsonFlag
}

func (agentShowCmd) Help() string { return example("apx agent show reviewer") }

func (cmd *agentShowCmd) Run(a *app, project apc.Project) error {
	agent, err := project.Agent(a.home, cmd.Agent)
	if err != nil {
		return err
	}
	if cmd.JSON {
		return a.printJSON(agent)
	}
	a.printFields("agent", agent.Slug, "name", agent.Name, "role", agent.Role, "description", agent.Description, "language", agent.Language,
		"model", agent.Model, "skills", strings.Join(agent.Skills, ", "), "file", home.Abbreviate(agent.Path))
	if agent.Instructions != "" {
		a.printText("\n" + agent.Instructions)
	}
	return nil
}

type agentPromptCmd struct {
	agentArg
	Runtime string `short:"r" default:"RUNTIME" placeholder:"ID" help:"The runtime to name in it."`
	jsonFlag
}

func (agentPromptCmd) Help() string { return example("apx agent prompt reviewer") }

func (cmd *agentPromptCmd) Run(a *app, project apc.Project) error {
	agent, err := project.Agent(a.home, cmd.Agent)
	if err != nil {
		return err
	}
	system, err := project.SystemPrompt(a.home, agent.Slug, apc.OnRuntime(cmd.Runtime))
	if err != nil {
		return err
	}
	a.warn(system.Warnings...)
	a.warn(system.LeftOut...)
	if cmd.JSON {
		return a.printJSON(map[string]string{"agent": agent.Slug, "system_prompt": system.Text})
	}
	a.printText(system.Text)
	return nil
}

type memoryCmd struct {
	agentArg
	Append  string `xor:"edit" type:"verbatim" placeholder:"NOTE" help:"Add a dated note."`
	Replace bool   `xor:"edit" help:"Replace all of it by stdin."`
	jsonFlag
}

func (memoryCmd) Help() string {
	return "Runtime memory is in every system prompt of the agent. It is kept in the apx home, not in the repository." +
		example(`apx memory reviewer --append "Checkout uses Stripe webhooks"`)
}

func (cmd *memoryCmd) Run(a *app, project apc.Project) error {
	agent, err := project.Agent(a.home, cmd.Agent)
	if err != nil {
		return err
	}
	memory := project.Memory(a.home, agent.Slug)
	if err := cmd.edit(a, memory); err != nil {
		return err
	}
	text, err := memory.Read()
	switch {
	case err != nil:
		return err
	case cmd.JSON:
		return a.printJSON(map[string]string{"agent": agent.Slug, "path": string(memory), "memory": text})
	case cmd.Append != "" || cmd.Replace:
		a.printf("Saved %s", home.Abbreviate(string(memory)))
	case text == "":
		a.say("%s has no runtime memory yet; add a note with --append.", agent.Slug)
	default:
		a.printText(text)
	}
	return nil
}

func (cmd *memoryCmd) edit(a *app, memory apc.Memory) error {
	if cmd.Append != "" {
		return memory.Append(context.Background(), cmd.Append, time.Now())
	} else if !cmd.Replace {
		return nil
	}
	text, err := files.ReadText(a.stdin, "the text on stdin")
	if err != nil {
		return err
	}
	if text == "" { // more often a failed pipe than a wish to forget everything
		return fault.Usage.Errorf("stdin was empty, so the memory is unchanged; to clear it, pipe in a blank line")
	}
	return memory.Replace(context.Background(), text)
}
