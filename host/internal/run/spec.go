// Package run has what every part of a run agrees on: what is asked for, how it ends, and the permission rules.
// It does no I/O. The packages below it plan, supervise, conclude and recover a run.
package run

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/sdk"
)

const (
	foregroundTimeout = 300 * time.Second
	// BackgroundTimeout is the default for a run that nobody waits for, and for one with a check or a worktree.
	BackgroundTimeout = 3600 * time.Second
	// MaxOutput is how much a CLI, a setup or a check may print.
	MaxOutput = 2 << 30
	// KillGrace is the time between SIGTERM and SIGKILL.
	KillGrace = 5 * time.Second
)

// Job is the part of a run that means the same on any machine. It travels to a pool's worker, so its keys must stay.
type Job struct {
	Prompt     string         `json:"prompt"`
	Permission sdk.Permission `json:"permission,omitempty"`
	Ceiling    Ceiling        `json:"ceiling,omitzero"`
	// AnswerCeiling is the part of that which binds a person's answers too: the caller's own level, and the agent's.
	AnswerCeiling Ceiling       `json:"answer_ceiling,omitzero"`
	Timeout       time.Duration `json:"timeout_ns,omitempty"`
	Args          []string      `json:"args,omitempty"`
	session.Commands
	Options Options `json:"options,omitzero"`
	// NeedsCost refuses a runtime whose cost could not be known, as a batch with a limit on its total has to.
	NeedsCost bool `json:"needs_cost,omitempty"`
	// Schema and Images belong to this prompt alone.
	Schema json.RawMessage `json:"schema,omitempty"`
	Images []Image         `json:"images,omitempty"`
	// SystemPrompt is what a submitter's project gave, for a worker. Variables are for that worker's CLI, setup and check alone.
	SystemPrompt string            `json:"system_prompt"`
	Variables    map[string]string `json:"variables,omitempty"`
}

// Spec is a request that has been resolved and checked, for this machine.
type Spec struct {
	Job
	// UUID is offered to the CLI, and gives the run its id.
	UUID    string      `json:"uuid"`
	Project apc.Project `json:"project"`
	Agent   string      `json:"agent"`
	// Runtime is one runtime, or several with commas between, each the fallback of the one before.
	Runtime string `json:"runtime"`
	// Dir is the working directory, an absolute path.
	Dir string `json:"dir"`
	// DirProject is the root of another project that holds Dir, if any. Its lock binds too.
	DirProject string `json:"dir_project,omitempty"`
	// Inherited is the level of the run that this one goes on from, which counts when Permission is empty.
	Inherited  sdk.Permission `json:"inherited"`
	Background bool           `json:"background"`
	// Worktree asks for a new one. A run that goes on from another has that one's, if any.
	Worktree         bool `json:"worktree"`
	InheritsWorktree bool `json:"inherits_worktree,omitempty"`
	// Origin is what that is made from.
	Origin worktree.Origin `json:"origin,omitzero"`
	// WaitForQuota is how long the chain may wait in all when no runtime is left.
	WaitForQuota time.Duration `json:"wait_for_quota,omitempty"`
	Batch        string        `json:"batch,omitempty"`
	// Pool names the pool to run in, and not on this machine.
	Pool string `json:"pool,omitempty"`
	// CopyOf is for the record.
	CopyOf string `json:"copy_of,omitempty"`
	// Parent is the path of the record to go on from.
	Parent string `json:"parent"`
	// Again makes the run one more attempt in the chain that Parent has ended.
	Again bool `json:"again,omitempty"`
	// OnlyCheck tells that the work of that chain is done, so that this attempt starts no CLI.
	OnlyCheck bool `json:"only_check,omitempty"`
	// Spent is what the automatic rounds before this one have used of the budget and the retries.
	Spent Spent `json:"spent,omitzero"`
	// Queue has it wait for Parent's chain to end. KeepsRuntime tells that it is for whichever runtime that ends on.
	Queue        bool `json:"queue,omitempty"`
	KeepsRuntime bool `json:"keeps_runtime,omitempty"`
	// Depth is 1, plus the number of runs that this one is inside. Inside is the id of the nearest.
	Depth  int    `json:"depth"`
	Inside string `json:"inside,omitempty"`

	// NewCommands tells that the request itself has named commands or MCP servers.
	// CommandsNeedFull tells that its caller may do so only on a runtime whose own permission is full.
	NewCommands      bool              `json:"new_commands,omitempty"`
	CommandsNeedFull bool              `json:"commands_need_full,omitempty"`
	Name             string            `json:"name,omitempty"`
	Labels           map[string]string `json:"labels,omitempty"`
	// NewAgent tells that Agent is not the parent's, so that its native session is no use.
	NewAgent bool `json:"new_agent,omitempty"`
	// AgentOnlyReads tells that the agent's tools suggest a level that it does not ask for.
	AgentOnlyReads bool `json:"agent_only_reads,omitempty"`
	// Remarks are warnings that the caller has yet to be told.
	Remarks []string `json:"remarks,omitempty"`
	// Warnings are what the caller has been told already, for the record.
	Warnings []string `json:"warnings,omitempty"`
}

// TimeoutOn returns the timeout on a runtime whose settings have this one, or none.
func (s Spec) TimeoutOn(configured time.Duration) time.Duration {
	if s.Background || s.Check != "" || s.Worktree || s.InheritsWorktree {
		return cmp.Or(s.Timeout, configured, BackgroundTimeout)
	}
	return cmp.Or(s.Timeout, configured, foregroundTimeout)
}

// After returns the spec for a parent that has become known only now. Its level is no wider than before.
func (s Spec) After(parent session.Record) Spec {
	s.Parent = parent.Path
	if s.KeepsRuntime {
		s.Runtime = parent.Runtime
	}
	if s.Inherited != "" && (Ceiling{Level: s.Inherited}).Allows(parent.Permission) {
		s.Inherited = cmp.Or(parent.Permission, s.Inherited)
	} else if s.Permission == "" && s.Inherited == "" {
		s.Ceiling = s.Ceiling.Lowest(Ceiling{Level: parent.Permission, Source: "that session"})
	}
	return s
}

// SplitRuntimes reads a list such as "a, b".
func SplitRuntimes(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
}

// CallsForFallback tells whether a failure is of a kind that another runtime may not have.
func CallsForFallback(kind sdk.FailureKind) bool {
	return slices.Contains([]sdk.FailureKind{sdk.KindNotInstalled, sdk.KindAuth, sdk.KindRateLimit, sdk.KindUnavailable}, kind)
}
