package acp

import (
	"context"
	"fmt"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/prompt"
)

// client is the side of the protocol that all the runtimes share. Its fields are what is known of one agent, and may be empty.
type client struct {
	// login is the hint for missing or rejected credentials.
	login string
	// hasFlags tells that the model and the MCP servers are on the command line.
	hasFlags bool
	// mode names the agent's mode for a request, or is "" to leave it alone.
	mode func(sdk.Request) string
	// protected has the paths in any folder that the agent takes code or rules from, with no slash at either end.
	protected []string
	// asksEveryRead tells that it asks even before reading in the working folder. If another agent asks that, it has a reason.
	asksEveryRead bool
	// correct puts right what a call seems to do.
	correct func(a action, asked, earlier toolCall) action
	// sortText tells the agent's own words from the model's.
	sortText func(text string) textKind
	// readLog gives what the agent keeps in its file of a session and leaves out of the protocol.
	readLog func(c sdk.Context, sessionID string) sessionLog
}

// command starts the agent, and opens the exchange.
func (cl client) command(c sdk.Context, r sdk.Request, args []string) (sdk.Command, error) {
	if name := prompt.SlashCommand(r); name != "" && r.Permission != sdk.Full {
		return sdk.Command{}, fmt.Errorf("a /command can act without asking, so /%s cannot keep to %s; use --permission full", name, r.Permission)
	}
	before := readState(c).Totals
	return sdk.Command{
		Args:   args,
		Stdin:  initializeRequest(),
		TwoWay: true,
		SetEnv: map[string]string{},
		State:  encode(state{Plan: cl.plan(c, r), Before: before, Totals: before}),
	}, nil
}

func (cl client) Converse(_ context.Context, c sdk.Context, r sdk.Request) (sdk.Conversation, error) {
	blocks, err := promptBlocks(r)
	if err != nil {
		return nil, err
	}
	talk := newConversation(cl, cl.plan(c, r))
	talk.prompt = blocks
	if !cl.hasFlags {
		talk.servers = serverEntries(r.Options.MCPServers)
	}
	return talk, nil
}
