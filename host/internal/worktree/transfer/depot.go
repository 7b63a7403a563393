package transfer

// A depot is the repository in which a pool's worker keeps one snapshot. It stands in for the user's checkout, and is its own store.

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
)

// depotSettings keep the worker's own git settings from changing or hiding a task's files.
const depotSettings = `[core]
	autocrlf = false
	excludesFile = /dev/null
	bigFileThreshold = 1m
	packedGitLimit = 8m
	packedGitWindowSize = 1m
[gc]
	auto = 0
`

const depotMessage = "The files of the task"

func depotAt(dir string) snapshot.Snapshot {
	gitDir := filepath.Join(dir, ".git")
	return snapshot.Snapshot{Checkout: git.Repo{Dir: dir, GitDir: gitDir}, Store: gitDir}
}

// Into returns a depot as Unpack takes it.
func Into(depot snapshot.Snapshot) git.Repo { return depot.Repo().WithObjects(depot.Objects()) }

func commitFile(depot string) string { return filepath.Join(depot, ".git", "apx-commit") }

// MakeDepot makes one in an empty folder, which may be renamed afterwards.
func MakeDepot(ctx context.Context, dir string, pack *os.File, tree string) error {
	depot := depotAt(dir)
	if err := git.Init(depot.Store, tree); err != nil {
		return err
	}
	if err := files.AppendLine(filepath.Join(depot.Store, "config"), depotSettings); err != nil {
		return err
	}
	// A filter runs outside any sandbox, and a task's .gitattributes could name one that this machine has.
	if err := files.Write(filepath.Join(depot.Store, "info", "attributes"), []byte("* -filter\n"), files.PrivateFile); err != nil {
		return err
	}
	if err := Unpack(ctx, Into(depot), pack, tree); err != nil {
		return err
	}
	depot, err := At(ctx, depot, tree)
	if err != nil {
		return err
	}
	if err := depot.Repo().Run(ctx, "update-ref", "--no-deref", "HEAD", depot.Commit); err != nil {
		return err
	}
	return files.Write(commitFile(dir), []byte(depot.Commit), files.PrivateFile)
}

// OpenDepot returns a depot for a run in the folder prefix. Its error is fs.ErrNotExist if there is none.
func OpenDepot(dir, tree, prefix string) (snapshot.Snapshot, error) {
	commit, err := files.Read(commitFile(dir))
	if err == nil {
		err = untracked.CheckPath(prefix)
	}
	if err != nil {
		return snapshot.Snapshot{}, err
	}
	depot := depotAt(dir)
	depot.Prefix, depot.Tree, depot.Commit, depot.UsersCommit = prefix, tree, string(commit), string(commit)
	return depot, untracked.MakeFolder(dir, prefix)
}

// DepotIsInUse is true also if that cannot be told. An earlier apx registered its worktrees with git.
func DepotIsInUse(dir string) bool {
	linked, err := files.Names(filepath.Join(dir, ".git", "worktrees"))
	return len(linked) > 0 || err != nil || depotAt(dir).IsHeld()
}

// At returns a depot with a new commit, of a tree that it has.
func At(ctx context.Context, depot snapshot.Snapshot, tree string) (snapshot.Snapshot, error) {
	commit, err := depot.Repo().Commit(ctx, tree, depotMessage)
	depot.Tree, depot.Commit, depot.UsersCommit = tree, commit, commit
	return depot, err
}

// Outcome is the files that a depot's worktree was made from, with the change of its runs and without what its setup wrote.
type Outcome struct {
	Store git.Repo
	Tree  string
	// Notes name work that it cannot carry.
	Notes []string
}

// OutcomeOf takes a worktree that no run is at work in.
func OutcomeOf(ctx context.Context, w *worktree.Worktree) (Outcome, error) {
	change, err := w.Change(ctx)
	if err == nil {
		err = change.CheckApplicable("")
	}
	if err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{Store: change.Store, Tree: change.To, Notes: change.Notes}
	sent, err := change.Store.Output(ctx, "rev-parse", "--verify", w.Snapshot.UsersCommit+"^{tree}")
	if err != nil || change.From == sent {
		return outcome, err
	}
	bySetup, err := change.Store.Differences(ctx, sent, change.From)
	if err != nil {
		return Outcome{}, err
	}
	byRuns := map[string]git.Entry{}
	for _, file := range change.Files {
		byRuns[string(file.Path)] = file.New
	}
	byBoth := slices.DeleteFunc(git.Paths(bySetup), func(path string) bool { _, changed := byRuns[path]; return !changed })
	if len(byBoth) > 0 {
		outcome.Notes = append(outcome.Notes, "the change includes what the setup wrote to the files that the run changed too: "+plain.Line(strings.Join(byBoth, ", "), 500))
	}
	outcome.Tree, err = change.Store.Edit(ctx, sent, byRuns)
	return outcome, err
}
