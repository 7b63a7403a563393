package worktree

import (
	"context"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
)

// The messages of the commits that a worktree may start from, above the user's own.
const (
	uncommittedMessage = "Uncommitted changes at the start of an apx run"
	setupMessage       = "What the setup wrote"
)

// Origin is what a new worktree is made from. The zero value is the user's files as they are, without the ignored ones.
type Origin struct {
	// Base is a commit to start from.
	Base string `json:"base,omitempty"`
	// Copy has patterns for untracked files to bring in, relative to CopyFrom if that is in the repository, and else to its root.
	Copy     []string `json:"copy,omitempty"`
	CopyFrom string   `json:"copy_from,omitempty"`
	// Archive is a file with such files from another machine; see Source.ArchiveCopies.
	Archive string `json:"archive,omitempty"`
	// Earlier is the tree that a session began with on another machine. Where Base differs from it, that is the session's work, which no setup may change.
	Earlier string `json:"earlier,omitempty"`
	// Source, if set, spares looking for the repository.
	Source *Source `json:"source,omitempty"`
}

func (o Origin) locate(ctx context.Context, dir string) (user checkout, prefix string, err error) {
	if o.Source != nil {
		return o.Source.In, o.Source.Prefix, nil
	}
	return locate(ctx, dir)
}

// ResolveBase returns the commit that ref names in dir's repository.
func ResolveBase(ctx context.Context, dir, ref string) (string, error) {
	var commit string
	var err error
	if !strings.HasPrefix(ref, "-") {
		commit, err = checkout{Dir: dir}.resolve(ctx, ref+"^{commit}")
	}
	if err == nil && commit == "" {
		return "", fault.Usage.Errorf("--base %q names no commit in the repository of %s; fetch it, or see `git branch --all`", ref, dir)
	}
	return commit, err
}

// Snapshot returns a commit of the files of dir's repository as they are, for several worktrees to start from.
// The notes say what it did about an interrupted apply. Nothing refers to the commit until a worktree does, so git keeps it for two weeks.
func Snapshot(ctx context.Context, h home.Home, dir string) (commit string, notes []string, err error) {
	w := &Worktree{home: h}
	w.User, _, err = locate(ctx, dir)
	if err != nil {
		return "", nil, err
	}
	commit, _, err = w.commitUserFiles(ctx)
	return commit, w.Notes, err
}

func (w *Worktree) commitUserFiles(ctx context.Context) (commit, tree string, err error) {
	tree, err = w.userFilesBetweenApplies(ctx)
	if err != nil {
		return "", "", err
	}
	head, err := w.User.git(ctx, "rev-parse", "HEAD", "HEAD^{tree}")
	if err != nil {
		return "", "", err
	}
	commit, committed, _ := strings.Cut(head, "\n")
	if tree != committed {
		commit, err = w.User.commit(ctx, tree, uncommittedMessage, commit)
	}
	return commit, tree, err
}

// AcceptSetup makes what has been written since Checkpoint part of what the worktree started from, and so no part of its change.
// In a worktree that had a change already the two could not be told apart, so there it is undone. The caller has the claim.
func (w *Worktree) AcceptSetup(ctx context.Context) error {
	untouched, err := w.Own.ask(ctx, "diff-tree", "-r", "--quiet", w.Base, w.BeforeCheck)
	if err != nil {
		return err
	}
	base := w.Base
	if untouched {
		base, err = w.moveBase(ctx)
	} else {
		err = w.Rollback(ctx)
	}
	if err != nil {
		return err
	}
	updated := *w
	updated.Base = base
	updated.BeforeCheck = ""
	updated.SetUp = true
	if err := updated.save(finished); err != nil {
		return err
	}
	*w = updated
	return nil
}

// moveBase commits the files on the worktree's branch, so that the model finds nothing to revert.
func (w *Worktree) moveBase(ctx context.Context) (string, error) {
	ignored, err := w.Own.list(ctx, "ls-files", "--others", "--ignored", "--exclude-standard", "-z")
	if err != nil {
		return "", err
	}
	isRepository := func(path string) bool { return strings.HasSuffix(path, "/") }
	if err := w.Own.leaveOut(slices.DeleteFunc(ignored, isRepository)); err != nil {
		return "", err
	}
	if err := w.restoreEarlierWork(ctx); err != nil {
		return "", err
	}
	taken, err := w.Own.snapshot(ctx, "")
	if err != nil {
		return "", err
	}
	same, err := w.Own.ask(ctx, "diff-tree", "-r", "--quiet", w.Base, taken.tree)
	if err != nil || same {
		return w.Base, err
	}
	commit, err := w.Own.commit(ctx, taken.tree, setupMessage, w.Base)
	if err != nil {
		return "", err
	}
	if err := w.Own.run(ctx, "reset", "--mixed", "--quiet", commit); err != nil {
		return "", err
	}
	return commit, w.Own.setRef(ctx, w.appliedRef(), commit)
}
