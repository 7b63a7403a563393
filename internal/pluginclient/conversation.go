package pluginclient

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/apx-runtimes/apx/internal/wire"
	"github.com/apx-runtimes/apx/sdk"
)

// InputKind is what an Input is.
type InputKind int

// The kinds of input. End says that the output is complete.
const (
	Stdout InputKind = iota
	Stderr
	Allow
	Deny
	Stop
	End
)

// Input is one input of a two-way run.
type Input struct {
	Kind InputKind
	// Data is a chunk of output, and Question the plugin's id of what is answered.
	Data     []byte
	Question string
}

// Conversation is a two-way run's stream to one plugin process. It lasts until that ends, or its context does.
type Conversation struct {
	client *Client
	rpc    wire.Runtime_ConverseClient
	life   context.Context
	cancel context.CancelCauseFunc
}

// Converse opens a conversation, for the request that gave a two-way command.
func (c *Client) Converse(ctx context.Context, setting sdk.Context, r sdk.Request) (*Conversation, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	rpc, err := c.rpc.Converse(ctx)
	if err != nil {
		cancel(nil)
		return nil, c.explain("Converse", err)
	}
	conversation := &Conversation{client: c, rpc: rpc, life: ctx, cancel: cancel}
	if _, err := conversation.roundTrip(&wire.ConverseRequest{Start: c.wireRequest(setting, r)}); err != nil {
		return nil, err
	}
	return conversation, nil
}

// IsWith tells whether it is with this process, and not one that has since been replaced.
func (c *Conversation) IsWith(client *Client) bool { return c != nil && c.client == client }

// Exchange sends an input, and waits for the reaction. After an error the conversation is over.
func (c *Conversation) Exchange(input Input) (sdk.Reaction, error) {
	request := &wire.ConverseRequest{Stderr: input.Kind == Stderr, Data: input.Data, Stop: input.Kind == Stop, End: input.Kind == End}
	if input.Kind == Allow || input.Kind == Deny {
		request.Answer = &wire.Verdict{QuestionId: input.Question, Allowed: input.Kind == Allow}
	}
	response, err := c.roundTrip(request)
	if err != nil {
		return sdk.Reaction{}, err
	}
	reaction := sdk.Reaction{
		Events: eventsOf(response.GetEvents()), Stdin: response.GetStdin(), CloseStdin: response.GetCloseStdin(), Withdrawn: response.GetWithdrawn(),
	}
	for _, q := range response.GetQuestions() {
		question := sdk.Question{ID: q.GetId(), Tool: q.GetTool(), Text: q.GetText(), Needs: sdk.Full}
		if sdk.Permission(q.GetNeeds()) == sdk.Edit {
			question.Needs = sdk.Edit
		}
		reaction.Questions = append(reaction.Questions, question)
	}
	return reaction, nil
}

func (c *Conversation) roundTrip(request *wire.ConverseRequest) (*wire.ConverseResponse, error) {
	watchdog := time.AfterFunc(c.client.deadline, func() { c.cancel(errors.New("it stopped answering in Converse")) })
	defer watchdog.Stop()
	_ = c.rpc.Send(request) // a failure shows on the receiving side
	response, err := c.rpc.Recv()
	if err == nil {
		return response, nil
	}
	defer c.cancel(nil)
	if c.life.Err() != nil {
		return nil, context.Cause(c.life)
	}
	if errors.Is(err, io.EOF) {
		return nil, errors.New("it ended Converse before the run did")
	}
	return nil, c.client.explain("Converse", err)
}
