package apply

// Turning a stack into commits on a branch.

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// ErrMoved means that someone else has moved a branch since its tip was read.
var ErrMoved = errors.New("the branch has moved meanwhile")

// Advance is a move of a branch to the top of a stack.
type Advance struct {
	Branch string
	// Tip is where the branch is, and is empty for a new one.
	Tip string
	// Messages has one for each change.
	Messages []string
	// Mark is a file of the caller's, by which a later call knows the lock that a killed git has left.
	Mark string
}

// Commit is MakeCommits, and then moves the branch in one step.
func (s *Stack) Commit(ctx context.Context, a Advance) (commits, notes []string, err error) {
	commits, tip, notes, err := s.MakeCommits(ctx, a.Messages)
	if err != nil || tip == "" {
		return commits, nil, err
	}
	author, _ := authorIn(ctx, s.checkout)
	if err := a.move(ctx, author, tip); err != nil {
		return nil, nil, err
	}
	for i, l := range s.layers {
		if l.entry.Branch = a.Branch; commits[i] != "" {
			_ = l.NoteApply(l.entry) // Without it the change counts as unapplied, and prune keeps it.
		}
	}
	return commits, notes, nil
}

// MakeCommits puts a commit of each change into the user's repository, on no branch. The base is a commit.
// A change that the files below it had already gets an empty one. tip is the last of the others, if any.
func (s *Stack) MakeCommits(ctx context.Context, messages []string) (commits []string, tip string, notes []string, err error) {
	commits = make([]string, len(s.layers))
	top, err := s.Tree(ctx, len(s.layers))
	if err != nil || !s.changesAnything() {
		return commits, "", nil, err
	}
	author, notes := authorIn(ctx, s.checkout)
	if tip, err = s.writeCommits(ctx, author, messages, commits); err != nil {
		return nil, "", nil, err
	}
	var changed []worktree.SavedFile
	for _, l := range s.layers {
		changed = append(changed, l.Saved.Files...)
	}
	if err := s.target.handOver(ctx, s.checkout, tip, s.target.head, changed); err != nil {
		return nil, "", nil, err
	}
	if tree, err := s.checkout.Resolve(ctx, tip+"^{tree}"); err != nil || tree != top {
		return nil, "", nil, errors.Join(errors.New("the commits do not hold the files that were checked"), err)
	}
	return commits, tip, notes, nil
}

// Join makes the merge of the base with another of the user's commits the base of an empty stack, and returns its commit.
// That is in the user's repository, on no branch. If the two conflict, its error is a ConflictError.
func (s *Stack) Join(ctx context.Context, other, message string) (string, error) {
	t := s.target
	common, err := t.user.Output(ctx, "merge-base", t.head, other)
	if err != nil {
		return "", err
	}
	listed, err := t.user.Output(ctx, "rev-parse", common+"^{tree}", other+"^{tree}")
	if err != nil {
		return "", err
	}
	before, theirs, _ := strings.Cut(listed, "\n")
	m, err := t.plain.Merge(ctx, before, t.tree, theirs)
	if err != nil {
		return "", err
	}
	if len(m.Conflicts) > 0 {
		return "", &ConflictError{Details: m.Conflicts}
	}
	if err := t.handOver(ctx, s.checkout, m.Tree, t.tree, nil); err != nil {
		return "", err
	}
	author, _ := authorIn(ctx, s.checkout)
	commit, err := author.Commit(ctx, m.Tree, message, t.head, other)
	if err != nil {
		return "", err
	}
	return commit, s.StartAtCommit(ctx, commit)
}

func (s *Stack) changesAnything() bool {
	for _, l := range s.layers {
		if len(l.made) > 0 {
			return true
		}
	}
	return false
}

// writeCommits fills in commits with one git, and returns the last.
func (s *Stack) writeCommits(ctx context.Context, author git.Repo, messages, commits []string) (last string, err error) {
	var people [2]string
	for i, role := range []string{"GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"} {
		if people[i], err = author.Output(ctx, "var", role); err != nil {
			return "", err
		}
	}
	var script strings.Builder
	var places []int
	fmt.Fprintf(&script, "reset refs/apx/stack\nfrom %s\n", s.target.head)
	for i, l := range s.layers {
		if len(l.made) == 0 {
			continue
		}
		entries := map[string]git.Entry{}
		for _, d := range l.made {
			entries[d.Path] = d.New
		}
		places = append(places, i)
		fmt.Fprintf(&script, "commit refs/apx/stack\nmark :%d\nauthor %s\ncommitter %s\ndata %d\n%s\n%s\nget-mark :%[1]d\n",
			i+1, people[0], people[1], len(messages[i]), messages[i], git.EditScript(entries))
	}
	output, err := s.target.plain.With("core.ignoreCase=false").Answer(ctx, script.String()+"reset refs/apx/stack\n", "fast-import", "--quiet")
	made := strings.Fields(output)
	if err != nil || len(made) != len(places) {
		return "", errors.Join(errors.New("the commits were not made"), err)
	}
	for i, place := range places {
		commits[place] = made[i]
	}
	return made[len(made)-1], nil
}

// move refuses a branch that has been moved, made or checked out since its tip was read.
func (a Advance) move(ctx context.Context, user git.Repo, commit string) error {
	branch := Branch{Name: a.Branch}
	if err := a.removeOwnLock(ctx, user); err != nil {
		return err
	}
	tip, err := branch.FreeTipIn(ctx, user)
	if err != nil {
		return err
	}
	if tip != a.Tip {
		return ErrMoved
	}
	if err := files.Write(a.Mark, []byte(commit+"\n"), files.PrivateFile); err != nil {
		return err
	}
	if err := user.Run(ctx, "update-ref", "-m", "apx: landed a batch", branch.ref(), commit, a.Tip); err != nil {
		return err
	}
	return files.Discard(a.Mark)
}

// removeOwnLock deletes the branch's lock if the git of an earlier move has left it: it is of that time, and has that commit or the start of it.
func (a Advance) removeOwnLock(ctx context.Context, user git.Repo) error {
	const window, patience = time.Minute, time.Second
	marked, err := os.Stat(a.Mark)
	if err != nil {
		return nil // The last move has ended.
	}
	common, err := user.CommonDir()
	if err != nil {
		return err
	}
	lock := filepath.Join(common, Branch{Name: a.Branch}.ref()+".lock")
	isOwn := func() bool {
		commit, _ := files.Read(a.Mark)
		held, _ := files.Read(lock)
		info, err := os.Stat(lock)
		return err == nil && strings.HasPrefix(string(commit), string(held)) && info.ModTime().Sub(marked.ModTime()).Abs() < window
	}
	// That git may have outlived its apx, and then ends in a moment.
	if isOwn() && poll.Sleep(ctx, patience) && isOwn() {
		return files.Discard(lock)
	}
	return ctx.Err()
}
