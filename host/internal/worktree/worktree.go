// Package worktree gives a run a copy of the user's files, and keeps what it changes.
//
// A worktree is a snapshot, a change, and a repository of its own. Its folder is only where the work happens: it can be given up
// and made again. In the home's folder worktrees, NAME is that folder and NAME.data has all else. The file that describes the
// worktree tells its stage by its name: NAME.creating, then NAME.json, then NAME.removing. Each change of stage is a rename,
// so it works on a full disk.
//
// A worktree's claim is taken before its checkout's lock.
package worktree

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/worktree/redirect"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
	"github.com/apx-runtimes/apx/internal/paths"
)

const format = 2

// What follows a worktree's name in the home.
const (
	folder    = ""
	data      = ".data"
	creating  = ".creating"
	finished  = ".json"
	removing  = ".removing"
	claimFile = ".lock"
)

// folderState says what a worktree's folder has to do with its change.
type folderState string

const (
	// inUse means that the change is whatever the folder holds.
	inUse folderState = "in_use"
	// inCommand means that a setup or a check may have written there since the change was saved, which does not count.
	inCommand folderState = "in_command"
	// givenUp means that there is no folder.
	givenUp folderState = "given_up"
)

// Worktree is a worktree's file. Its name is the id of its first run.
type Worktree struct {
	Format int      `json:"format"`
	Name   string   `json:"name"`
	Own    git.Repo `json:"worktree"`
	// Snapshot is what it was made from.
	Snapshot snapshot.Snapshot `json:"snapshot"`
	// HasBase tells that the user has named the snapshot's commit.
	HasBase bool `json:"has_base,omitempty"`
	// Given is set if it has started from other files than the snapshot's.
	Given Given `json:"given,omitzero"`
	// Start is the commit that the first run found: the snapshot's, or one on top of that with the ground and what the setup wrote.
	Start     string `json:"start"`
	StartTree string `json:"start_tree"`
	// Earlier and IsPassedOn are as in Origin.
	Earlier    string `json:"earlier,omitempty"`
	IsPassedOn bool   `json:"is_passed_on,omitempty"`
	untracked.Patterns
	// Settings are the files that those have brought and that may hold secrets.
	Settings []files.Path `json:"settings,omitempty"`
	// SetUp tells that a setup has run to its end in this folder. Setup is the command for a folder that is made again.
	SetUp bool   `json:"set_up,omitempty"`
	Setup string `json:"setup,omitempty"`
	// Runs has the id of every run that has used it.
	Runs   []string    `json:"runs"`
	Folder folderState `json:"folder"`
	// Saved is the change as it last was. Every object that it needs is in the snapshot or in NAME.data.
	Saved Saved `json:"saved"`
	// Checkpointed is where the run's repository stood when the last check or setup began.
	Checkpointed position `json:"checkpointed,omitzero"`
	// Staged is the tree of the run's index at the time that its folder was given up.
	Staged string `json:"staged,omitempty"`
	// Direct is set for a direct copy.
	Direct *Direct `json:"direct,omitempty"`
	// Undone has the protected files that have been put back after a sandbox.
	Undone []files.Path `json:"undone,omitempty"`
	// Replaces is what the user's repository still has of the format before; see upgrade.go.
	Replaces *linked `json:"replaces,omitempty"`

	// Notes are for the user: what was done about an interrupted apply, and what has been discarded.
	Notes []string `json:"-"`

	home home.Home
	// claim is open while this process has it.
	claim *os.File
	// hasMoved tells that the checkout is no longer where the run's repository looks for it.
	hasMoved bool
	// isFresh tells that nothing has worked in the folder since Saved was read.
	isFresh bool
}

// Path is the worktree's folder, which need not exist.
func (w *Worktree) Path() string { return w.Own.Dir }

// RunDir is where a run works.
func (w *Worktree) RunDir() string { return filepath.Join(w.Own.Dir, w.Snapshot.Prefix) }

// UserDir is the folder that the first run was started for.
func (w *Worktree) UserDir() string { return w.Snapshot.Dir() }

// Checkout is the user's repository.
func (w *Worktree) Checkout() git.Repo { return w.Snapshot.Checkout }

// Data returns the path of one of the worktree's own files, which last as long as it does.
func (w *Worktree) Data(names ...string) string {
	return filepath.Join(w.file(data), filepath.Join(names...))
}

// Redirection makes programs use the folder in place of the user's checkout.
func (w *Worktree) Redirection() redirect.Copy {
	return redirect.Copy{Dir: w.Own.Dir, Checkout: w.Checkout().Dir, Data: filepath.Join(paths.Real(w.Data()), "redirect"), Home: paths.Real(string(w.home))}
}

// Objects is the folder with the objects of its changes.
func (w *Worktree) Objects() string { return w.Data("objects") }

func (w *Worktree) file(extension string) string { return w.home.Path("worktrees", w.Name+extension) }

// firstOf returns the first of these that the home has.
func (w *Worktree) firstOf(extensions ...string) (extension string, found bool, err error) {
	for _, extension := range extensions {
		found, err := paths.Exists(w.file(extension))
		if found || err != nil {
			return extension, found, err
		}
	}
	return "", false, nil
}

// named returns a worktree of which nothing has been read yet.
func named(h home.Home, name string) (*Worktree, error) {
	if name == "" || strings.ContainsAny(name, "./") {
		return nil, fault.Usage.Errorf("%q cannot be the name of a worktree; use a run's id", name)
	}
	return &Worktree{Format: format, Name: name, home: h}, nil
}

// Open returns the worktree with this folder or name.
// Its error is fs.ErrNotExist only if the worktree is gone, or its removal has begun.
func Open(h home.Home, path string) (*Worktree, error) {
	w, err := named(h, filepath.Base(path))
	if err != nil {
		return nil, err
	}
	readErr := w.read(finished)
	if readErr == nil {
		return w, nil
	}
	if !errors.Is(readErr, fs.ErrNotExist) {
		return nil, readErr
	}
	left, found, err := w.firstOf(creating, finished, removing, folder, data)
	switch {
	case err != nil:
		return nil, err
	case !found || left == removing:
		return nil, fault.NotFound.Errorf("the worktree %s has been deleted: %w", w.Name, readErr)
	case left == folder || left == data:
		return nil, fmt.Errorf("the worktree %s is damaged, as %s is missing; take what you need from %s, and delete that", w.Name, w.file(finished), w.file(left))
	}
	return nil, fault.Conflict.Errorf("the worktree %s has not been made to the end; if its run has died, `apx session prune` removes it", w.Name)
}

func (w *Worktree) read(stage string) error {
	text, err := files.Read(w.file(stage))
	if err != nil {
		return fmt.Errorf("the worktree %s cannot be read: %w", w.Name, err)
	}
	stored := Worktree{home: w.home, claim: w.claim}
	err = json.Unmarshal(text, &stored)
	if stored.Format > format {
		return fault.Usage.Errorf("%s has format %d, which is from a newer apx; upgrade this one", w.file(stage), stored.Format)
	}
	if err == nil && stored.Format == linkedFormat {
		err = stored.readLinked(text)
	}
	if err != nil {
		return fmt.Errorf("%s is damaged (%w); mend it, or delete it", w.file(stage), err)
	}
	// Git would take an empty path for the current folder.
	located := filepath.IsAbs(stored.Own.Dir) && filepath.IsAbs(stored.Checkout().Dir) && filepath.IsAbs(stored.Checkout().GitDir)
	if stored.Name != w.Name || !located || filepath.Base(stored.Own.Dir) != w.Name {
		return fmt.Errorf("%s is damaged, as it does not describe this worktree; mend it, or delete it", w.file(stage))
	}
	*w = stored
	w.followCheckout()
	return nil
}

// followCheckout finds a checkout that has been moved, once apx has been used in its new place.
func (w *Worktree) followCheckout() {
	known, err := w.home.Repository(w.Snapshot.Repository)
	if err != nil {
		return
	}
	now, found := git.At(known.Dir)
	if now.GitDir = paths.Real(now.GitDir); found && now.Dir+now.GitDir != w.Checkout().Dir+w.Checkout().GitDir {
		w.Snapshot.Checkout, w.hasMoved = now, true
	}
}

func (w *Worktree) save(stage string) error {
	return files.WriteJSON(w.file(stage), w)
}

// update saves a change to the worktree's file, and makes it in memory only if that has worked.
func (w *Worktree) update(change func(*Worktree)) error {
	updated := *w
	change(&updated)
	if err := updated.save(finished); err != nil {
		return fmt.Errorf("the worktree %s cannot be saved: %w", w.Name, err)
	}
	*w = updated
	return nil
}

// advance moves the worktree from one stage to the next, durably.
func (w *Worktree) advance(from, to string) error {
	if err := os.Rename(w.file(from), w.file(to)); err != nil {
		return err
	}
	return files.SyncFolderOf(w.file(to))
}

// checkCheckout says what can still be done with a change whose checkout is gone.
func (w *Worktree) checkCheckout() error {
	if there, err := paths.Exists(w.Checkout().GitDir); there || err != nil {
		return err
	}
	return fault.NotFound.Errorf("its checkout, %s, is gone; if that has been moved, run this there, and otherwise `apx session diff %s | git apply` brings the change into another",
		w.Checkout().Dir, w.Name)
}

// Modified is when its file or the top of its folder last changed.
func (w *Worktree) Modified() (latest time.Time) {
	for _, path := range []string{w.file(finished), w.Own.Dir} {
		if info, err := os.Stat(path); err == nil && info.ModTime().After(latest) {
			latest = info.ModTime()
		}
	}
	return latest
}

// HasFolder is false if it has been given up, or someone has deleted it.
func (w *Worktree) HasFolder() (bool, error) {
	if here := paths.Real(w.file(folder)); here != paths.Real(w.Own.Dir) {
		return false, fmt.Errorf("the worktree %s is now at %s; move it back", w.Own.Dir, here)
	}
	if w.Folder == givenUp {
		return false, nil
	}
	return paths.Exists(w.Own.Dir)
}

// Claim keeps anyone else from running in the worktree, applying it or deleting it, until Release.
// It reads the worktree's file again, and so can fail as Open does.
func (w *Worktree) Claim() error {
	claim, err := files.TryLock(w.file(claimFile))
	if errors.Is(err, files.ErrLocked) {
		return fault.Conflict.Errorf("the worktree of %s is in use by a run, an apply or a prune; try again when that has ended", w.Name)
	}
	if err != nil {
		return fmt.Errorf("the worktree of %s cannot be claimed: %w", w.Name, err)
	}
	current, err := Open(w.home, w.Name)
	if err != nil {
		dropClaim(claim)
		return err
	}
	*w = *current
	w.claim = claim
	return nil
}

// IsClaimed tells whether any process has the claim, and is true also if that cannot be told.
func (w *Worktree) IsClaimed() bool {
	held, err := files.Held(w.file(claimFile))
	return held || err != nil
}

// OpenClaimed is Open and then Claim.
func OpenClaimed(h home.Home, path string) (*Worktree, error) {
	w, err := Open(h, path)
	if err == nil {
		err = w.Claim()
	}
	if err != nil {
		return nil, err
	}
	return w, nil
}

// Release ends the claim, if this process has it. It may be called on nil.
func (w *Worktree) Release() {
	if w != nil {
		w.claim.Close()
	}
}

// dropClaim ends a claim on what may be no worktree, and leaves no file for it.
func dropClaim(claim *os.File) {
	_ = os.Remove(claim.Name()) // Otherwise RemoveUnfinished does.
	claim.Close()
}

// AddRun notes a run that is about to use the worktree. The caller has the claim.
func (w *Worktree) AddRun(ctx context.Context, id string) error {
	// What a check has written would otherwise hide the run's work.
	if err := w.Rollback(ctx); err != nil {
		return err
	}
	return w.update(func(w *Worktree) { w.Runs = append(w.Runs, id) })
}
