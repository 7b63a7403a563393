package apply

// Telling whether a change builds on work that the user had not committed.

import (
	"context"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// Uncommitted is the user's uncommitted work under a change, as far as the base of a stack lacks it.
type Uncommitted struct {
	Paths []string
	// Without is the run's files with that work taken out. It counts only if the change is not Entangled, which has the files where it is.
	Without   worktree.Ground
	Entangled []string
}

// UncommittedUnder takes a change that has been taken, and the files in which it conflicts with the stack.
func (s *Stack) UncommittedUnder(ctx context.Context, w *worktree.Worktree, conflicts []string) (u Uncommitted, err error) {
	if w.Snapshot.UsersCommit == "" || w.Snapshot.UsersCommit == w.Snapshot.Commit {
		return u, nil
	}
	repo := s.target.plain
	dirty, err := repo.Differences(ctx, w.Snapshot.UsersCommit, w.Snapshot.Commit)
	if err != nil {
		return u, err
	}
	// The user may have committed it since, and the change may have been moved to a branch.
	based, err := repo.Entries(ctx, s.base, git.Paths(dirty))
	if err != nil {
		return u, err
	}
	given, err := repo.Entries(ctx, w.GivenTree(), git.Paths(dirty))
	committed := map[string]git.Entry{}
	for _, d := range dirty {
		isOnBranch := w.Given.IsOnBranch || given[d.Path] == d.Old
		if based[d.Path] != d.New && !isOnBranch {
			u.Paths, committed[d.Path] = append(u.Paths, d.Path), d.Old
		}
	}
	if err != nil || len(u.Paths) == 0 {
		return Uncommitted{}, err
	}
	clean, err := repo.Edit(ctx, w.Saved.From, committed)
	if err != nil {
		return u, err
	}
	// This also finds a file that the run has moved. And a conflict in an edited file could have the user's lines between its markers.
	m, err := repo.Merge(ctx, w.Saved.From, clean, w.Saved.To)
	inEdited := slices.DeleteFunc(slices.Clone(conflicts), func(path string) bool { _, is := committed[path]; return !is })
	_, u.Without = s.Ends(w)
	u.Without.Tree, u.Entangled = m.Tree, slices.Compact(slices.Sorted(slices.Values(append(inEdited, m.Conflicts...))))
	return u, err
}
