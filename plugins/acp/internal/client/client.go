// Package client is the client's side of the Agent Client Protocol, with what the agents' packages share.
package client

import (
	"context"
	"fmt"
	"slices"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/prompt"
)

// Client is the side of the protocol that all the runtimes share. Its fields are what is known of one agent, and may be empty.
type Client struct {
	// Login is the hint for missing or rejected credentials.
	Login string
	// HasFlags tells that the model and the MCP servers are on the command line.
	HasFlags bool
	// Mode names the agent's mode for a request, or is "" to leave it alone.
	Mode func(sdk.Request) string
	// Protected has the paths in any folder that the agent takes code or rules from, with no slash at either end.
	Protected []string
	// AsksEveryRead tells that it asks even before reading in the working folder. If another agent asks that, it has a reason.
	AsksEveryRead bool
	// Correct puts right what a call seems to do.
	Correct func(a Action, asked, earlier ToolCall) Action
	// SortText tells the agent's own words from the model's.
	SortText func(text string) TextKind
	// ImageModels is for an agent that drops an image in silence. It returns the models for which that can be prevented.
	ImageModels func(c sdk.Context, r sdk.Request) ([]string, error)
	// ReadLog gives what the agent keeps in its file of a session and leaves out of the protocol.
	ReadLog func(c sdk.Context, sessionID string) SessionLog
}

// Command starts the agent, and opens the exchange.
func (cl Client) Command(c sdk.Context, r sdk.Request, args []string) (sdk.Command, error) {
	if name := prompt.SlashCommand(r); name != "" && r.Permission != sdk.Full {
		return sdk.Command{}, fmt.Errorf("a /command can act without asking, so /%s cannot keep to %s; use --permission full", name, r.Permission)
	}
	p, err := cl.plan(c, r)
	if err != nil {
		return sdk.Command{}, err
	}
	before := readState(c)
	return sdk.Command{
		Args:   args,
		Stdin:  request(stepInitialize, "initialize", initializeParams()),
		TwoWay: true,
		SetEnv: map[string]string{},
		State:  Encode(state{Plan: p, Before: before.Totals, Totals: before.Totals, LastReply: before.LastReply, ImageModel: before.ImageModel}),
	}, nil
}

func (cl Client) Converse(_ context.Context, c sdk.Context, r sdk.Request) (sdk.Conversation, error) {
	blocks, err := promptBlocks(r)
	if err != nil {
		return nil, err
	}
	talk := newConversation(cl, readState(c).Plan)
	talk.prompt = blocks
	talk.links = cl.newLinks(c, talk.plan.Policy.Level, false)
	if !cl.HasFlags {
		talk.servers = serverEntries(r.Options.MCPServers, talk.plan.Programs)
	}
	return talk, nil
}

// EveryLevel has the permission levels, from the narrowest to the widest.
var EveryLevel = []sdk.Permission{sdk.ReadOnly, sdk.Edit, sdk.Full}

// Describe returns the description of a runtime that speaks the protocol. Its default level is edit, if it can hold that.
func Describe(id, binary string, levels []sdk.Permission, options ...sdk.Option) sdk.Description {
	usual := sdk.Full
	if slices.Contains(levels, sdk.Edit) {
		usual = sdk.Edit
	}
	return sdk.Description{
		ID:                id,
		Version:           sdk.BuildVersion(),
		Binary:            binary,
		Permissions:       levels,
		DefaultPermission: usual,
		FollowUp:          true,
		ReadDirs:          true,
		Options:           options,
	}
}
