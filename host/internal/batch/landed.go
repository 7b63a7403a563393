package batch

// The log of what has landed. The branch is the truth: a landing goes by its commits' trailers, and brings this log up to them.

import (
	"os"
	"path/filepath"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// landed is a line of that log, with all that is known of one task.
type landed struct {
	UUID   string `json:"uuid"`
	Branch string `json:"branch"`
	// Session is the attempt that the rest is about.
	Session string `json:"session"`
	// Commit is empty for a task that has nothing to land, and for one that LeftOut gives a reason for.
	Commit  string `json:"commit,omitempty"`
	LeftOut string `json:"left_out,omitempty"`
	// Return is the last time that it was sent back. That has been cut short if its session is still the task's latest.
	Return taskReturn `json:"return,omitzero"`
}

func (f Folder) landings() string { return f.path("landed.jsonl") }

// landingFile is for the output of a check that a session's change has broken, or for that change as it was before it was sent back.
func (f Folder) landingFile(session, extension string) string {
	return filepath.Join(f.path("landing"), session+extension)
}

func (f Folder) makeLandingFolder() error { return os.MkdirAll(f.path("landing"), files.PrivateDir) }

const activityFile = "activity"

// noteActivity says what a landing is doing, if it can.
func (f Folder) noteActivity(text string) { _ = files.Swap(f.path(activityFile), []byte(text)) }

// Activity is what the batch's runner last said of a landing that is under way, or "".
func (b Batch) Activity() string {
	text, _ := files.Read(b.folder.path(activityFile)) // As a rule there is none.
	return string(text)
}
