package main

// With --ask, or with SCRIPT_TWO_WAY set, the script's stdin stays open until @done, and it has these lines too:
//
//	@ask ID LEVEL TEXT (which may be quoted as in Go; it then reads "allow ID" or "deny ID")
//	@withdraw ID       @say TEXT (it reads TEXT)
//
// Before it is stopped it reads "stop". In the plugin's own environment, SCRIPT_PRESET names a preset to offer.

import (
	"context"
	"crypto/rand"
	"os"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
)

func (s script) Converse(ctx context.Context, c sdk.Context, _ sdk.Request) (sdk.Conversation, error) { //nolint:unparam // the interface has it
	return conversation{setting: c, watch: s.Watch(ctx, c)}, nil
}

func (script) Sample() []byte { return []byte("@say hello\n@ask 1 full make\n@done\n") }

type conversation struct {
	setting sdk.Context
	watch   func(sdk.Line) []sdk.Event
}

func (c conversation) Output(line sdk.Line) sdk.Reaction {
	switch verb, first, rest := directive(line); verb {
	case "@ask":
		words := strings.SplitN(string(line.Text), " ", 4)
		text := words[len(words)-1]
		if unquoted, err := strconv.Unquote(text); err == nil {
			text = unquoted
		}
		level, _, _ := strings.Cut(rest, " ")
		return sdk.Reaction{Questions: []sdk.Question{{ID: first, Tool: "shell", Text: text, Needs: sdk.Permission(level)}}}
	case "@withdraw":
		return sdk.Reaction{Withdrawn: []string{first}}
	case "@say":
		misbehave(c.setting, "Converse")
		if os.Getenv("SCRIPT_FLAW") == "random" {
			rest += rand.Text()
		}
		return sdk.Reaction{Stdin: []byte(strings.TrimSpace(first+" "+rest) + "\n")}
	default:
		return sdk.Reaction{Events: c.watch(line), CloseStdin: verb == "@done"}
	}
}

func (conversation) Answer(id string, allowed bool) sdk.Reaction {
	if allowed {
		return sdk.Reaction{Stdin: []byte("allow " + id + "\n")}
	}
	return sdk.Reaction{Stdin: []byte("deny " + id + "\n")}
}

func (conversation) Stop() sdk.Reaction {
	return sdk.Reaction{Stdin: []byte("stop\n"), CloseStdin: true}
}

func (script) Presets() []sdk.Runtime {
	if name := os.Getenv("SCRIPT_PRESET"); name != "" {
		return []sdk.Runtime{preset{name: name}}
	}
	return nil
}

// preset has only the level full, and tells the script its name.
type preset struct {
	script
	name string
}

func (p preset) Describe() sdk.Description {
	d := p.script.Describe()
	d.ID = p.name
	d.Permissions = []sdk.Permission{sdk.Full}
	d.DefaultPermission = sdk.Full
	d.Options = nil
	return d
}

func (p preset) BuildArgs(ctx context.Context, c sdk.Context, r sdk.Request) (sdk.Command, error) {
	command, err := p.script.BuildArgs(ctx, c, r)
	if err == nil {
		command.SetEnv["SCRIPT_PRESET"] = p.name
	}
	return command, err
}
