package report

// Some CLIs print a session's id before they have stored anything under it, and refuse to resume it if they are killed then.
// With no id, apx starts a new session with a brief. So such an id is reported only once there is something to resume.

import (
	"cmp"

	"github.com/apx-runtimes/apx/sdk"
)

// SetPendingSession notes the id of a session that the CLI may not have stored yet, and so could not resume.
// The id stays out of the result until it is confirmed.
func (r *Report) SetPendingSession(id string) { r.pendingSession = cmp.Or(r.pendingSession, id) }

// PendingSession returns the id that [Report.SetPendingSession] noted.
func (r *Report) PendingSession() string { return r.pendingSession }

// ConfirmSession reports the pending id. Call it for any output that comes after the CLI has stored the prompt, such as an answer.
func (r *Report) ConfirmSession() []sdk.Event { return r.SetSession(r.pendingSession) }

// ConfirmSessionIfStored reports the pending id if the transcript that read gives has a prompt. It is for a run whose output never confirmed it.
func (r *Report) ConfirmSessionIfStored(read func(emit func(sdk.Message)) error) {
	if r.result.SessionID != "" {
		return
	}
	// What cannot be read cannot be resumed either.
	_ = read(func(message sdk.Message) {
		if message.Role == sdk.RoleUser {
			r.ConfirmSession()
		}
	})
}
