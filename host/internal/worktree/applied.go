package worktree

// The log of a worktree's applies. It says only what was written. Whether that still holds is for package apply to judge.

import (
	"bytes"
	"encoding/json"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
)

// Apply is one entry of that log.
type Apply struct {
	// Branch is empty for an apply to the checkout's files.
	Branch string `json:"branch,omitempty"`
	// Head is the commit that the checkout or the branch was at.
	Head  string        `json:"head"`
	Files []AppliedFile `json:"files"`
}

// AppliedFile is one file that an apply has changed.
type AppliedFile struct {
	Path files.Path `json:"path"`
	// From and To are the run's two versions. Base is the one that had been applied before, or else From.
	From git.Entry `json:"from,omitzero"`
	Base git.Entry `json:"base,omitzero"`
	To   git.Entry `json:"to,omitzero"`
	// Before and After are the user's.
	Before git.Entry `json:"before,omitzero"`
	After  git.Entry `json:"after,omitzero"`
}

func (w *Worktree) appliesLog() string { return w.Data("applied.jsonl") }

// Applies returns the log, oldest first. A torn entry is left out, which makes its files count as unapplied.
func (w *Worktree) Applies() (all []Apply, err error) {
	text, err := files.ReadOptional(w.appliesLog())
	for line := range bytes.Lines(text) {
		var apply Apply
		if json.Unmarshal(line, &apply) == nil {
			all = append(all, apply)
		}
	}
	return all, err
}

// NoteApply adds to the log. The caller has the claim.
func (w *Worktree) NoteApply(apply Apply) error {
	return files.AppendJSON(w.appliesLog(), apply)
}
