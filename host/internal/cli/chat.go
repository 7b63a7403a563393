package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/cli/term"
	"github.com/apx-runtimes/apx/host/internal/conversation"
	"github.com/apx-runtimes/apx/host/internal/engine"
	"github.com/apx-runtimes/apx/host/internal/mcp"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/superagent"
)

// superAgentName can stand where an agent's slug would.
const superAgentName = "super-agent"

// modelFlags are for the commands that call a model directly.
type modelFlags struct {
	Model        string   `short:"m" placeholder:"PROVIDER:MODEL" help:"The model. By default the agent's, or else super_agent.model."`
	Conversation string   `short:"c" placeholder:"ID|last" help:"Go on with a stored conversation."`
	Temperature  *float32 `placeholder:"N" help:"The model's temperature."`
	MaxTokens    uint16   `placeholder:"N" help:"The longest answer, in tokens."`
}

// localScope lets tools act where the user has started apx.
func localScope(a *app, project apc.Project, onRun func(run.Chain)) (superagent.Scope, error) {
	cwd, err := workingDir()
	return superagent.Scope{Service: a.service, Project: project, Dir: cwd, Start: superagent.Blocking(a.service, true), OnRun: onRun}, err
}

func (f modelFlags) turn(a *app, project apc.Project, slug, invocation string) (turn superagent.Turn, err error) {
	turn = superagent.Turn{Agent: slug, Invocation: invocation, Model: f.Model, Tuning: engine.Tuning{Temperature: f.Temperature, MaxTokens: int(f.MaxTokens)}}
	turn.Scope, err = localScope(a, project, func(started run.Chain) {
		a.warn(started.Warnings...)
		a.say("• session %s on %s (permission %s)", started.Record.ID, started.Record.Runtime, started.Record.Permission)
	})
	if err != nil {
		return turn, err
	}
	if term.Is(a.stdin) {
		turn.Confirm = a.ask
	}
	if turn.Conversation, err = conversation.With(a.home, apc.OwnID(project.ID), slug).Open(f.Conversation); err != nil {
		return turn, err
	}
	return turn, turn.Check()
}

// take runs a turn. A terminal sees the text as it comes; a pipe gets only the final answer, unless silent.
func take(a *app, turn superagent.Turn, silent bool) (superagent.Answer, error) {
	ctx, stop := interruptible()
	defer stop()
	ctx = a.untilLateInput(ctx)
	midLine := false
	endLine := func() {
		if midLine {
			a.printf("")
		}
		midLine = false
	}
	if a.onTerminal && !silent {
		turn.OnText = func(text string) {
			_, _ = a.stdout.WriteString(plain.Text(text))
			a.stdout.Flush()
			midLine = !strings.HasSuffix(text, "\n")
		}
	}
	turn.OnTool = func(step superagent.Step) {
		if endLine(); step.Result == nil {
			a.say("→ %s %s", step.Tool, plain.Line(string(step.Arguments), 200))
		} else if failure, failed := step.Result.(map[string]string); failed {
			a.say("! %s", failure["error"])
		}
	}
	answer, err := turn.Take(ctx)
	if endLine(); turn.OnText == nil && !silent {
		a.printText(answer.Text)
	}
	a.warn(answer.Warnings...)
	return answer, lateInputOr(ctx, err)
}

type execCmd struct {
	agentAndWords
	request.AgentChoice
	projectFlag
	modelFlags
	stdinFlag
	jsonFlag
}

func (execCmd) Help() string {
	return "With an agent it is one model call that changes nothing. With none, the super-agent answers, and can delegate to a runtime." +
		example(`git diff | apx exec reviewer "Write a commit message"`, `apx exec "Have Codex fix the failing test"`)
}

func (cmd *execCmd) Run(a *app, project apc.Project) error {
	slug, words := "", cmd.Rest
	if cmd.Agent == superAgentName {
		words = cmd.words()
	} else if cmd.First == nil || *cmd.First != superAgentName {
		var err error
		if slug, words, err = cmd.agentAndPrompt(a, project, cmd.Agent); err != nil {
			return err
		}
	}
	turn, err := cmd.turn(a, project, slug, "exec")
	if err != nil {
		return err
	}
	if turn.Prompt, err = cmd.prompt(a.console, words); err != nil {
		return err
	}
	answer, err := take(a, turn, cmd.JSON)
	if err == nil || answer.Stored {
		a.say("# %s | conversation: %s", answer.Engine, answer.Conversation.ID)
	}
	if err != nil {
		return err
	}
	if cmd.JSON {
		return a.printJSON(answer)
	}
	return nil
}

type chatCmd struct {
	Agent string `arg:"" optional:"" help:"One of the project's agents; by default the super-agent."`
	projectFlag
	modelFlags
}

func (chatCmd) Help() string {
	return "Each line is a message. End with exit or Ctrl-D; Ctrl-C stops an answer." + example("apx chat", "apx chat reviewer --conversation last")
}

func (cmd *chatCmd) Run(a *app, project apc.Project) error {
	var agent apc.Agent
	var err error
	if cmd.Agent != "" && cmd.Agent != superAgentName {
		if agent, err = project.Agent(a.home, cmd.Agent); err != nil {
			return err
		}
	}
	turn, err := cmd.turn(a, project, agent.Slug, "chat")
	if err != nil {
		return err
	}
	a.say("• conversation %s; go on with it later with --conversation", turn.Conversation.ID)
	for onTerminal := term.Is(a.stdin); ; {
		if a.stdout.Flush(); onTerminal {
			fmt.Fprintf(a.stderr, "%s> ", cmp.Or(agent.Slug, "apx"))
		}
		line, readErr := a.readLine(context.Background())
		if line == "exit" || line == "quit" {
			return nil
		}
		turn.Prompt = line
		if line != "" {
			if _, err := take(a, turn, false); err != nil && !onTerminal {
				return err
			} else if err != nil && !errors.Is(err, context.Canceled) {
				a.say("apx: %v", err)
			}
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
}

type mcpCmd struct{ projectFlag }

func (mcpCmd) Help() string {
	return "An MCP client starts it, and can then delegate to any runtime." + example("claude mcp add apx -- apx mcp")
}

func (cmd *mcpCmd) Run(a *app, project apc.Project) error {
	scope, err := localScope(a, project, nil)
	if err != nil {
		return err
	}
	// go-plugin hands os.Stdin to every plugin, which could then take bytes of the protocol.
	if os.Stdin, err = os.Open(os.DevNull); err != nil {
		return err
	}
	ctx, stop := interruptible()
	defer stop()
	return mcp.Serve(ctx, scope, a.stdin, os.Stdout)
}
