package client

import "github.com/apx-runtimes/apx/sdk"

// state is Context.State. It is stored, so it has nothing of the prompt, and none of an MCP server's arguments or keys.
type state struct {
	// Plan lets ParseResult, which does not get the request, hold the same conversation again.
	Plan plan
	// Before and Totals are the session's, at the start and at the end of its latest run.
	Before, Totals Totals
	// LastReply is the session's, at the end of its latest run.
	LastReply fingerprint
	// ImageModel is the model that has taken an image in this session, and so needs it again in each later turn.
	ImageModel string
}

type Totals struct {
	Input, Output int64
	CostUSD       float64
}

// plan is all of a request that decides how a conversation goes.
type plan struct {
	Dir string
	// SessionID is the session to continue, if any.
	SessionID   string
	LastReply   fingerprint
	Mode, Model string
	HasImages   bool
	// ImageModels are those of [Client.ImageModels], with the session's ImageModel.
	ImageModels []string
	// Transports are those of the MCP servers that have a URL.
	Transports []string
	// Programs has the commands that had to be looked for, by their server's name.
	Programs map[string]string
	Policy   policy
	Ask      bool
}

func readState(c sdk.Context) state { return Decode[state](c.State) }

// ImageModelsOf returns the models that a command has to let images through to.
func ImageModelsOf(command sdk.Command) []string {
	return Decode[state](command.State).Plan.ImageModels
}

func (cl Client) plan(c sdk.Context, r sdk.Request) (p plan, err error) {
	p = plan{Dir: c.Dir, Model: r.Options.Model, HasImages: len(r.Options.Images) > 0, Policy: newPolicy(c, r), Ask: r.Options.Ask}
	if r.Mode == sdk.ModeFollowUp {
		p.SessionID = r.SessionID
		p.LastReply = readState(c).LastReply
	}
	if cl.Mode != nil {
		p.Mode = cl.Mode(r)
	}
	if p.HasImages && cl.ImageModels != nil {
		if p.ImageModels, err = cl.ImageModels(c, r); err != nil {
			return plan{}, err
		}
	}
	if model := readState(c).ImageModel; model != "" {
		p.ImageModels = append(p.ImageModels, model)
	}
	if cl.HasFlags {
		return p, nil
	}
	for _, server := range r.Options.MCPServers {
		if server.URL != "" {
			p.Transports = append(p.Transports, Transport(server))
		}
	}
	p.Programs, err = findPrograms(c, r.Options.MCPServers)
	return p, err
}
