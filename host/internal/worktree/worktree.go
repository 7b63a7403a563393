// Package worktree gives a run a copy of the user's files in a git worktree, and brings its change back.
//
// Beside a worktree's folder, worktrees/NAME, is the file that describes it. The file's name tells the worktree's stage:
// NAME.creating, then NAME.json, then NAME.removing. Each change of stage is a rename, so it works on a full disk,
// and a release of apx that knows only NAME.json never sees half a worktree.
//
// Locks are taken in this order: a worktree's claim, its checkout's apply lock, its repository's registration lock.
package worktree

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
)

const format = 1

// What follows a worktree's name in the home.
const (
	folder    = ""
	creating  = ".creating"
	finished  = ".json"
	removing  = ".removing"
	claimFile = ".lock"
)

// Worktree is a worktree's file. Its name is the id of its first run.
type Worktree struct {
	Format int      `json:"format"`
	Name   string   `json:"name"`
	Own    checkout `json:"worktree"`
	User   checkout `json:"checkout"`
	// Prefix is the run's folder within the repository.
	Prefix string `json:"prefix"`
	// Base is a commit of the files that the first run found: the user's as they were, or those of a commit, after any setup.
	Base string `json:"base"`
	// Earlier is as in Origin.
	Earlier string `json:"earlier,omitempty"`
	// SetUp tells that a setup has run to its end.
	SetUp bool `json:"set_up,omitempty"`
	// Branched is the tree of the worktree's files when CommitTo last put them on a branch.
	Branched string `json:"branched,omitempty"`
	// Runs has the id of every run that has used it.
	Runs []string `json:"runs"`
	// BeforeCheck is the standing checkpoint, if there is one: a commit of the worktree's files.
	BeforeCheck string `json:"checkpoint,omitempty"`
	// Notes are for the user: what Create did about an interrupted apply, and what Rollback has discarded.
	Notes []string `json:"-"`

	home home.Home
}

// Path is the worktree's folder.
func (w *Worktree) Path() string { return w.Own.Dir }

// RunDir is where a run works.
func (w *Worktree) RunDir() string { return filepath.Join(w.Own.Dir, w.Prefix) }

// UserDir is the folder that the first run was started for.
func (w *Worktree) UserDir() string { return filepath.Join(w.User.Dir, w.Prefix) }

func (w *Worktree) branch() string { return "apx/" + w.Name }

func (w *Worktree) branchRef() string { return "refs/heads/" + w.branch() }

// appliedRef has the worktree's files as far as they have been brought into the checkout; at first it is Base.
func (w *Worktree) appliedRef() string { return "refs/apx-applied/" + w.Name }

// checkpointRef keeps git from collecting the checkpoint, and what each Rollback has discarded.
func (w *Worktree) checkpointRef() string { return "refs/apx-checkpoint/" + w.Name }

func (w *Worktree) file(extension string) string { return w.home.Path("worktrees", w.Name+extension) }

// firstOf returns the first of these that the home has.
func (w *Worktree) firstOf(extensions ...string) (extension string, found bool, err error) {
	for _, extension := range extensions {
		found, err := exists(w.file(extension))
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
	left, found, err := w.firstOf(creating, finished, removing, folder)
	switch {
	case err != nil:
		return nil, err
	case !found || left == removing:
		return nil, fault.NotFound.Errorf("the worktree %s has been deleted: %w", w.Name, readErr)
	case left == folder:
		return nil, fmt.Errorf("the worktree %s is damaged, as %s is missing; take what you need from its folder, and delete that", w.Name, w.file(finished))
	}
	return nil, fault.Conflict.Errorf("the worktree %s has not been made to the end; if its run has died, `apx session prune` removes it", w.Name)
}

func (w *Worktree) read(stage string) error {
	data, err := files.Read(w.file(stage))
	if err != nil {
		return fmt.Errorf("the worktree %s cannot be read: %w", w.Name, err)
	}
	stored := Worktree{home: w.home}
	err = json.Unmarshal(data, &stored)
	if stored.Format > format {
		return fault.Usage.Errorf("%s has format %d, which is from a newer apx; upgrade this one", w.file(stage), stored.Format)
	}
	if err != nil {
		return fmt.Errorf("%s is damaged (%w); mend it, or delete it", w.file(stage), err)
	}
	// Git would take an empty path for the current folder, and Remove deletes the registration.
	located := filepath.IsAbs(stored.Own.Dir) && filepath.IsAbs(stored.User.Dir) && filepath.IsAbs(stored.User.GitDir)
	if stored.Name != w.Name || !located || !isRegistration(stored.Own.GitDir) {
		return fmt.Errorf("%s is damaged, as it does not describe this worktree; mend it, or delete it", w.file(stage))
	}
	*w = stored
	return nil
}

// isRegistration tells whether a path has the form of a worktree's own git folder.
func isRegistration(gitDir string) bool {
	return filepath.IsAbs(gitDir) && filepath.Base(filepath.Dir(gitDir)) == "worktrees"
}

func (w *Worktree) save(stage string) error {
	data, err := files.EncodeJSON(w)
	if err != nil {
		return err
	}
	return files.Write(w.file(stage), data, files.PrivateFile)
}

// advance moves the worktree from one stage to the next, durably.
func (w *Worktree) advance(from, to string) error {
	if err := os.Rename(w.file(from), w.file(to)); err != nil {
		return err
	}
	parent, err := os.Open(w.home.Path("worktrees"))
	if err != nil {
		return err
	}
	defer parent.Close()
	return parent.Sync()
}

// Exists tells whether its folder is still there.
func (w *Worktree) Exists() (bool, error) {
	present, err := exists(w.Own.Dir)
	if present || err != nil {
		return present, err
	}
	moved, err := exists(w.file(folder))
	if moved {
		return false, fmt.Errorf("the worktree %s is now at %s; move it back", w.Own.Dir, w.file(folder))
	}
	return false, err
}

// Claim keeps anyone else from running in the worktree, applying it or deleting it, until the file is closed.
// It reads the worktree's file again, and so can fail as Open does.
func (w *Worktree) Claim() (*os.File, error) {
	claim, err := files.TryLock(w.file(claimFile))
	if errors.Is(err, files.ErrLocked) {
		return nil, fault.Conflict.Errorf("the worktree of %s is in use by a run, an apply or a prune; try again when that has ended", w.Name)
	}
	if err != nil {
		return nil, fmt.Errorf("the worktree of %s cannot be claimed: %w", w.Name, err)
	}
	current, err := Open(w.home, w.Name)
	if err != nil {
		dropClaim(claim)
		return nil, err
	}
	*w = *current
	return claim, nil
}

// dropClaim ends a claim on what may be no worktree, and leaves no file for it.
func dropClaim(claim *os.File) {
	_ = os.Remove(claim.Name()) // else RemoveUnfinished does
	claim.Close()
}

// AddRun notes a run that is about to use the worktree. The caller has the claim, and has called Rollback:
// a checkpoint that still stood would hide the run's work.
func (w *Worktree) AddRun(id string) error {
	if w.BeforeCheck != "" {
		return fmt.Errorf("what a check wrote in the worktree of %s has not been undone, so no run can use it", w.Name)
	}
	w.Runs = append(w.Runs, id)
	return w.save(finished)
}

// realHome is the home as git names it. A snapshot may be the first thing that a user does, so it makes the home.
func (w *Worktree) realHome() (string, error) {
	if err := os.MkdirAll(string(w.home), files.PrivateDir); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(string(w.home))
}

// exists does not follow a link at path.
func exists(path string) (bool, error) {
	_, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return false, nil
	}
	return err == nil, err
}
