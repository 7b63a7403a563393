package worktree

// Putting HEAD back after a check or a setup has moved it. Its moves would otherwise pass for the run's own.

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/internal/scratch"
)

// position is where the run's repository stood at a checkpoint.
type position struct {
	// Head and Merging are the text of the files HEAD and MERGE_HEAD, and Logged the size of the reflog.
	Head    string `json:"head"`
	Merging string `json:"merging,omitempty"`
	Logged  int64  `json:"logged"`
	Commit  string `json:"commit"`
}

func (w *Worktree) gitFile(name string) string { return filepath.Join(w.Own.GitDir, name) }

// position leaves out the commit, which takes a call of git.
func (w *Worktree) position() position {
	// A file that is missing is as good as an empty one.
	head, _ := files.Read(w.gitFile("HEAD"))
	merging, _ := files.Read(w.gitFile("MERGE_HEAD"))
	return position{Head: string(head), Merging: string(merging), Logged: files.Size(w.gitFile("logs/HEAD"))}
}

// restorePosition does nothing unless the command has moved HEAD. Then all of the change is staged, since the index has moved too.
// Wherever it is stopped, the next call goes on.
func (w *Worktree) restorePosition(ctx context.Context) error {
	was, now := w.Checkpointed, w.position()
	if now.Commit = was.Commit; was == now || was.Commit == "" {
		return nil
	}
	w.unlockIndex()
	if err := w.Own.Dense().Run(ctx, "read-tree", "--reset", w.Saved.To); err != nil {
		return err
	}
	if branch, isOnOne := strings.CutPrefix(strings.TrimSpace(was.Head), "ref: "); isOnOne {
		if err := w.Own.Run(ctx, "update-ref", branch, was.Commit); err != nil {
			return err
		}
	}
	err := errors.Join(files.Write(w.gitFile("HEAD"), []byte(was.Head), files.PrivateFile), scratch.RemoveAll(w.gitFile("MERGE_HEAD")))
	if was.Merging != "" {
		err = errors.Join(err, files.Write(w.gitFile("MERGE_HEAD"), []byte(was.Merging), files.PrivateFile))
	}
	if w.Saved.Unclear == "" { // The run itself has left no rebase unfinished.
		err = errors.Join(err, scratch.RemoveAll(w.gitFile("rebase-merge")), scratch.RemoveAll(w.gitFile("rebase-apply")))
	}
	if err != nil {
		return err
	}
	return os.Truncate(w.gitFile("logs/HEAD"), was.Logged)
}
