package sdk

// Option names a run option. apx sets one in a Request only if the plugin lists it in Description.Options.
type Option string

const (
	// OptionModel is for Options.Model.
	OptionModel Option = "model"
	// OptionSchema is for Options.Schema. It is the one option that apx honours without the plugin too.
	OptionSchema Option = "schema"
	// OptionImages is for Options.Images.
	OptionImages Option = "images"
	// OptionMCP is for Options.MCPServers.
	OptionMCP Option = "mcp"
	// OptionAllow is for Options.Allow.
	OptionAllow Option = "allow"
	// OptionMaxTurns promises an [EventTurn] for each turn, and is for Options.MaxTurns.
	OptionMaxTurns Option = "max_turns"
	// OptionMaxCost promises an [EventCost] whenever the cost grows, or else that the CLI keeps to Options.MaxCostUSD itself.
	OptionMaxCost Option = "max_cost"
	// OptionRawPrompt is for Options.RawPrompt.
	OptionRawPrompt Option = "raw_prompt"
	// OptionAsk is for Options.Ask, and needs a [Converser].
	OptionAsk Option = "ask"
	// OptionUsage promises an [EventUsage] after each request, and is for Options.Usage. With it, the user's prices can limit the cost.
	OptionUsage Option = "usage"
)

// Options mean the same on every runtime. They apply to a follow-up as to a new session, and never to an interactive one.
// If the CLI cannot honour one in this setting, BuildArgs must refuse.
type Options struct {
	// Model is the name that the CLI has for the model to use.
	Model string
	// Schema is a JSON Schema for the reply. apx has asked for it in the prompt, validates the reply and asks for repairs.
	// Pass it on if the CLI takes a schema like this one, and then make the CLI's JSON the Result.Reply.
	Schema []byte
	// Images must reach the model with the prompt.
	Images []Image
	// MCPServers are for the model to use without asking, beside the user's own. apx sends none at ReadOnly.
	MCPServers []MCPServer
	// Allow has commands that run without asking. apx sends them only at Edit.
	Allow []AllowedCommand
	// MaxTurns is how many answers the model may give, and MaxCostUSD what they may cost; 0 is no limit.
	// apx stops the run by its events, a moment late, so use the CLI's own cap if it has one. That ends in KindBudget.
	MaxTurns   int
	MaxCostUSD float64
	// RawPrompt lets the CLI take the prompt as if it had been typed there, with its own /commands and @files.
	RawPrompt bool
	// Ask makes a [Question] of each action that the level would deny. apx never sends it at Full.
	Ask bool
	// Usage tells that the user has prices, or a limit that needs them. apx then wants an [EventUsage] after each request, and Command.Model.
	Usage bool
}

// Image is a file in Context.RunDir, with a plain name and the usual extension.
type Image struct {
	Path string
	// MediaType is image/png, image/jpeg, image/gif or image/webp.
	MediaType string
}

// MCPServer has a Command or a URL. Its Args, Env, URL and Headers may hold secrets, so keep them out of the CLI's arguments.
type MCPServer struct {
	// Name has only letters, digits, - and _.
	Name    string
	Command string
	Args    []string
	Env     map[string]string
	URL     string
	Headers map[string]string
	// SSE tells that the URL is for the older transport, and not for streamable HTTP.
	SSE bool
}

// AllowedCommand is one simple command. It must let through no other that is chained to it or substituted in it.
type AllowedCommand struct {
	// Words are the program and its first arguments. They hold nothing that a shell would need quoted.
	Words []string
	// More tells that any arguments may follow, or none.
	More bool
}
