package sdk

import "context"

// Redirector is a Runtime whose CLI can be made to use a scripted model, with no account.
// `apx doctor` needs that to check an installed CLI.
type Redirector interface {
	// Redirect must start nothing and write nothing. Context.Env is the user's own environment, of which the CLI gets only
	// PATH and the language. Context.Dir is a throwaway git repository.
	Redirect(ctx context.Context, c Context, m ScriptedModel) (Redirection, error)
}

// ScriptedModel is a model service on loopback that takes any key and any model's name. It speaks Anthropic's Messages,
// OpenAI's Responses and Chat Completions, and Gemini's generateContent, under any prefix of their paths.
type ScriptedModel struct {
	// URL has no path.
	URL string
	// Home is an empty folder that the CLI gets as HOME.
	Home string
	// File is the name in Context.Dir of the file that Redirection.Writes are to create, and Text is its one line.
	// Neither needs quoting in a shell.
	File string
	Text string
}

// Redirection points a CLI at a ScriptedModel and at nothing else.
type Redirection struct {
	Env map[string]string
	// Files are written first, by their path within the home.
	Files map[string][]byte
	// Writes has each way in which a model can make the CLI create the file. The first must work under Edit, and none under ReadOnly.
	Writes []Answer
	// EstimatesTokens tells that the CLI counts tokens itself, and does not go by what the model reports.
	EstimatesTokens bool
}

// Answer is what a model says: a call of Tool with the JSON Arguments, or else Text.
type Answer struct {
	Text      string
	Tool      string
	Arguments string
}
