package worktree

// The migration from format 1, in which a worktree was a linked worktree of the user's repository, with a branch and refs there.

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/internal/scratch"
)

const linkedFormat = 1

// linked has the keys of format 1 that format 2 lacks.
type linked struct {
	Own      git.Repo `json:"worktree"`
	Checkout git.Repo `json:"checkout"`
	Prefix   string   `json:"prefix"`
	Base     string   `json:"base"`
	// Branched is the tree that was last put on a branch, and Checkpoint the commit of the files before a check that is under way.
	Branched   string `json:"branched"`
	Checkpoint string `json:"checkpoint"`
}

// readLinked fills in as much as can be used before Upgrade.
func (w *Worktree) readLinked(text []byte) error {
	w.Replaces = new(linked)
	if err := json.Unmarshal(text, w.Replaces); err != nil {
		return err
	}
	// The registration is deleted in the end.
	if gitDir := w.Replaces.Own.GitDir; !filepath.IsAbs(gitDir) || filepath.Base(filepath.Dir(gitDir)) != "worktrees" {
		return errors.New("it names no git worktree")
	}
	w.Snapshot = snapshot.Snapshot{Checkout: w.Replaces.Checkout, Prefix: w.Replaces.Prefix}
	if w.Folder = inUse; w.Replaces.Checkpoint != "" {
		w.Folder = inCommand
	}
	return nil
}

// repository is the git folder that has the refs.
func (l *linked) repository() git.Repo {
	common := filepath.Dir(filepath.Dir(l.Own.GitDir))
	return git.Repo{Dir: common, GitDir: common}
}

func branchOf(name string) string { return "refs/heads/apx/" + name }

// Upgrade moves a worktree of format 1 out of the user's repository. Any other it leaves as it is.
// Wherever it is stopped, the next call goes on. The caller has the claim.
func (w *Worktree) Upgrade(ctx context.Context) error {
	if w.Replaces == nil {
		return nil
	}
	var err error
	if w.Format == linkedFormat {
		upgraded := *w
		if err = upgraded.moveOut(ctx); err == nil {
			err = w.update(func(w *Worktree) { *w = upgraded })
		}
	}
	if err == nil {
		err = w.detach(ctx)
	}
	if err != nil {
		return fmt.Errorf("the worktree %s is from an earlier apx, and cannot be upgraded: %w", w.Name, err)
	}
	return nil
}

// moveOut builds NAME.data. It changes nothing else.
func (w *Worktree) moveOut(ctx context.Context) (err error) {
	old := w.Replaces
	hasFolder, err := w.HasFolder()
	if err != nil {
		return err
	}
	if err := errors.Join(scratch.RemoveAll(w.Data()), w.makeData()); err != nil {
		return err
	}
	if w.Snapshot, _, err = snapshot.Take(ctx, w.home, old.Checkout, old.Prefix, old.Base, w.Data()); err != nil {
		return err
	}
	repository := old.repository()
	if w.Snapshot.UsersCommit, err = UsersCommit(ctx, repository, old.Base); err != nil {
		return err
	}
	w.Format, w.Start, w.StartTree = format, old.Base, w.Snapshot.Tree
	w.Saved = Saved{From: w.StartTree, To: w.StartTree, Whole: w.StartTree}
	tip, err := w.adoptRepository(ctx, hasFolder)
	if err != nil {
		return err
	}
	if err := w.adoptApplies(ctx); err != nil {
		return err
	}
	if !hasFolder {
		w.Folder = givenUp
	}
	if w.Folder == inUse {
		return nil
	}
	// With no folder, only what was committed is left.
	tree, err := repository.Output(ctx, "rev-parse", "--verify", cmp.Or(old.Checkpoint, tip)+"^{tree}")
	if err != nil {
		return err
	}
	s := Saved{Whole: tree, To: tree}
	own := w.Own
	w.Own = own.In(own.GitDir)
	defer func() { w.Own = own }()
	if err := w.findGround(ctx, &s); err != nil {
		return err
	}
	differences, err := w.Own.Differences(ctx, s.From, s.To)
	if err != nil {
		return err
	}
	s.Files = savedFiles(differences)
	err = w.pack(ctx, w.Own, s)
	w.Saved = s
	return err
}

// UsersCommit passes over the commits that apx has made on top of the user's own.
func UsersCommit(ctx context.Context, repo git.Repo, commit string) (string, error) {
	return repo.Output(ctx, "rev-list", "-1", "--first-parent", "--invert-grep", "--grep=^"+snapshot.UncommittedMessage+"$", "--grep=^"+setupMessage+"$", commit)
}

// adoptRepository makes the run's own repository, with the HEAD, the index and the commits that the linked worktree had.
// It returns the commit of the run's branch.
func (w *Worktree) adoptRepository(ctx context.Context, hasFolder bool) (tip string, err error) {
	old, repository := w.Replaces, w.Replaces.repository()
	if tip, err = repository.Resolve(ctx, branchOf(w.Name)); err != nil {
		return "", err
	}
	tip = cmp.Or(tip, old.Base)
	head, branch := tip, branchOf(w.Name)
	registration := git.Repo{Dir: old.Own.GitDir, GitDir: old.Own.GitDir}
	isRegistered := files.Size(filepath.Join(old.Own.GitDir, "HEAD")) > 0
	wanted := []string{tip, "^" + w.Snapshot.UsersCommit}
	if isRegistered && hasFolder {
		if head, err = registration.Resolve(ctx, "HEAD"); err != nil {
			return "", err
		}
		branch, _ = registration.Output(ctx, "symbolic-ref", "--quiet", "HEAD") // A detached HEAD has none.
		head = cmp.Or(head, tip)
		staged, _ := registration.Output(ctx, "write-tree") // An index with conflicts has none, and git keeps its objects for two weeks.
		wanted = append(wanted, head, cmp.Or(staged, head))
	}
	if err := repository.PackInto(ctx, w.Objects(), wanted...); err != nil {
		return "", err
	}
	c := w.clone()
	c.Own = w.Own.In(w.Own.GitDir)
	if err := c.Make(ctx, w.Start, "", ""); err != nil {
		return "", err
	}
	steps := [][]string{{"update-ref", branchOf(w.Name), tip}, {"update-ref", "--no-deref", "HEAD", head}, {"read-tree", head}}
	if branch != "" {
		steps = append(steps, []string{"update-ref", branch, head}, []string{"symbolic-ref", "HEAD", branch})
	}
	for _, step := range steps {
		if err := c.Own.Run(ctx, step...); err != nil {
			return "", err
		}
	}
	// The commits on those two branches are the run's own, though the user's repository has had them.
	if err := c.Disown(branchOf(w.Name), branch); err != nil || !isRegistered {
		return tip, err
	}
	return tip, w.adoptFiles(old.Own.GitDir)
}

func (w *Worktree) adoptFiles(registration string) error {
	for _, rebase := range []string{"rebase-merge", "rebase-apply"} {
		if unfinished, _ := paths.Exists(filepath.Join(registration, rebase)); unfinished {
			if err := os.CopyFS(w.gitFile(rebase), os.DirFS(filepath.Join(registration, rebase))); err != nil {
				return err
			}
		}
	}
	for name, target := range map[string]string{
		"index": w.index(), "apx-left-out": w.leftOutList(),
		"logs/HEAD": w.gitFile("logs/HEAD"), "info/sparse-checkout": w.gitFile("info/sparse-checkout"),
		"MERGE_HEAD": w.gitFile("MERGE_HEAD"), "MERGE_MSG": w.gitFile("MERGE_MSG"),
	} {
		if err := git.CopyIndex(filepath.Join(registration, name), target); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// adoptApplies turns the applied ref and the branched tree into entries of the log.
func (w *Worktree) adoptApplies(ctx context.Context) error {
	repository := w.Replaces.repository()
	// Format 1 did not keep the branch's name.
	for branch, revision := range map[string]string{"": "refs/apx-applied/" + w.Name, "?": w.Replaces.Branched} {
		tree, err := repository.Resolve(ctx, revision+"^{tree}")
		if err != nil {
			return err
		}
		differences, err := repository.Differences(ctx, w.StartTree, cmp.Or(tree, w.StartTree))
		if err != nil {
			return err
		}
		if len(differences) == 0 {
			continue
		}
		apply := Apply{Branch: branch, Head: w.Snapshot.UsersCommit}
		for _, d := range differences {
			apply.Files = append(apply.Files, AppliedFile{Path: files.Path(d.Path), From: d.Old, Base: d.Old, To: d.New, Before: d.Old, After: d.New})
		}
		if err := errors.Join(repository.PackInto(ctx, w.Objects(), tree, "^"+w.StartTree), w.NoteApply(apply)); err != nil {
			return err
		}
	}
	return nil
}

// detach points the folder at its own repository, and then removes what the user's has of it.
func (w *Worktree) detach(ctx context.Context) error {
	hasFolder, err := w.HasFolder()
	if err != nil {
		return err
	}
	if hasFolder {
		if err := errors.Join(w.clone().Attach(), w.adoptSubmodules(ctx)); err != nil {
			return err
		}
	}
	if err := w.Replaces.unregister(ctx, w.Name); err != nil {
		return err
	}
	return w.update(func(w *Worktree) { w.Replaces = nil })
}

// adoptSubmodules copies the repositories of the submodules that a run had checked out, which name their folders by a relative path.
func (w *Worktree) adoptSubmodules(ctx context.Context) error {
	from := filepath.Join(w.Replaces.Own.GitDir, "modules")
	gitDirs, err := repositoriesUnder(from)
	if err != nil || len(gitDirs) == 0 {
		return err
	}
	to := w.gitFile("modules")
	if err := errors.Join(scratch.RemoveAll(to), os.CopyFS(to, os.DirFS(from))); err != nil {
		return err
	}
	settings := git.Repo{Dir: "/"}
	for _, gitDir := range gitDirs {
		dir, _ := settings.Output(ctx, "config", "--file", filepath.Join(gitDir, "config"), "core.worktree") // One with no files has none.
		moved := git.Repo{Dir: git.PathFrom(gitDir, dir), GitDir: to + strings.TrimPrefix(gitDir, from)}
		if there, _ := paths.Exists(filepath.Join(moved.Dir, ".git")); dir == "" || !there {
			continue
		}
		c := w.clone()
		c.Own = moved
		if err := errors.Join(settings.Run(ctx, "config", "--file", filepath.Join(moved.GitDir, "config"), "core.worktree", moved.Dir), c.Attach()); err != nil {
			return err
		}
	}
	return nil
}

// unregister works even if the repository is gone.
func (l *linked) unregister(ctx context.Context, name string) error {
	repository := l.repository()
	if present, err := paths.Exists(filepath.Join(repository.GitDir, "HEAD")); err != nil || !present {
		return err
	}
	// A worktree of the same name in another home may have the registration.
	link, err := git.ReadPath(filepath.Join(l.Own.GitDir, "gitdir"), "")
	if isThere, _ := paths.Exists(link); err != nil || isThere && filepath.Dir(link) != l.Own.Dir {
		return err
	}
	if err := scratch.RemoveAll(l.Own.GitDir); err != nil {
		return err
	}
	refs := []string{"refs/apx-applied/" + name, "refs/apx-checkpoint/" + name}
	// A branch that the user has checked out is now theirs.
	user, err := repository.Output(ctx, "for-each-ref", "--format=%(worktreepath)", branchOf(name))
	if err != nil {
		return err
	}
	if user == "" {
		refs = append(refs, branchOf(name))
	}
	for _, ref := range refs {
		_ = os.Remove(filepath.Join(repository.GitDir, ref+".lock")) // That of a git that was killed. If one stays, git says so.
		if err := repository.Run(ctx, "update-ref", "--no-deref", "-d", ref); err != nil {
			return err
		}
	}
	return nil
}
