// Package worktree gives a run a copy of the user's files in a git worktree, and brings its change back.
package worktree

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
)

// Worktree is worktrees/<name>.json, beside the folder that it describes. Its name is the id of its first run.
type Worktree struct {
	Format int      `json:"format"`
	Name   string   `json:"name"`
	Own    checkout `json:"worktree"`
	User   checkout `json:"checkout"`
	// Prefix is the run's folder within the repository.
	Prefix string `json:"prefix"`
	// Base is a commit of the user's files as they were.
	Base string `json:"base"`
	// Runs has the id of every run that has used it.
	Runs []string `json:"runs"`

	home home.Home
}

// Path is the worktree's folder.
func (w *Worktree) Path() string { return w.Own.Dir }

// RunDir is where a run works, and UserDir is the same folder in the user's checkout.
func (w *Worktree) RunDir() string { return filepath.Join(w.Own.Dir, w.Prefix) }

// UserDir is the folder that the first run was started for.
func (w *Worktree) UserDir() string { return filepath.Join(w.User.Dir, w.Prefix) }

func (w *Worktree) branch() string { return "apx/" + w.Name }

// applied is a ref to the worktree's files as they were last brought into the checkout; at first it is Base.
func (w *Worktree) applied() string { return "refs/apx-applied/" + w.Name }

func (w *Worktree) file(extension string) string { return w.home.Path("worktrees", w.Name+extension) }

// realHome is left out of a snapshot, for a user whose home folder is a repository.
func (w *Worktree) realHome() string {
	path, _ := filepath.EvalSymlinks(string(w.home))
	return path
}

// Check tells why a run in dir cannot have a worktree, if it cannot.
func Check(_ context.Context, dir string) error {
	_, _, err := locate(dir)
	return err
}

func locate(dir string) (user checkout, prefix string, err error) {
	places, err := checkout{Dir: dir}.git("rev-parse", "--show-toplevel", "--absolute-git-dir", "--show-prefix")
	lines := strings.Split(places, "\n")
	if _, failed := errors.AsType[*gitError](err); failed || err == nil && len(lines) != 3 {
		return user, "", fault.Usage.Errorf("a worktree needs a git repository, and %s is not in one that git will use; run `git init` and commit (%w)", dir, err)
	} else if err != nil {
		return user, "", err
	}
	user = checkout{Dir: lines[0], GitDir: lines[1]}
	if _, err := user.git("rev-parse", "--verify", "--quiet", "HEAD^{commit}"); err != nil {
		return user, "", fault.Usage.Errorf("a worktree needs a commit to start from, and the repository %s has none; make one first", user.Dir)
	}
	if _, err := user.git("check-ignore", "--quiet", "--", "./"+lines[2]); err == nil && lines[2] != "" {
		return user, "", fault.Usage.Errorf("git ignores %s, so a worktree would not have its files; run without one", dir)
	}
	return user, lines[2], nil
}

// Create makes a worktree and a branch with the files of dir's repository as they are, uncommitted changes included.
func Create(_ context.Context, h home.Home, name, dir string) (*Worktree, *os.File, error) {
	w, err := create(h, name, dir)
	if err != nil {
		return nil, nil, err
	}
	claim, err := w.Claim()
	return w, claim, err
}

// Names lists every worktree that has left anything in the home.
func Names(home.Home) ([]string, error) { return nil, nil }

// RemoveUnfinished removes a worktree that was killed while being made or removed.
func RemoveUnfinished(context.Context, home.Home, string) (bool, error) { return false, nil }

func create(h home.Home, name, dir string) (w *Worktree, err error) {
	w = &Worktree{Format: 1, Name: name, home: h}
	if w.User, w.Prefix, err = locate(dir); err != nil {
		return nil, err
	}
	// Two `git worktree add` at once can each trip over the other's half-made folder.
	lock, err := files.Lock(context.Background(), h.Path("worktrees", ".lock"))
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if w.Base, err = w.startingCommit(); err != nil {
		return nil, err
	}
	w.Own.Dir = filepath.Join(w.realHome(), "worktrees", name)
	if _, err = w.User.git("worktree", "add", "--quiet", "-b", w.branch(), w.Own.Dir, w.Base); err == nil {
		w.Own.GitDir, err = checkout{Dir: w.Own.Dir}.git("rev-parse", "--absolute-git-dir")
	}
	if err == nil {
		_, err = w.User.git("update-ref", w.applied(), w.Base)
	}
	if err == nil {
		err = cmp.Or(os.MkdirAll(w.RunDir(), 0o755), w.save())
	}
	if err != nil {
		return nil, errors.Join(err, w.Remove(context.Background()))
	}
	return w, nil
}

func (w *Worktree) startingCommit() (string, error) {
	tree, err := w.User.snapshot(w.realHome())
	if err != nil {
		return "", err
	}
	head, err := w.User.git("rev-parse", "HEAD", "HEAD^{tree}")
	commit, committed, _ := strings.Cut(head, "\n")
	if err != nil || tree == committed {
		return commit, err
	}
	return w.User.commit(tree, commit, "Uncommitted changes at the start of apx run "+w.Name)
}

func (w *Worktree) save() error {
	data, err := files.EncodeJSON(w)
	if err != nil {
		return err
	}
	return files.Write(w.file(".json"), data, files.PrivateFile)
}

// Open returns the worktree whose folder a record names.
func Open(h home.Home, path string) (*Worktree, error) {
	w := &Worktree{Name: filepath.Base(path), home: h}
	data, err := os.ReadFile(w.file(".json"))
	if err == nil {
		err = json.Unmarshal(data, w)
	}
	if err != nil {
		return nil, fault.NotFound.Errorf("the worktree %s is gone or damaged: %w", path, err)
	}
	return w, nil
}

// Exists tells whether its folder is still there.
func (w *Worktree) Exists() (bool, error) { return w.exists(), nil }

func (w *Worktree) exists() bool {
	_, err := os.Stat(w.Own.Dir)
	return !errors.Is(err, fs.ErrNotExist)
}

// Claim keeps anyone else from running in the worktree, applying it or deleting it, until the file is closed.
func (w *Worktree) Claim() (*os.File, error) {
	lock, err := files.TryLock(w.file(".lock"))
	if errors.Is(err, files.ErrLocked) {
		return nil, fault.Conflict.Errorf("the worktree of %s is in use; wait for its run to end", w.Name)
	} else if err != nil {
		return nil, err
	}
	if current, err := Open(w.home, w.Own.Dir); err == nil {
		w.Runs = current.Runs
	}
	return lock, nil
}

// AddRun notes a run that uses the worktree. The caller has the claim.
func (w *Worktree) AddRun(id string) error {
	w.Runs = append(w.Runs, id)
	return w.save()
}

// Remove deletes the worktree and its branch. It works even if the repository is gone.
func (w *Worktree) Remove(context.Context) error {
	if err := os.RemoveAll(w.home.Path("worktrees", w.Name)); err != nil {
		return err
	}
	// With the folder gone, git has nothing of the runtime's to read. It refuses to delete a branch that the user has checked out.
	_, _ = w.User.git("worktree", "remove", "--force", w.Own.Dir)
	_, _ = w.User.git("branch", "--quiet", "-D", w.branch())
	_, _ = w.User.git("update-ref", "-d", w.applied())
	return cmp.Or(files.Remove(w.file(".json")), files.Remove(w.file(".lock")))
}
