package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/worktree/checkout"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
	"github.com/apx-runtimes/apx/internal/paths"
)

// cleanUpTime limits the work that goes on after a context has ended. What is not done by then is left for a later process.
const cleanUpTime = 10 * time.Second

// Origin is what a new worktree is made from. The zero value is the user's files as they are, without the ignored ones.
type Origin struct {
	// Base is a commit to start from.
	Base string `json:"base,omitempty"`
	untracked.Patterns
	// Archive is a file with such untracked files from another machine.
	Archive string `json:"archive,omitempty"`
	// Earlier is the tree that a session began with on another machine. Where the snapshot differs from it, that is the session's work,
	// which no setup may change.
	Earlier string `json:"earlier,omitempty"`
	// Snapshot is set if the files have been read already, for several runs.
	Snapshot *snapshot.Snapshot `json:"snapshot,omitempty"`
	// Ground, if set, takes the place of the snapshot's files.
	Ground *Ground `json:"ground,omitempty"`
	// IsPassedOn tells that the folder will go to another run when this one has ended.
	IsPassedOn bool `json:"is_passed_on,omitempty"`

	// isDirect tells that the folder need not be in a repository.
	isDirect bool
}

// Locate refuses an origin that no worktree can be made from, and turns its base into a commit.
// Of the snapshot that has yet to be taken, if any, it returns the checkout and the prefix.
func (o *Origin) Locate(ctx context.Context, dir string) (source snapshot.Snapshot, err error) {
	if o.Snapshot != nil {
		return source, nil
	}
	source.Checkout, source.Prefix, err = checkout.Locate(ctx, dir)
	if err == nil && o.Base != "" {
		o.Base, err = checkout.ResolveBase(ctx, source.Checkout, o.Base)
	}
	return source, err
}

// Take returns the snapshot for a run in dir, and keeps it for as long as holder; see snapshot.Hold. The notes are for the user.
func (o Origin) Take(ctx context.Context, h home.Home, dir, holder string) (snapshot.Snapshot, []string, error) {
	if o.Snapshot != nil {
		return *o.Snapshot, nil, o.Snapshot.Hold(ctx, holder)
	}
	locate := checkout.Locate
	if o.isDirect {
		locate = func(ctx context.Context, dir string) (git.Repo, string, error) {
			return checkout.LocateAny(ctx, h, dir)
		}
	}
	user, prefix, err := locate(ctx, dir)
	if err != nil {
		return snapshot.Snapshot{}, nil, err
	}
	return snapshot.Take(ctx, h, user, prefix, o.Base, holder)
}

// Create makes a worktree of the repository that holds dir. It changes nothing in that repository.
// It returns with the claim held. If the name is taken, its error is a fault.Conflict.
// After any error nothing of it is left, or else only what RemoveUnfinished removes.
func Create(ctx context.Context, h home.Home, name, dir string, origin Origin) (*Worktree, error) {
	return create(ctx, h, name, func(w *Worktree) error {
		if err := w.describe(ctx, dir, origin); err != nil {
			return err
		}
		w.Folder, w.isFresh = inUse, true
		return w.makeFolder(ctx, origin.Archive)
	})
}

// CreateWithoutFolder is Create for a change that is made elsewhere.
func CreateWithoutFolder(ctx context.Context, h home.Home, name string, origin Origin) (*Worktree, error) {
	return create(ctx, h, name, func(w *Worktree) error { return w.describe(ctx, "", origin) })
}

func create(ctx context.Context, h home.Home, name string, build func(*Worktree) error) (*Worktree, error) {
	w, err := named(h, name)
	if err != nil {
		return nil, err
	}
	if err := w.claimUnused(ctx); err != nil {
		return nil, err
	}
	if _, err := removeLeftovers(ctx, h, name); err != nil {
		dropClaim(w.claim)
		return nil, fault.Conflict.Errorf("what is left of an earlier worktree %s is in the way: %w", name, err)
	}
	if err = build(w); err == nil {
		err = w.save(creating)
	}
	if err == nil {
		err = w.advance(creating, finished)
	}
	if err != nil {
		cleanUp, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
		defer cancel()
		_ = w.dismantle(cleanUp, creating) // RemoveUnfinished tries again.
		dropClaim(w.claim)
		return nil, fmt.Errorf("the worktree was not made: %w", err)
	}
	return w, nil
}

// claimUnused waits for whoever is making or removing a worktree of the same name.
func (w *Worktree) claimUnused(ctx context.Context) error {
	return poll.Until(ctx, func() (done bool, err error) {
		if err := w.checkUnfinished(); err != nil {
			return false, err
		}
		if w.claim, err = files.TryLock(w.file(claimFile)); errors.Is(err, files.ErrLocked) {
			return false, nil
		}
		if err = cmp.Or(err, w.checkUnfinished()); err != nil {
			w.Release()
		}
		return true, err
	})
}

func (w *Worktree) checkUnfinished() error {
	taken, err := paths.Exists(w.file(finished))
	if taken {
		return fault.Conflict.Errorf("the worktree %s exists already; continue its session, or start a run with another id", w.Name)
	}
	return err
}

// describe fills in all that does not need a folder.
func (w *Worktree) describe(ctx context.Context, dir string, origin Origin) (err error) {
	// An empty file is enough to mark all that has this name as unfinished.
	if err := os.WriteFile(w.file(creating), nil, files.PrivateFile); err != nil {
		return err
	}
	w.Own.Dir = paths.Real(w.file(folder))
	if err := w.makeData(); err != nil {
		return err
	}
	if w.Snapshot, w.Notes, err = origin.Take(ctx, w.home, dir, w.Data()); err != nil {
		return err
	}
	w.HasBase, w.Patterns, w.Earlier, w.IsPassedOn = origin.Base != "", origin.Patterns, origin.Earlier, origin.IsPassedOn
	w.Start, w.StartTree, w.Folder = w.Snapshot.Commit, w.Snapshot.Tree, givenUp
	if origin.Ground != nil && origin.Ground.Tree != w.Snapshot.Tree {
		if err := w.startOn(ctx, *origin.Ground); err != nil {
			return err
		}
	}
	w.Saved = Saved{From: w.StartTree, To: w.StartTree, Whole: w.StartTree}
	w.followCheckout() // The snapshot may be a batch's, from hours ago.
	return nil
}

func (w *Worktree) makeData() error {
	w.Own = git.Repo{Dir: w.Own.Dir, GitDir: w.Data("git")}
	return os.MkdirAll(filepath.Join(w.Objects(), "pack"), files.PrivateDir)
}
