package sdk

// The calls that last as long as a run.

import (
	"errors"
	"io"

	"github.com/apx-runtimes/apx/internal/wire"
)

func (s *server) Events(stream wire.Runtime_EventsServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	watcher, err := runtimeAs[Watcher](s, first.GetContext())
	if err != nil {
		return err
	}
	watch := watcher.Watch(stream.Context(), contextOf(first.GetContext()))
	var batch []*wire.Event
	output := newOutputSplitter(func(line Line) {
		for _, e := range watch(line) {
			batch = append(batch, wireEvent(e))
		}
	})
	for open := true; open; batch = nil {
		switch chunk, err := stream.Recv(); {
		case errors.Is(err, io.EOF):
			output.flush()
			open = false
		case err != nil:
			return err
		default:
			output.add(chunk.GetStderr(), chunk.GetData())
		}
		if len(batch) > 0 {
			if err := stream.Send(&wire.EventsResponse{Events: batch}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *server) Converse(stream wire.Runtime_ConverseServer) error {
	conversation, err := s.beginConversation(stream)
	if err != nil {
		return err
	}
	response := new(wire.ConverseResponse)
	output := newOutputSplitter(func(line Line) { addReaction(response, conversation.Output(line)) })
	for {
		if err := stream.Send(response); err != nil {
			return err
		}
		input, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		response = new(wire.ConverseResponse)
		switch {
		case input.GetAnswer() != nil:
			addReaction(response, conversation.Answer(input.GetAnswer().GetQuestionId(), input.GetAnswer().GetAllowed()))
		case input.GetStop():
			addReaction(response, conversation.Stop())
		case input.GetEnd():
			output.flush()
		default:
			output.add(input.GetStderr(), input.GetData())
		}
	}
}

func (s *server) beginConversation(stream wire.Runtime_ConverseServer) (Conversation, error) {
	first, err := stream.Recv()
	if err != nil {
		return nil, err
	}
	start := first.GetStart()
	converser, err := runtimeAs[Converser](s, start.GetContext())
	if err != nil {
		return nil, err
	}
	request, err := requestOf(start)
	if err != nil {
		return nil, err
	}
	return converser.Converse(stream.Context(), contextOf(start.GetContext()), request)
}

// addReaction merges those to the lines of one chunk.
func addReaction(response *wire.ConverseResponse, r Reaction) {
	for _, e := range r.Events {
		response.Events = append(response.Events, wireEvent(e))
	}
	if !response.CloseStdin {
		response.Stdin = append(response.Stdin, r.Stdin...)
		response.CloseStdin = r.CloseStdin
	}
	for _, q := range r.Questions {
		response.Questions = append(response.Questions, &wire.Question{
			Id: wire.Text(q.ID), Tool: wire.Clip(q.Tool, maxDetail), Text: wire.Text(q.Text), Needs: string(q.Needs),
		})
	}
	for _, id := range r.Withdrawn {
		response.Withdrawn = append(response.Withdrawn, wire.Text(id))
	}
}

// outputSplitter turns the chunks of both streams into lines.
type outputSplitter struct{ stdout, stderr lineSplitter }

func newOutputSplitter(visit func(Line)) *outputSplitter {
	return &outputSplitter{stdout: lineSplitter{visit: visit}, stderr: lineSplitter{visit: visit, stderr: true}}
}

func (o *outputSplitter) add(stderr bool, data []byte) {
	lines := &o.stdout
	if stderr {
		lines = &o.stderr
	}
	_, _ = lines.Write(data) // it never fails
}

func (o *outputSplitter) flush() {
	o.stdout.flush()
	o.stderr.flush()
}
