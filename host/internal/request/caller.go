package request

import (
	"slices"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/sdk"
)

// Who asks, and what each may do.

// Kind is a kind of caller.
type Kind string

// The kinds of caller. The last three are not a caller's own kind, but that of a run which it is inside.
const (
	User Kind = "the user"
	// Token is a client of the HTTP API, and SignIn is the web page.
	Token  Kind = "the token (HTTP)"
	SignIn Kind = "a sign-in (web page)"
	// Model is the super-agent, or a client of MCP.
	Model Kind = "a model"
	// Pool is whoever has sent a task to a worker.
	Pool Kind = "a pool"

	fullRun     Kind = "a run at full"
	editRun     Kind = "a run at edit"
	readOnlyRun Kind = "a run at read-only"
)

// Right is something that only some callers may do.
type Right int

const (
	// NameCommands is a check, a setup or a copy of its own. PickCommands is one that the user has set, or none at all.
	NameCommands Right = iota
	PickCommands
	// WidenSandbox includes doing without one.
	WidenSandbox
	UsePool
	// KeepLimits is going on at a session's level though that is above the runtime's own, raising its budget,
	// and naming --allow or --mcp for a runtime whose own level is below full.
	KeepLimits
	// KeepCommands is going on with the --allow and --mcp that the user has given a session.
	KeepCommands
	// ReadFiles is having apx read any file for an attachment, a schema or MCP servers.
	ReadFiles
	Answer
	Apply
	// UseForge is spending the user's token: reading issues, pushing, and opening or following a pull request.
	UseForge
)

var rights = map[Kind][]Right{
	User:        {NameCommands, PickCommands, WidenSandbox, UsePool, KeepLimits, KeepCommands, ReadFiles, Answer, Apply, UseForge},
	Token:       {NameCommands, PickCommands, WidenSandbox, UsePool, KeepLimits, KeepCommands, ReadFiles, Answer, Apply, UseForge},
	SignIn:      {KeepLimits, KeepCommands, ReadFiles, Answer, Apply, UseForge},
	Model:       {PickCommands, KeepCommands},
	Pool:        {NameCommands, PickCommands, KeepLimits, KeepCommands},
	fullRun:     {NameCommands, PickCommands, WidenSandbox, UsePool, KeepLimits, KeepCommands, ReadFiles, Apply, UseForge},
	editRun:     {PickCommands, KeepLimits, ReadFiles, Apply},
	readOnlyRun: {PickCommands, KeepLimits, ReadFiles},
}

// Caller is who asks. The zero value may do nothing that takes a right.
type Caller struct {
	Kind Kind `json:"kind"`
	// Level is the most that the user's settings let it do.
	Level run.Ceiling `json:"level"`
	// Inside is the id of the nearest run that it is inside, if any, and Limits are that run's.
	Inside string           `json:"inside"`
	Limits enclosing.Limits `json:"limits"`
}

// ProcessCaller returns the user who has started this process, perhaps from inside a run.
func ProcessCaller() Caller {
	return Caller{Kind: User, Inside: enclosing.Nearest(), Limits: enclosing.Limits{Depth: enclosing.Depth(), Level: enclosing.Permission()}}
}

// As returns another kind of caller who asks through the same process, and so is inside the same run.
func (c Caller) As(kind Kind, level run.Ceiling) Caller {
	c.Kind, c.Level = kind, level
	return c
}

// May tells whether both its own kind and the run that it is inside have a right.
func (c Caller) May(right Right) bool {
	around := User
	switch {
	case c.Limits.Level == sdk.ReadOnly:
		around = readOnlyRun
	case c.Limits.Level == sdk.Edit:
		around = editRun
	case c.Inside != "":
		around = fullRun
	}
	return slices.Contains(rights[c.Kind], right) && slices.Contains(rights[around], right)
}

// ceiling is the widest level that it can give a run.
func (c Caller) ceiling() run.Ceiling {
	return c.Level.Lowest(run.Ceiling{Level: c.Limits.Level, Source: "the run that this one is inside"})
}

// authorize refuses the arguments that take a right which the caller lacks. holdToConfigured sees to NameCommands.
func (c Caller) authorize(a Args) error {
	refuse := func(toSignIn, toOthers string) error {
		if c.Kind == SignIn {
			return fault.Usage.Errorf("%s", toSignIn)
		}
		return fault.Usage.Errorf("%s", toOthers)
	}
	switch {
	case (a.Check != nil || a.Setup != nil || a.Copy != nil) && !c.May(PickCommands):
		return fault.Usage.Errorf("check, setup and copy need the token; the page's sign-in gets those that runtimes.toml has for the project")
	case slices.Contains(a.Protect, "") && !c.May(NameCommands):
		return fault.Usage.Errorf("only the user can let a run edit the protected files; leave the empty --protect out")
	case (a.allows() || a.leaves()) && !c.May(WidenSandbox):
		return refuse("widening the sandbox, or doing without it, needs the token; the page's sign-in can only ask for it",
			"only the user can widen the sandbox or do without it; leave that out, and tell them what is needed")
	case a.Pool != "" && !c.May(UsePool):
		return refuse("sending files to a pool needs the token; use `apx run --pool`", "only the user can send files to a pool; leave it out")
	}
	return nil
}
