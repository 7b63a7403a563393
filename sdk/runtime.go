// Package sdk is for writing apx runtime plugins.
//
// A plugin translates between apx and one command-line tool; apx does the launching, timing out and
// recording. Implement [Runtime], pass it to [Serve], and name the binary apx-runtime-<id>.
// The folder sdk/example holds a complete one.
//
// The packages under this one are optional helpers, which the bundled plugins use too:
//
//   - report collects a result and its events from a CLI's output.
//   - prompt prepares the text to send.
//   - runoption helps to honour [Options].
//   - settings finds and reads a CLI's own files.
//   - needs lists what a CLI needs in the sandbox.
//   - scripted describes a scripted model's answers.
//   - sdktest tests a plugin without its CLI.
//
// Structs in this package gain fields over time, so write their literals with field names.
package sdk

import (
	"context"
	"time"
)

// Runtime adapts one CLI.
//
// apx may repeat any call on a fresh plugin process, and ends that process without notice. So a
// method must give the same answer to the same input, and keep what a later call needs in the state
// that it returns. Calls can overlap. hclog.FromContext(ctx) is a logger whose lines apx shows
// under --log-level.
type Runtime interface {
	// Describe is static: it must not depend on the machine or run the CLI.
	Describe() Description

	// Detect looks for the CLI. A missing or broken one is a Detection with a reason, not an error.
	// Most plugins return [DetectVersion].
	Detect(ctx context.Context, c Context) (Detection, error)

	// BuildArgs says how to start the CLI. It must start nothing and write nothing: a dry run calls it
	// too. An error refuses the request for good, and the user reads it, so name the next step.
	BuildArgs(ctx context.Context, c Context, r Request) (Command, error)

	// ParseResult reads the output of a run, which may be empty, cut short or not the CLI's format at
	// all. Unless the output shows a run that finished well, the Result must have a Failure. An error
	// means that the plugin itself is at fault.
	ParseResult(ctx context.Context, c Context, o Outcome) (Result, error)
}

// Description is what apx knows of a plugin without asking about a machine or a run.
type Description struct {
	// ID is the name after --runtime, and the end of the plugin's file name.
	ID      string
	Aliases []string
	// Version is the plugin's own semantic version, not the CLI's.
	Version string
	// Binary is the CLI's usual name on PATH.
	Binary string
	// Permissions lists the levels that the CLI really enforces. apx refuses the others.
	Permissions       []Permission
	DefaultPermission Permission
	// FollowUp and Interactive tell that BuildArgs takes ModeFollowUp and ModeInteractive.
	FollowUp    bool
	Interactive bool
	// ReadDirs tells that BuildArgs honours Request.ReadDirs, if only because the CLI can read any folder anyway.
	ReadDirs bool
	// LiteralPrompt tells that the CLI, as BuildArgs starts it, has no commands that a prompt could begin with.
	// Without it, the conformance checks want a leading "/" kept from the start of what the CLI reads.
	LiteralPrompt bool
	// Keys tells that a [Sandboxer] lists the CLI's API keys, and each credential that has to be inside. See [Key].
	Keys bool
	// Cost tells that the CLI knows prices, so that a Result has CostUSD as a rule. OptionMaxCost says so too.
	Cost bool
	// Options lists the run options that the plugin honours. apx refuses the others.
	Options []Option
}

// Permission is how much a run may do.
type Permission string

const (
	// ReadOnly changes nothing, whatever the user's or the repository's settings for the CLI allow.
	ReadOnly Permission = "read-only"
	// Edit changes files, and runs commands only in the CLI's sandbox or by the user's own allow rules.
	Edit Permission = "edit"
	// Full is unconfined.
	Full Permission = "full"
)

// Context is the setting of a call. Fields that belong to a run are empty in Detect.
type Context struct {
	// Binary is the CLI: an absolute path once apx has found it, else the name that was looked for.
	Binary string
	// Env is the environment that the CLI gets; the plugin's own is nearly empty. It holds secrets.
	Env map[string]string
	// Dir is the CLI's working directory.
	Dir string
	// CheckoutDir is set when Dir is in a worktree that apx made. It is the same folder in the user's own checkout,
	// which is the one that the user may have told the CLI to trust.
	CheckoutDir string
	// Sandboxed tells that the CLI runs in apx's sandbox, where at ReadOnly nothing can change Dir. See [Sandboxer].
	Sandboxed bool
	Timeout   time.Duration
	// RunDir is a private folder for this run. Command.Files are written there.
	RunDir string
	// SessionDir is a private folder that lasts as long as the native session, follow-ups included.
	SessionDir string
	// State is what BuildArgs or ParseResult last returned for this native session.
	State []byte
}

// Detection tells whether the CLI can be run.
type Detection struct {
	Found bool
	Path  string
	// Version is the CLI's version number alone, such as 2.1.0.
	Version string
	// Reason and InstallHint say why it was not found, and which command installs it.
	Reason      string
	InstallHint string
}

// Mode is the way that the CLI is started.
type Mode string

const (
	// ModeNew starts a headless session.
	ModeNew Mode = "new"
	// ModeFollowUp adds a headless turn to Request.SessionID.
	ModeFollowUp Mode = "follow_up"
	// ModeInteractive opens Request.SessionID on the user's terminal. It has no prompt and no stdin.
	ModeInteractive Mode = "interactive"
)

// Request is what the user asked for.
type Request struct {
	Mode Mode
	// SystemPrompt is the same in every turn of a session. SystemPromptFile holds it too.
	SystemPrompt     string
	SystemPromptFile string
	// Prompt is any text, up to 8 MiB. It must never become a flag or one of the CLI's own commands,
	// but for Options.RawPrompt.
	// PromptFile holds it too.
	Prompt     string
	PromptFile string
	// Permission is one of the levels in the Description.
	Permission Permission
	// ExtraArgs are the user's own arguments for the CLI, to pass on unchanged.
	ExtraArgs []string
	// UUID is fresh, for a CLI that lets its caller name a new session.
	UUID string
	// SessionID is the native session to continue.
	SessionID string
	// Inbox is the one folder that `apx session close` writes to. A sandbox may open it, and nothing else of apx's.
	Inbox string
	// ReadDirs are folders that the prompts name, such as a skill's. The model must be able to read them at every level,
	// and gains no right to change them.
	ReadDirs []string
	Options  Options
}

// Command says how to start Context.Binary.
type Command struct {
	// Args follow the binary. Linux refuses an argument of 128 KiB or more.
	Args []string
	// Launcher, if set, is a program's absolute path and its first arguments, such as an interpreter and a script of Files.
	// apx starts that, with the binary and Args as further arguments. An older apx starts the binary itself.
	Launcher []string
	// Stdin is all of the CLI's standard input. With TwoWay it is only the start, and the rest is up to a [Converser].
	Stdin    []byte
	TwoWay   bool
	SetEnv   map[string]string
	UnsetEnv []string
	// Files are written into Context.RunDir first, by plain file name.
	Files map[string][]byte
	// Warnings are what the user should know about this run, a line each.
	Warnings []string
	// Model is for Options.Usage: the one that the CLI's own settings choose, if the plugin can tell.
	Model string
	// State, unless empty, replaces Context.State.
	State []byte
}

// End is why a run ended.
type End string

const (
	// EndExit means that the CLI ended by itself.
	EndExit End = "exit"
	// EndDone means that apx stopped it after an EventDone, or because of an EventRetry.
	EndDone End = "done"
	// EndTimeout means that its time ran out.
	EndTimeout End = "timeout"
	// EndCancel means that it was called off.
	EndCancel End = "cancel"
	// EndLimit means that it printed more than could be kept, or had used up its turns or its money.
	EndLimit End = "limit"
	// EndLost means that nobody saw it end, so the output alone tells whether it finished.
	EndLost End = "lost"
)

// Outcome is what a run left behind.
type Outcome struct {
	// ExitCode is -1 when a signal ended the CLI or nobody saw it end.
	ExitCode int
	End      End
	// The two files can hold 2 GiB of any bytes; [Outcome.Lines] reads them in little memory.
	StdoutFile string
	StderrFile string
	// Allowed has the ids of the questions that a person allowed. Any other was denied, or never answered.
	Allowed []string
}

// MaxReply is the most of a reply that apx keeps, in bytes. A plugin can stop collecting once it has more than that.
const MaxReply = 16 << 20

// Result is a run as the plugin understands it.
type Result struct {
	// Reply is the CLI's final answer, or what there is of it.
	Reply string
	// SessionID is the CLI's own name for the session.
	SessionID string
	// Model is the model that did the work, if the CLI says.
	Model string
	// TranscriptPath is the CLI's own log of the session, if that is a file that exists.
	TranscriptPath string
	// The numbers are this run's own, not a session's running totals, and nil when unknown.
	// InputTokens includes cached tokens.
	InputTokens  *int64
	OutputTokens *int64
	CostUSD      *float64
	// Usage has the tokens again, for each model. Without it, a computed cost takes them all for Model's, with none cached.
	Usage []Usage
	// Denied has a line for each action that the permission level stopped.
	Denied  []string
	Failure *Failure
	// IgnoreExitCode tells that the run finished well though the CLI's exit status says otherwise.
	// Without it, any status but 0 is a failure.
	IgnoreExitCode bool
	// State, unless empty, replaces Context.State.
	State []byte
}
