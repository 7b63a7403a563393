// Package session writes, finds and lists the records of runs.
package session

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/sdk"
)

// Format is the record format that this apx writes. The Node APX's records have none, and read as 0.
const Format = 1

// Status is how a run stands.
type Status string

// The statuses of a record.
const (
	Running     Status = "running"
	Completed   Status = "completed"
	Failed      Status = "failed"
	TimedOut    Status = "timed_out"
	Cancelled   Status = "cancelled"
	Interrupted Status = "interrupted"
)

// Statuses lists them all.
var Statuses = []Status{Running, Completed, Failed, TimedOut, Cancelled, Interrupted}

// ParseStatus reads a status as a user types it. Empty text gives the empty Status.
func ParseStatus(typed string) (Status, error) {
	status := Status(asKeyword(typed))
	if status != "" && !slices.Contains(Statuses, status) {
		return "", fault.Usage.Errorf("%q is not a status; use one of %s", typed, fault.Choices(Statuses))
	}
	return status, nil
}

func asKeyword(typed string) string {
	return strings.NewReplacer("-", "_", " ", "_", "canceled", "cancelled").Replace(strings.ToLower(typed))
}

// Relation is how a run continues its parent.
type Relation string

// The relations of a record.
const (
	FollowUp Relation = "follow_up"
	Fallback Relation = "fallback"
	Handoff  Relation = "handoff"
	// Retry asks the same runtime again, within one chain.
	Retry Relation = "retry"
)

// The failures that no plugin reports.
const (
	// KindSetup is that of a run's setup.
	KindSetup sdk.FailureKind = "setup"
	// KindConflict means that the edits of a sandboxed run clash with the user's own work.
	KindConflict sdk.FailureKind = "conflict"
)

// Wait is what a run can wait for.
type Wait string

// ForSlot is for max_parallel, and for the turn before in the same session. ForQuota is for a reset, ForAnswer for a person,
// and ForWorker for a machine of a pool.
const (
	ForSlot   Wait = "slot"
	ForQuota  Wait = "quota"
	ForAnswer Wait = "answer"
	ForWorker Wait = "worker"
)

// Record is one run. docs/formats.md describes each key.
type Record struct {
	Format         int             `yaml:"format" json:"format"`
	ID             string          `yaml:"id" json:"id"`
	Agent          string          `yaml:"agent" json:"agent"`
	Runtime        string          `yaml:"runtime" json:"runtime"`
	Status         Status          `yaml:"status" json:"status"`
	Started        time.Time       `yaml:"started" json:"started"`
	Completed      *time.Time      `yaml:"completed" json:"completed"`
	ExitCode       *int            `yaml:"exit_code" json:"exit_code"`
	Result         string          `yaml:"result" json:"result"`
	ErrorKind      sdk.FailureKind `yaml:"error_kind" json:"error_kind"`
	Error          string          `yaml:"error" json:"error"`
	ResetsAt       *time.Time      `yaml:"resets_at" json:"resets_at"`
	Cwd            string          `yaml:"cwd" json:"cwd"`
	Permission     sdk.Permission  `yaml:"permission" json:"permission"`
	Denied         []string        `yaml:"denied" json:"denied"`
	SessionID      string          `yaml:"session_id" json:"session_id"`
	TranscriptPath string          `yaml:"external_session_path" json:"external_session_path"`
	Parent         string          `yaml:"parent" json:"parent"`
	Relation       Relation        `yaml:"relation" json:"relation"`
	Worktree       string          `yaml:"worktree" json:"worktree"`
	Plugin         string          `yaml:"plugin" json:"plugin"`
	PluginVersion  string          `yaml:"plugin_version" json:"plugin_version"`
	PluginSHA256   string          `yaml:"plugin_sha256" json:"plugin_sha256"`
	InputTokens    *int64          `yaml:"input_tokens" json:"input_tokens"`
	OutputTokens   *int64          `yaml:"output_tokens" json:"output_tokens"`
	CostUSD        *float64        `yaml:"cost_usd" json:"cost_usd"`
	// CostComputed tells that the cost is from the user's prices, and not from the CLI.
	CostComputed bool   `yaml:"cost_computed,omitempty" json:"cost_computed"`
	Model        string `yaml:"model" json:"model"`
	// WorkSeconds is how long its setup, its CLI and its check took, without any wait for a slot, a quota or a worker.
	WorkSeconds float64 `yaml:"work_seconds,omitempty" json:"work_seconds"`
	// Title is what the user has named the run. See Name for how they refer to it.
	Title    string            `yaml:"name" json:"name"`
	Labels   map[string]string `yaml:"labels" json:"labels"`
	Warnings []string          `yaml:"warnings" json:"warnings"`
	// WaitingFor is set while a run that is running does no work.
	WaitingFor Wait `yaml:"waiting_for" json:"waiting_for"`
	// WaitingReason says why no worker has taken it.
	WaitingReason string `yaml:"waiting_reason,omitempty" json:"waiting_reason"`
	// Pool is the pool that it was sent to, and Worker the machine there that has taken it.
	Pool   string `yaml:"pool,omitempty" json:"pool"`
	Worker string `yaml:"worker,omitempty" json:"worker"`
	// CopyOf is set in a worker's own record of a task that this same home has sent, and names the record that counts for it.
	CopyOf  string `yaml:"copy_of,omitempty" json:"-"`
	Verdict `yaml:",inline"`
	// Blocked is the reason or the question with which the model has stopped.
	Blocked string `yaml:"blocked,omitempty" json:"blocked"`
	// Task is the start of the prompt that a run began with, for a later attempt, whose own may be apx's.
	Task  string `yaml:"task,omitempty" json:"-"`
	Batch string `yaml:"batch" json:"batch"`
	// Issue is the address of the one that it is for.
	Issue   string `yaml:"issue,omitempty" json:"issue"`
	Sandbox bool   `yaml:"sandbox" json:"sandbox"`
	// Credential is empty without a sandbox.
	Credential Credential `yaml:"credential,omitempty" json:"credential"`
	// Files are the first of those that changed while its CLI ran, and Commit is what was checked out as that began.
	Files  []string `yaml:"files,omitempty" json:"files"`
	Commit string   `yaml:"commit,omitempty" json:"commit"`
	// User and Host are who started it, and where.
	User string `yaml:"user,omitempty" json:"user"`
	Host string `yaml:"host,omitempty" json:"host"`
	// Questions has the first of them, each cut to a line. The service gives the open ones whole.
	Questions []Question `yaml:"questions,omitempty" json:"questions"`
	// IsStructured tells that the reply is JSON that fits the run's schema. It is not stored twice, since a header must stay small.
	IsStructured bool `yaml:"structured" json:"-"`
	// Unknown holds the keys that a person or a later apx added.
	Unknown map[string]yaml.Node `yaml:",inline" json:"-"`

	// Outcome is OwnOutcome, until the service has made it that of the whole run. OutcomeOf then names any later record that decides it.
	Outcome   Outcome `yaml:"-" json:"outcome"`
	OutcomeOf string  `yaml:"-" json:"outcome_of"`

	Path   string `yaml:"-" json:"path"`
	Prompt string `yaml:"-" json:"prompt"`
	Output string `yaml:"-" json:"output"`
	// Structured is Output again, if it is structured.
	Structured json.RawMessage `yaml:"-" json:"structured"`
	// CheckOutput is the end of the check's log, for a record that the service has read whole.
	CheckOutput string `yaml:"-" json:"check_output"`
}

// Standing is the outcome, with what a run that does no work is waiting for.
func (r Record) Standing() string {
	if r.WaitingFor != "" {
		return fmt.Sprintf("%s (waiting for %s)", r.Outcome, r.WaitingFor)
	}
	return string(r.Outcome)
}

// SetOutput sets the reply. IsStructured must be known.
func (r *Record) SetOutput(reply string) {
	r.Output = reply
	r.Structured = nil
	if r.IsStructured && json.Valid([]byte(reply)) { // a person may have edited it
		r.Structured = json.RawMessage(reply)
	}
}

// WarningLine is a warning as a record has it. The YAML library does not read back every text of several lines.
func WarningLine(warning string) string { return plain.Line(warning, 1000) }

// AddWarnings adds those that the record lacks, as far as a header has room for them.
func (r *Record) AddWarnings(warnings ...string) {
	const most = 100
	for _, warning := range warnings {
		warning = WarningLine(warning)
		if len(r.Warnings) < most && !slices.Contains(r.Warnings, warning) {
			r.Warnings = append(r.Warnings, warning)
		}
	}
}

// FilesGuessed is the warning of a run in a repository whose files git has not listed.
const FilesGuessed = "git could not tell which files it changed, so the record has only those that its tools named"

// ListedPath is a path as a record has it.
func ListedPath(path string) string { return plain.Line(path, 300) }

// SetFiles keeps as many of them as a header has room for, and warns of the rest.
func (r *Record) SetFiles(paths []string) {
	const most = 1000
	r.Files = []string{}
	for _, path := range paths[:min(len(paths), most)] {
		r.Files = append(r.Files, ListedPath(path))
	}
	if len(paths) > most {
		r.AddWarnings(fmt.Sprintf("it changed %d files, and the record lists the first %d; --file finds it only by those", len(paths), most))
	}
}

// ForJSON returns the record as JSON should have it: with its own outcome, and no null for a list.
func (r Record) ForJSON() Record {
	r.Outcome = r.OwnOutcome()
	r.Denied = append([]string{}, r.Denied...)
	r.Warnings = append([]string{}, r.Warnings...)
	r.Files = append([]string{}, r.Files...)
	r.ProtectedFiles = append([]string{}, r.ProtectedFiles...)
	r.Questions = append([]Question{}, r.Questions...)
	if r.Labels == nil {
		r.Labels = map[string]string{}
	}
	return r
}

const (
	fence         = "---"
	promptHeading = "## Prompt"
	replyHeading  = "## Reply"
	maxHeader     = 1 << 20
)

// Now is the time as a record keeps it.
func Now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

// ProjectID is the apx_id of the project that the record belongs to.
func (r Record) ProjectID() string {
	return filepath.Base(filepath.Join(r.Path, "../../../.."))
}

// Name is how a user can name exactly this session. The Node APX's ids repeat across agents.
func (r Record) Name() string {
	if r.Format == 0 {
		return filepath.Base(filepath.Join(r.Path, "../..")) + "/" + r.ID
	}
	return r.ID
}

// MayBeUnfinished tells whether the record's final write may be still to come. A run that was closed says completed
// before that, and one that was recovered without its plugin waits for a reader that has it. The journal knows.
func (r Record) MayBeUnfinished() bool {
	return r.Format > 0 && (r.Status == Running || r.ExitCode == nil || r.ErrorKind == sdk.KindPlugin)
}

// Subject is a record's name, or else the start of its run's prompt, on one line of about limit bytes.
func (r Record) Subject(limit int) string {
	text := cmp.Or(r.Title, r.Task, r.Prompt)
	if text == "" {
		text = promptStart(r.Path)
	}
	return plain.Line(text, limit)
}

// Credential says where the CLI's key or login was, for a run in the sandbox.
type Credential string

const (
	// Outside means that the CLI had only placeholders for its keys.
	Outside Credential = "outside"
	// Inside means that it had a login, or may have had a key.
	Inside Credential = "inside"
)
