package superagent

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/wire"
)

// What a model is told about a run.

// maxOutput is how much of a reply one tool result has, in bytes.
const maxOutput = 12_000

func (s Scope) resultOfStart(ctx context.Context, started Started, askedForBackground bool) map[string]any {
	if started.Unwatched {
		return unwatchedResult(started.Chain)
	}
	if started.Later {
		return s.laterResult(ctx, started)
	}
	result := resultOf(started.Chain)
	if askedForBackground && !s.HasChat {
		result["note"] = "There is no chat to deliver a later result to, so this call waited for the run."
	}
	return result
}

func (s Scope) laterResult(ctx context.Context, started Started) map[string]any {
	r := started.Record
	result := map[string]any{
		"status": "launched", "background": true, "apc_session": r.ID, "runtime": r.Runtime, "agent": r.Agent, "cwd": r.Cwd, "permission": r.Permission,
		"note": "The result will come to this chat by itself. Tell the user that it has started, and end your turn.",
	}
	addTaskFacts(result, r)
	if !started.Before {
		return result
	}
	if now, err := s.Service.Chain(ctx, r); err == nil {
		result["state"] = now.Record.Status
		delete(result, "waiting_for")
		addTaskFacts(result, now.Record)
	}
	result["note"] = "This same message had started the run before a restart, so it was not started again. " +
		"Its result comes to this chat by itself, and may have come already. Tell the user its state, and end your turn."
	return result
}

// unwatchedResult is for a run that nothing waits for any more.
func unwatchedResult(chain run.Chain) map[string]any {
	result := resultOf(chain)
	result["wait_interrupted"] = true
	result["note"] = "The wait for this run was interrupted, which does not stop a run. The status is the run's own. " +
		"Do not start the same work again unasked; get_session reads it, and cancel_session stops it."
	return result
}

// refreshed returns a stored tool result, with the present state if it is that of an unwatched run.
func (s Scope) refreshed(ctx context.Context, stored string) string {
	var known struct {
		Session     string `json:"apc_session"`
		Interrupted bool   `json:"wait_interrupted"`
	}
	if json.Unmarshal([]byte(stored), &known) != nil || !known.Interrupted {
		return stored
	}
	chain, err := s.Chain(ctx, known.Session)
	if err != nil {
		return Encode(map[string]any{"apc_session": known.Session, "error": "the run was started, and its state cannot be read now: " + err.Error()})
	}
	return Encode(unwatchedResult(chain))
}

// addTaskFacts adds what the status leaves out, as far as it applies to the record.
func addTaskFacts(result map[string]any, r session.Record) {
	result["outcome"] = r.Outcome
	if r.Blocked != "" {
		result["blocked"] = r.Blocked
	}
	if len(r.ProtectedFiles) > 0 {
		result["protected_files"] = r.ProtectedFiles
	}
	if r.CheckPassed != nil {
		result["check_passed"] = *r.CheckPassed
	}
	if r.WaitingFor != "" {
		result["waiting_for"] = r.WaitingFor
	}
	if r.Worktree != "" {
		result["worktree"] = r.Worktree
	}
	if r.Batch != "" {
		result["batch"] = r.Batch
	}
}

// nextSteps keep a model from taking a runtime's own claim of success for the outcome.
var nextSteps = map[session.Outcome]string{
	session.CheckFailed: "The work is not done. Tell the user that its check failed; retry_session tells the runtime why, and checks again.",
	session.NeedsReview: "The work has not passed. Tell the user to read its edits to the protected files, and name them.",
	session.Unchecked:   "The work has not passed as it is now. Tell the user; retry_session checks it again.",
	session.Blocked:     "The work is not done. Put the runtime's reason or question to the user, and send it their answer as a follow-up.",
	session.Unchanged:   "Tell the user that the run changed nothing.",
}

func resultOf(chain run.Chain) map[string]any {
	r := chain.Record
	result := map[string]any{
		"status": r.Status, "background": false, "apc_session": r.Name(), "runtime": r.Runtime, "agent": r.Agent, "cwd": r.Cwd, "permission": r.Permission,
		"exit_code": r.ExitCode, "result": wire.Clip(r.Result, maxOutput), "output": wire.Clip(r.Output, maxOutput), "truncated": len(r.Output) > maxOutput,
		"session_id": r.SessionID, "external_session_path": r.TranscriptPath,
	}
	if failures := chain.Switches(); len(failures) > 0 {
		result["fell_back"] = failures
	}
	r.AddWarnings(chain.Warnings...)
	if len(r.Warnings) > 0 {
		result["warnings"] = r.Warnings
	}
	if r.Sandbox {
		result["sandbox"] = true
	}
	if r.Model != "" {
		result["model"] = r.Model
	}
	if r.Structured != nil && len(r.Structured) <= maxOutput { // a longer one is read in pieces, as output
		result["structured"] = r.Structured
	}
	if len(r.Denied) > 0 {
		result["denied"] = r.Denied[:min(len(r.Denied), 10)]
	}
	addTaskFacts(result, r)
	if r.Worktree != "" {
		result["worktree_note"] = "Any change is in the worktree, until the user brings it into their files with `apx session apply " + r.ID + "`."
	}
	if r.CheckOutput != "" {
		result["check_output"] = r.CheckOutput
	}
	if reason := run.Reason(r); r.Status == session.Completed && reason != "" {
		result["error"] = reason
	}
	if step, has := nextSteps[r.Outcome]; has {
		result["next_step"] = step
	}
	if r.Status != session.Completed && r.Status != session.Running {
		result["error"] = cmp.Or(r.Error, string(r.Status))
		result["error_kind"] = r.ErrorKind
		if r.ResetsAt != nil {
			result["resets_at"] = r.ResetsAt
		}
		result["next_step"] = "Tell the user what happened, and do not switch runtime unasked. " + chain.Hint
	}
	return result
}
