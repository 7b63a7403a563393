package worktree

import (
	"context"
	"fmt"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
)

// Branch is a branch to make.
type Branch struct {
	Name, Message string
	// Reviewed, if set, is the only Change.State that may be committed.
	Reviewed string
}

// Committed is what CommitTo did.
type Committed struct {
	Commit string
	Files  []File
	// Notes are for the user, also if CommitTo fails.
	Notes []string
}

// CommitTo makes a branch with one commit on the user's HEAD, which has all of the runs' change and nothing else.
// It touches neither the checkout nor its index, and may be repeated. The caller has the claim.
func (w *Worktree) CommitTo(ctx context.Context, branch Branch) (Committed, error) {
	ref := "refs/heads/" + branch.Name
	valid, err := w.User.ask(ctx, "check-ref-format", ref)
	if err != nil {
		return Committed{}, err
	}
	if !valid || strings.HasPrefix(branch.Name, "-") || branch.Name == "HEAD" {
		return Committed{}, fault.Usage.Errorf("%q cannot be a branch's name; use one such as fix/login", branch.Name)
	}
	change, err := w.Change(ctx)
	if err != nil {
		return Committed{}, err
	}
	if err := change.checkReviewed(branch.Reviewed); err != nil {
		return Committed{}, fmt.Errorf("no branch was made: %w", err)
	}
	committed := Committed{Notes: change.Notes}
	head, err := w.User.git(ctx, "rev-parse", "--verify", "HEAD^{commit}")
	if err != nil {
		return committed, err
	}
	tree, err := w.mergeOnto(ctx, head, change.to)
	if err != nil {
		return committed, err
	}
	committed.Files, err = Change{in: w.User, from: head, to: tree}.Files(ctx)
	if err != nil {
		return committed, err
	}
	if len(committed.Files) == 0 {
		return committed, fmt.Errorf("no branch was made, because %s changed nothing that HEAD lacks", w.Name)
	}
	if err := w.makeBranch(ctx, &committed, branch, head, tree); err != nil {
		return committed, err
	}
	w.Branched = change.to
	return committed, w.save(finished)
}

// mergeOnto returns the tree of a commit with the difference between Base and wanted.
func (w *Worktree) mergeOnto(ctx context.Context, commit, wanted string) (string, error) {
	m := merge{base: w.Base}
	var err error
	m.current, err = w.User.git(ctx, "rev-parse", commit+"^{tree}")
	if err != nil {
		return "", err
	}
	m.ours, err = w.User.commit(ctx, m.current, "HEAD", m.base)
	if err != nil {
		return "", err
	}
	// Nobody else has a commit that the run made in a submodule.
	wanted, _, err = w.User.revert(ctx, m.base, wanted, func(d difference) bool { return d.newMode == modeSubmodule })
	if err != nil {
		return "", err
	}
	found, err := w.mergeOnce(ctx, &m, wanted)
	if err != nil {
		return "", err
	}
	if found != nil {
		return "", fmt.Errorf("no branch was made, because the change conflicts with HEAD:\n  %s\nIt may build on files that you had not committed; "+
			"commit those and try again, or apply it without --branch", strings.Join(found.files, "\n  "))
	}
	return m.tree, nil
}

func (w *Worktree) makeBranch(ctx context.Context, committed *Committed, branch Branch, head, tree string) error {
	ref := "refs/heads/" + branch.Name
	existing, err := w.User.resolve(ctx, ref)
	if err != nil {
		return err
	}
	if existing != "" {
		committed.Commit = existing
		return w.User.checkSameCommit(ctx, branch, head, tree)
	}
	author := w.User
	author.asUser = true
	if author.run(ctx, "var", "GIT_COMMITTER_IDENT") != nil || author.run(ctx, "var", "GIT_AUTHOR_IDENT") != nil {
		author.asUser = false
		committed.Notes = append(committed.Notes, "git knows no user.name and user.email here, so the commit's author is apx")
	}
	committed.Commit, err = author.commit(ctx, tree, branch.Message, head)
	if err != nil {
		return err
	}
	const mustNotExist = ""
	return author.run(ctx, "update-ref", "-m", "apx: the change of "+w.Name, ref, committed.Commit, mustNotExist)
}

// checkSameCommit lets a branch stand that an earlier call has made.
func (c checkout) checkSameCommit(ctx context.Context, branch Branch, parent, tree string) error {
	content, err := c.git(ctx, "log", "-1", "--no-show-signature", "--format=%P %T", "refs/heads/"+branch.Name, "--")
	if err != nil {
		return err
	}
	if content != parent+" "+tree {
		return fault.Conflict.Errorf("the branch %s exists already, with other content; name another, or delete it", branch.Name)
	}
	return nil
}
