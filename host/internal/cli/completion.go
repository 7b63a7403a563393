package cli

import (
	"context"
	"embed"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/internal/wire"
)

// completeCommand is what the scripts call, with the words so far. The last is the one to complete, and may be empty.
const completeCommand = "__complete"

//go:embed completion
var completionScripts embed.FS

type completionCmd struct {
	Shell string `arg:"" name:"bash|zsh|fish" enum:"bash,zsh,fish" help:"The shell."`
}

func (completionCmd) Help() string {
	return "Put the line for your shell in its start-up file." +
		example(`eval "$(apx completion bash)"`, `eval "$(apx completion zsh)"   # after compinit`, "apx completion fish | source")
}

func (cmd *completionCmd) Run(a *app) error {
	script, err := completionScripts.ReadFile("completion/apx." + cmd.Shell)
	a.printText(string(script))
	return err
}

// complete prints the candidates, one a line. It starts no plugin, changes nothing, and keeps quiet about errors.
func complete(c *console, words []string) {
	current := words[len(words)-1]
	at := position{node: newParser(&globalFlags{}, commandsFor(words[:1])).Model.Node}
	for _, word := range words[:len(words)-1] {
		at.advance(word)
	}
	var typed string // the part of the word that is complete already
	if name, _, joined := strings.Cut(current, "="); joined && at.flagNamed(name) != nil {
		at.awaited, typed = at.flagNamed(name), name+"="
	}
	if at.awaited != nil && at.awaited.Name == "runtime" {
		typed = current[:max(len(typed), strings.LastIndexByte(current, ',')+1)]
	}
	for _, candidate := range at.candidates(current) {
		if strings.HasPrefix(typed+candidate, current) && plain.Quote(candidate) == candidate { // a name from a cloned repository must stay one harmless word
			c.printf("%s", typed+candidate)
		}
	}
}

// position is how far a command line has got.
type position struct {
	node        *kong.Node
	positionals int
	// awaited is the flag whose value comes next.
	awaited *kong.Flag
	project projectFlag
}

func (p *position) flagNamed(word string) *kong.Flag {
	for _, flag := range slices.Concat(p.node.AllFlags(true)...) {
		if word == "--"+flag.Name || flag.Short != 0 && word == "-"+string(flag.Short) {
			return flag
		}
	}
	return nil
}

func (p *position) advance(word string) {
	flag := p.flagNamed(word)
	child := slices.IndexFunc(p.node.Children, func(n *kong.Node) bool { return n.Name == word || slices.Contains(n.Aliases, word) })
	switch {
	case p.awaited != nil:
		switch p.awaited.Name {
		case "project":
			p.project.Project = word
		case "agent": // which takes the place of the first word
			p.positionals++
		}
		p.awaited = nil
	case flag != nil && !flag.IsBool():
		p.awaited = flag
	case child >= 0:
		p.node = p.node.Children[child]
	case !strings.HasPrefix(word, "-"):
		p.positionals++
	}
}

func (p *position) candidates(current string) (names []string) {
	switch {
	case p.awaited != nil:
		return p.values(p.awaited.Value)
	case strings.HasPrefix(current, "-"):
		for _, flag := range slices.Concat(p.node.AllFlags(true)...) {
			names = append(names, "--"+flag.Name)
		}
	case p.positionals < len(p.node.Positional):
		return p.values(p.node.Positional[p.positionals])
	default:
		for _, child := range p.node.Children {
			names = append(names, child.Name)
		}
	}
	return names
}

func (p *position) values(value *kong.Value) (names []string) {
	h, _ := home.Locate()
	project, _ := p.project.project(&app{home: h})
	catalog, catalogErr := plugin.Load(h, hclog.NewNullLogger(), project.Root)
	switch name := value.Name; {
	case value.Enum != "":
		return value.EnumSlice()
	case name == "agent":
		return project.AgentSlugs(h)
	case name == "permission":
		return wire.Convert[string](pluginclient.Levels)
	case name == "pool":
		return pool.Names(h)
	case name == "status":
		return wire.Convert[string](session.Statuses)
	case name == "runtime" && catalogErr == nil:
		ctx, cancel := context.WithTimeout(context.Background(), time.Second) // a plugin that hangs must not hang the shell
		defer cancel()
		return catalog.AllNames(ctx)
	case name == "id[@version]" && catalogErr == nil:
		return catalog.PluginIDs()
	case name == "project":
		entries, _ := apc.Registered(h) // Completion is silent.
		for _, entry := range entries {
			names = append(names, entry.Name)
		}
		return slices.Sorted(slices.Values(names))
	case name == "name" && value.Flag == nil && p.node.Parent.Name == "batch":
		folders, _ := batch.All(h, project.ID) // completion is silent
		for _, folder := range folders {
			names = append(names, folder.Name())
		}
		return names
	case name == "id" && p.node.Parent.Name == "session":
		names = newestSessions(h, project.ID)
		return append(names, "last")
	}
	return nil
}

// newestSessions reads the store and not the service, which might recover a run.
func newestSessions(h home.Home, projectID string) (names []string) {
	const most = 100
	store := session.Store{Home: h, Warn: func(error) {}}
	for r, err := range store.All(context.Background(), session.Query{Project: projectID}) {
		if err != nil || len(names) == most {
			break
		}
		names = append(names, r.Name())
	}
	return names
}
