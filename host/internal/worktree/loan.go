package worktree

// Lending the folder to a sandbox, and taking it back without what may not last.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/sandbox"
	"github.com/apx-runtimes/apx/host/internal/worktree/clone"
	"github.com/apx-runtimes/apx/host/internal/worktree/guard"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/internal/scratch"
	"github.com/apx-runtimes/apx/internal/wire"
)

// Terms are those of a loan.
type Terms struct {
	// Rules need no Paths. Lend adds those from which git takes programs.
	guard.Rules
	// KeepIn is the folder for the sandbox's versions of protected files.
	KeepIn string
	// HasSetup tells that the worktree installs its own dependencies. It then borrows only those that are on SearchPath.
	HasSetup   bool
	SearchPath string
}

// Loan is what a sandbox gets.
type Loan struct {
	sandbox.StandIn
	// Settings are git's in the user's checkout.
	Settings []git.Setting
}

// loanFile exists from just before a sandbox starts until the folder has been taken back. It has Terms.KeepIn.
func (w *Worktree) loanFile() string { return w.Data("loan", "open") }

func (w *Worktree) isLent() bool { return files.IsThere(w.loanFile()) }

func (w *Worktree) guard() guard.Guard { return guard.Guard{Root: w.Own.Dir, Store: w.Data("guard")} }

// eachClone visits the run's repository, and that of each submodule that has one. It passes the git folder that is lent for it, and its index.
func (w *Worktree) eachClone(visit func(c clone.Clone, lent, index string) error) error {
	contents, err := w.Snapshot.Contents()
	if err != nil {
		return err
	}
	index := "index"
	if w.Direct != nil {
		index = runsIndex
	}
	if err := visit(w.clone(), w.Data("loan", "git"), index); err != nil {
		return err
	}
	number := 0
	return eachSubmodule(w.clone(), contents, func(c clone.Clone, _ snapshot.Contents) error {
		if number++; !files.IsThere(filepath.Join(c.Own.GitDir, "HEAD")) {
			return nil
		}
		return visit(c, w.Data("loan", fmt.Sprint("submodule-", number)), "index")
	})
}

// Lend prepares the folder for one sandbox. TakeBack must follow. The caller has the claim.
func (w *Worktree) Lend(ctx context.Context, terms Terms) (loan Loan, err error) {
	if err := errors.Join(w.settle(ctx), scratch.RemoveAll(w.Data("loan")), os.MkdirAll(w.Data("layers"), files.PrivateDir)); err != nil {
		return loan, err
	}
	loan.StandIn = sandbox.StandIn{Source: w.Own.Dir, Places: []string{w.Own.Dir}, Fixed: []string{".git"}, Layers: paths.Real(w.Data("layers"))}
	if terms.Paths, err = w.lendRepositories(ctx, &loan); err != nil {
		return loan, err
	}
	loan.Borrowed, err = w.borrowed(ctx, terms)
	w.isFresh = false
	loan.Open = func() error {
		if err := w.guard().Before(terms.Rules); err != nil {
			return fmt.Errorf("the protected files cannot be kept: %w", err)
		}
		return files.Swap(w.loanFile(), []byte(terms.KeepIn))
	}
	return loan, err
}

// lendRepositories adds their git folders to a loan. It returns the paths among the files from which the user's git takes programs.
func (w *Worktree) lendRepositories(ctx context.Context, loan *Loan) (commands []string, err error) {
	protect := func(user git.Repo) ([]git.Setting, error) {
		settings, err := user.Settings(ctx)
		all, filters := user.Commands(settings)
		commands, loan.Fixed = append(commands, w.namesOf(all)...), append(loan.Fixed, w.namesOf(filters)...)
		return settings, err
	}
	var history clone.History
	err = w.eachClone(func(c clone.Clone, lent, index string) error {
		settings, err := protect(c.User)
		if err != nil {
			return err
		}
		if c.Own.Dir == w.Own.Dir {
			loan.Settings = settings
		}
		loan.Mounts = append(loan.Mounts, sandbox.Mount{At: paths.Real(c.Own.GitDir), Source: lent, IsWritable: true})
		return c.Lend(lent, index, settings, &history)
	})
	if err != nil {
		return nil, err
	}
	loan.Mounts = append(loan.Mounts, history.Mounts...)
	nested, err := w.nestedInCheckout()
	for _, user := range nested {
		_, _ = protect(user) // Git takes no program from a repository that it cannot read.
	}
	return commands, err
}

// nestedInCheckout returns the user's untracked repositories, of which the folder has only the files.
func (w *Worktree) nestedInCheckout() (nested []git.Repo, err error) {
	contents, err := w.Snapshot.Contents()
	for _, name := range contents.Nested {
		if user, found := git.At(filepath.Join(w.Checkout().Dir, string(name))); found {
			nested = append(nested, user)
		}
	}
	return nested, err
}

// namesOf picks the paths that are among the checkout's files.
func (w *Worktree) namesOf(list []string) (names []string) {
	for _, path := range list {
		name, inside := paths.Relative(w.Checkout().Dir, path)
		if inside && name != "." && !slices.Contains(strings.Split(name, "/"), ".git") {
			names = append(names, name)
		}
	}
	return names
}

// TakeBack ends a loan, if there is one. It returns the protected paths at which it has undone a change.
// The caller has the claim, and no process is left in the sandbox. After an error it can be called again.
func (w *Worktree) TakeBack(ctx context.Context) (undone []string, err error) {
	keepIn, err := files.Read(w.loanFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if has, _ := w.HasFolder(); err == nil && has {
		undone, err = w.guard().After(string(keepIn))
	}
	if err == nil && len(undone) > 0 {
		err = w.update(func(w *Worktree) {
			w.Undone = slices.Compact(slices.Sorted(slices.Values(slices.Concat(w.Undone, wire.Convert[files.Path](undone)))))
		})
	}
	if err != nil {
		return undone, fmt.Errorf("the sandbox may have left something that runs later in %s, so use neither git nor a CLI there: %w", w.Own.Dir, err)
	}
	w.isFresh = false
	err = w.eachClone(func(c clone.Clone, lent, index string) error { return c.TakeBack(ctx, lent, index) })
	if _, isRunsFault := errors.AsType[*git.Error](err); isRunsFault && ctx.Err() == nil && !fault.IsOfMachine(err) {
		w.Notes, err = append(w.Notes, "what the run did with git is lost, and its files are kept: "+err.Error()), nil
	}
	if err != nil {
		return undone, fmt.Errorf("what the run did with git cannot be taken out of the sandbox: %w", err)
	}
	return undone, errors.Join(os.Remove(w.loanFile()), scratch.RemoveAll(w.Data("loan")))
}

// settle comes before any work in the folder. It ends the loan of a process that has died, and upgrades an earlier format.
func (w *Worktree) settle(ctx context.Context) error {
	undone, err := w.TakeBack(ctx)
	if len(undone) > 0 {
		w.Notes = append(w.Notes, "a sandbox had changed these protected files, which are back as they were: "+list(undone))
	}
	if err != nil {
		return err
	}
	return w.Upgrade(ctx)
}

// untouchedAmong picks the protected files that differ from the ground only because they were put back after the run had moved to it.
func (w *Worktree) untouchedAmong(ctx context.Context, differences []git.Difference) (untouched []string, err error) {
	differences = slices.DeleteFunc(slices.Clone(differences), func(d git.Difference) bool { return !slices.Contains(w.Undone, files.Path(d.Path)) })
	start, err := w.Own.Entries(ctx, w.StartTree, git.Paths(differences))
	for _, d := range differences {
		if start[d.Path] == d.New {
			untouched = append(untouched, d.Path)
		}
	}
	return untouched, err
}
