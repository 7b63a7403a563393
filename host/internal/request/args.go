package request

// The arguments of a run. Each is declared here once, for the command line, HTTP, a batch's lines and its defaults.
// They come in groups, since not every command takes them all. A jsonschema tag is what a model's tool says of one.

// Args are all that a new run takes, but for its prompt and its name.
type Args struct {
	RuntimeChoice
	AgentChoice
	Directory
	Place
	ExtraArgs
	Attempt
	Options
	Origin
}

// RuntimeChoice is one runtime, or several with commas between.
type RuntimeChoice struct {
	Runtime string `json:"runtime,omitempty" short:"r" placeholder:"ID[,ID…]" help:"The runtime to use, and those to fall back to; see 'apx env detect'. By default the session's or the agent's, or else default_runtime."`
}

// AgentChoice is one of the project's agents.
type AgentChoice struct {
	Agent string `json:"agent,omitempty" short:"a" placeholder:"SLUG" help:"One of the project's agents."`
}

// Directory is where a new run works.
type Directory struct {
	Cwd string `json:"cwd,omitempty" placeholder:"DIR" help:"Run here, not in the project's root."`
}

// Place says whose files a new run gets, and which machine.
type Place struct {
	Worktree *bool    `json:"worktree,omitempty" short:"w" negatable:"" help:"Work on a copy of your files; see 'apx session diff' and 'apply'. A batch in a git repository does by default."`
	Pool     PoolName `json:"pool,omitempty" placeholder:"NAME" help:"Run on a worker of this pool, with a copy of your files; see 'apx pool'."`
}

// ExtraArgs go to the CLI as they are.
type ExtraArgs struct {
	RuntimeArg []string `json:"runtime_arg,omitempty" type:"verbatim" sep:"none" placeholder:"ARG" help:"Pass one argument on to the CLI. Repeat it for more."`
}

// Attempt is what every start takes, a retry too. A nil check or retries takes the project's setting, and an empty one does without it.
type Attempt struct {
	Permission Level    `json:"permission,omitempty" placeholder:"LEVEL" help:"read-only, edit or full. By default the session's, or else the runtime's."`
	Timeout    Duration `json:"timeout,omitempty" placeholder:"600|10m" help:"Stop the run after this long. The default is 300 seconds, or an hour with a check or a worktree, in the background and in a batch."`
	ModelChoice
	CheckCommand
	Retries      *int     `json:"retries,omitempty" group:"Tasks" placeholder:"N" help:"Tell the runtime why the check failed, and check again, up to this often."`
	WaitForQuota Duration `json:"wait_for_quota,omitempty" group:"Tasks" placeholder:"6h" help:"When no runtime is left, wait up to this long for a quota to reset."`
	Confinement
}

// CheckCommand is a check, with the files that a run may not edit to pass it.
type CheckCommand struct {
	Check   *string  `json:"check,omitempty" type:"verbatim" group:"Tasks" placeholder:"COMMAND" help:"A shell command that the work must pass. It runs the model's code as you, unconfined but for --sandbox."`
	Protect []string `json:"protect,omitzero" group:"Tasks" sep:"none" placeholder:"GLOB" help:"The check must also pass with these files as they were, as it must with tests and its own scripts. An empty value protects none."`
}

// ModelChoice is the one run option that a retry can change.
type ModelChoice struct {
	Model *string `json:"model,omitempty" short:"m" group:"Run options" placeholder:"NAME" help:"The model, by the CLI's own name for it." jsonschema:"The runtime's own name for a model. Leave it out unless the user names one."`
}

// Options mean the same on every runtime. In a follow-up, one that is nil stays as the session had it, and an empty one is cleared.
type Options struct {
	Schema    SchemaText `json:"schema,omitempty" group:"Run options" placeholder:"FILE" help:"A JSON Schema that the reply must fit. Stdout is then the JSON alone." jsonschema:"A JSON Schema that the reply must fit, as JSON text or the path of a file. The result then has structured."`
	Attach    []string   `json:"attach,omitempty" group:"Run options" sep:"none" placeholder:"FILE" help:"Send an image or a text file with the prompt. Repeat it for more." jsonschema:"Paths of images or text files in the project, to send with the prompt."`
	MCP       *Text      `json:"mcp,omitempty" name:"mcp" group:"Run options" placeholder:"FILE" help:"Give the run the servers under mcpServers in this JSON file." jsonschema:"MCP servers for the run, in the mcpServers shape, as JSON text or the path of a file."`
	Allow     []string   `json:"allow,omitzero" type:"verbatim" group:"Run options" sep:"none" placeholder:"'go test *'" help:"Let this command run at the permission edit. Repeat it for more." jsonschema:"Commands that may run at the permission edit, such as: go test *"`
	MaxTurns  *int       `json:"max_turns,omitempty" group:"Run options" placeholder:"N" help:"Fail if the model has not finished after this many answers." jsonschema:"Stop the run after this many answers of its model."`
	MaxCost   *float64   `json:"max_cost,omitempty" group:"Run options" placeholder:"USD" help:"Fail once the run has cost more than this." jsonschema:"Stop the run once it has cost this many dollars."`
	RawPrompt *bool      `json:"raw_prompt,omitempty" group:"Run options" help:"Let the CLI expand its own /commands and @files, which apx otherwise keeps as text." jsonschema:"Let the CLI expand its own /commands and @files in the prompt."`
	Ask       *bool      `json:"ask,omitempty" group:"Run options" help:"Ask you about what the permission would deny; see 'apx session answer'." jsonschema:"Put what the permission would deny to the user, who alone can answer. Only when they ask for that."`
	// Labels are added to the session's. An empty value takes one off.
	Labels Labels `json:"labels,omitempty" name:"label" group:"Run options" sep:"none" placeholder:"KEY=VALUE" help:"A label for its record. Repeat it for more." jsonschema:"Labels for the record, each written KEY=VALUE."`
}

// Naming is apart from Args because a batch and its lines have names of their own.
type Naming struct {
	Name *string `json:"name,omitempty" group:"Run options" placeholder:"TEXT" help:"What lists call the run." jsonschema:"A few words that name the run in lists."`
}

// Origin shapes a new worktree, and asks for one. Nil takes the project's setting, and an empty value does without it.
type Origin struct {
	SetupCommand
	Copy []string `json:"copy,omitzero" group:"Tasks" sep:"none" placeholder:"GLOB" help:"Bring ignored files, such as .env, into a new worktree. Repeat it for more."`
	Base *string  `json:"base,omitempty" group:"Tasks" placeholder:"REF" help:"Start a new worktree from this commit, not from your files."`
}

// SetupCommand is the part of Origin that a retry can change.
type SetupCommand struct {
	Setup *string `json:"setup,omitempty" type:"verbatim" group:"Tasks" placeholder:"COMMAND" help:"A shell command that prepares a new worktree. What it writes is no part of the change."`
}

// Confinement is the sandbox. In a follow-up, each list adds to the session's, and an empty entry clears that.
type Confinement struct {
	Sandbox    *bool    `json:"sandbox,omitempty" negatable:"" group:"Sandbox" help:"Hide your other files, variables and the network from the run. Each --allow flag here asks for it too."`
	AllowHost  []string `json:"allow_host,omitempty" group:"Sandbox" placeholder:"HOST[:PORT]" help:"Let it reach this server. Repeat it for more."`
	AllowRead  []string `json:"allow_read,omitempty" group:"Sandbox" sep:"none" placeholder:"PATH" help:"Let it read this file or folder."`
	AllowWrite []string `json:"allow_write,omitempty" group:"Sandbox" sep:"none" placeholder:"PATH" help:"Let it change this file or folder."`
	AllowEnv   []string `json:"allow_env,omitempty" group:"Sandbox" placeholder:"NAME" help:"Let it have this variable."`
}
