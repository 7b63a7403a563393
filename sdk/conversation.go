package sdk

import "context"

// Converser is a Runtime that can write to its CLI while that runs. It asks for that with Command.TwoWay.
type Converser interface {
	// Converse begins one run's conversation, in place of Watch. It gets the Request that BuildArgs got.
	Converse(ctx context.Context, c Context, r Request) (Conversation, error)

	// Sample is what the CLI might print in a short two-way run, with one request for permission.
	// The conformance checks play it to a conversation, to see what the CLI would be sent.
	Sample() []byte
}

// Conversation answers each input of one run, one at a time.
//
// It must be a pure function of its inputs, with no clock and no random ids. After a crash apx plays them all to a new one,
// writes nothing twice, and fails the run if a reaction has changed.
type Conversation interface {
	// Output takes a line that the CLI has printed.
	Output(line Line) Reaction
	// Answer takes the answer to one of its questions. It may come just after that was withdrawn.
	Answer(questionID string, allowed bool) Reaction
	// Stop tells that apx is about to end the CLI, and that no more answers will come.
	// If the reaction writes to stdin or closes it, the CLI first gets two seconds to end by itself.
	Stop() Reaction
}

// Reaction is what follows from one input.
type Reaction struct {
	Events []Event
	// Stdin is written to the CLI. After CloseStdin nothing more is.
	Stdin      []byte
	CloseStdin bool
	// Questions are for a person, and need Options.Ask. Each gets one Answer, unless its id is in a later Withdrawn.
	Questions []Question
	Withdrawn []string
}

// Question is an action that the permission level would deny.
type Question struct {
	// ID is the plugin's own, and unique within the run.
	ID   string
	Tool string
	// Text is the whole command or path. apx denies what is too long to show, at 64 KiB, so never cut it.
	Text string
	// Needs is the narrowest level that would allow the action: Edit for a change to a file in Context.Dir, and otherwise Full.
	Needs Permission
}
