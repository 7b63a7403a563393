package apply

// Applying as a commit on a branch.

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// Branch is a branch to make or to add to.
type Branch struct {
	Name, Message string
	// Reviewed, if set, is the only Change.State that may be committed.
	Reviewed string
}

func (b Branch) ref() string { return "refs/heads/" + b.Name }

// Committed is what ToBranch did.
type Committed struct {
	// Checkout is the folder of the repository.
	Checkout string
	// Commit is the branch's last. Files are those that it changes, and are none if the branch had all of the change already.
	Commit string
	Files  []git.Lines
	// Notes are for the user, also after an error.
	Notes []string
}

// ToBranch commits what a branch lacks of the runs' change, and nothing else. A new branch starts at the commit that they started from.
// It touches neither the checkout nor its index, and may be repeated. The caller has the claim.
func ToBranch(ctx context.Context, h home.Home, w *worktree.Worktree, branch Branch) (c Committed, err error) {
	if err := w.SaveFiltered(ctx); err != nil {
		return c, err
	}
	change := w.SavedChange()
	c = Committed{Checkout: w.Checkout().Dir, Notes: change.Notes}
	tip, err := branch.FreeTipIn(ctx, w.Checkout())
	if err != nil {
		return c, err
	}
	if err := change.CheckApplicable(branch.Reviewed); err != nil {
		return c, fmt.Errorf("nothing was committed: %w", err)
	}
	t, err := newTarget(h, w.Snapshot)
	if err != nil {
		return c, err
	}
	defer t.close()
	t.branch = branch.Name
	m, err := t.mergeOntoFirstFit(ctx, w, tip)
	if err != nil {
		return c, err
	}
	c.Notes = append(c.Notes, m.notes()...)
	made, lines, err := t.plain.Compare(ctx, t.tree, m.Tree)
	c.Commit, c.Files = tip, lines
	switch {
	case err != nil:
		return c, err
	case len(made) == 0 && tip == "":
		return c, fault.Unfit.Errorf("no branch was made, because %s changed nothing that its base lacks", w.Name)
	case len(made) == 0:
		return c, nil
	}
	if err := t.handOver(ctx, w.Checkout(), m.Tree, t.tree, change.Files); err != nil {
		return c, err
	}
	author, notes := authorIn(ctx, w.Checkout())
	c.Notes = append(c.Notes, notes...)
	if c.Commit, err = author.Commit(ctx, m.Tree, branch.Message, t.head); err != nil {
		return c, err
	}
	// Git refuses if the branch is no longer at its tip or, for an empty one, has been made meanwhile.
	if err := author.Run(ctx, "update-ref", "-m", "apx: the change of "+w.Name, branch.ref(), c.Commit, tip); err != nil {
		return c, err
	}
	return c, w.NoteApply(t.entryOf(m, made))
}

// authorIn returns the repository to commit in as the user or, with a note, as apx.
func authorIn(ctx context.Context, user git.Repo) (author git.Repo, notes []string) {
	author = user.AsUser()
	if git.ExitedWith(author.Run(ctx, "var", "GIT_COMMITTER_IDENT"), 128) || git.ExitedWith(author.Run(ctx, "var", "GIT_AUTHOR_IDENT"), 128) {
		return user, []string{"git knows no user.name and user.email here, so the commit's author is apx"}
	}
	return author, nil
}

// FreeTipIn returns "" for a branch that does not exist yet. It refuses one that is checked out, whose files would no longer match it.
func (b Branch) FreeTipIn(ctx context.Context, user git.Repo) (string, error) {
	valid, err := user.Ask(ctx, "check-ref-format", b.ref())
	if err != nil {
		return "", err
	}
	if !valid || strings.HasPrefix(b.Name, "-") || b.Name == "HEAD" {
		return "", fault.Usage.Errorf("%q cannot be a branch's name; use one such as fix/login", b.Name)
	}
	// A branch with the name of one of this one's folders is in its way, as is one below it.
	top, _, _ := strings.Cut(b.Name, "/")
	listed, err := user.Output(ctx, "for-each-ref", "--format=%(refname) %(objectname) %(worktreepath)", Branch{Name: top}.ref())
	for line := range strings.SplitSeq(listed, "\n") {
		switch words := strings.SplitN(line, " ", 3); {
		case len(words) < 3:
		case strings.HasPrefix(words[0], b.ref()+"/") || strings.HasPrefix(b.ref(), words[0]+"/"):
			return "", fault.Conflict.Errorf("git cannot have a branch %s beside %s; name another", b.Name, strings.TrimPrefix(words[0], "refs/heads/"))
		case words[0] != b.ref():
		case words[2] != "":
			return "", fault.Conflict.Errorf("the branch %s is checked out in %s, whose files apx leaves alone; switch to another there, or name another", b.Name, words[2])
		default:
			return words[1], nil
		}
	}
	return "", err
}

// mergeOntoFirstFit sets the target's commit, and merges the change into its files.
// With no --base, the user may since have committed work that the change builds on, so HEAD is tried too.
func (t *target) mergeOntoFirstFit(ctx context.Context, w *worktree.Worktree, tip string) (m merged, err error) {
	applies, err := w.Applies()
	if err != nil {
		return m, err
	}
	parents := []string{tip}
	if tip == "" {
		if parents, applies = []string{w.Snapshot.UsersCommit}, nil; !w.HasBase {
			parents = append(parents, "HEAD")
		}
	}
	err = fault.NotFound.Errorf("nothing was committed, because the run's base, %.12s, is no longer in %s; name a branch that exists, or apply it to your files",
		parents[0], w.Checkout().Dir)
	for _, parent := range parents {
		commit, resolveErr := w.Checkout().Resolve(ctx, parent+"^{commit}")
		if resolveErr != nil {
			return m, resolveErr
		}
		if commit == "" || commit == t.head {
			continue
		}
		t.head, t.history = commit, []string{commit}
		if t.tree, err = t.user.Output(ctx, "rev-parse", "--verify", commit+"^{tree}"); err != nil {
			return m, err
		}
		if m, err = t.merge(ctx, w.SavedChange(), applies); err != nil || len(m.Conflicts) == 0 {
			return m, err
		}
		err = conflictOn(w.Name, t.branch, tip, m.Conflicts)
	}
	return m, err
}

func conflictOn(id, branch, tip string, conflicts []string) error {
	listed := strings.Join(conflicts, "\n  ")
	if tip != "" {
		return fault.Unfit.Errorf("nothing was committed, because the change conflicts with the branch %s:\n  %s\n"+
			"Name a new branch, or check this one out and run `apx session apply %s --conflicts`", branch, listed, id)
	}
	return fault.Unfit.Errorf("no branch was made, because the change conflicts with the commit that the run started from:\n  %s\n"+
		"It may build on files that you had not committed; commit those and try again, or apply it to your files", listed)
}

// handOver copies into the user's repository what a tree or a commit has beyond one that is there, and has Git LFS store those of the changed files that it keeps.
func (t *target) handOver(ctx context.Context, user git.Repo, object, known string, changed []worktree.SavedFile) error {
	wanted := strings.NewReader(object + "\n^" + known + "\n")
	pack := slices.Concat(git.PackArguments, []string{"--stdout", "--missing=allow-any"})
	if err := t.relay(ctx, wanted, pack, user, "unpack-objects", "-q"); err != nil {
		return err
	}
	for _, file := range changed {
		if err := t.storeInLFS(ctx, user, file); err != nil {
			return err
		}
	}
	return nil
}

// storeInLFS passes a file through Git LFS if git stores only a pointer to it.
func (t *target) storeInLFS(ctx context.Context, user git.Repo, file worktree.SavedFile) error {
	if file.Raw == "" || file.Raw == file.New.Object {
		return nil
	}
	stored, err := t.plain.Output(ctx, "cat-file", "blob", file.New.Object)
	if err != nil || !strings.HasPrefix(stored, "version https://git-lfs") {
		return err
	}
	return t.relay(ctx, nil, []string{"cat-file", "blob", file.Raw}, user, "lfs", "clean", "--", string(file.Path))
}

// relay runs the command first in the temporary repository and, if that succeeds, gives its output to the command then in the user's.
func (t *target) relay(ctx context.Context, stdin io.Reader, first []string, user git.Repo, then ...string) error {
	output, err := os.OpenFile(t.temporary.Join("relayed"), os.O_RDWR|os.O_CREATE|os.O_TRUNC, files.PrivateFile)
	if err != nil {
		return err
	}
	defer output.Close()
	if _, err := t.plain.Pipe(ctx, stdin, output, first...); err != nil {
		return err
	}
	if _, err := output.Seek(0, io.SeekStart); err != nil {
		return err
	}
	_, err = user.Pipe(ctx, output, nil, then...)
	return err
}
