package supervisor

// Which files an attempt has changed, as git sees it.

import (
	"context"
	"sync"
	"time"

	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/run/check"
	"github.com/apx-runtimes/apx/internal/paths"
)

// surveyPatience bounds what that may cost a run in the user's own files. Past it, the record has the files that its tools named.
const surveyPatience = 5 * time.Second

// survey is how the run's folder stood before its CLI started.
type survey struct {
	// commit is the user's own that was checked out.
	commit string
	// checkout is not set for a worktree, which knows its own change.
	checkout git.Survey
}

// beginSurvey looks at the user's files while other things go on. The function that it returns waits for that.
// For a worktree, that function begins the turn. isLate tells that time has passed since the worktree was entered.
func (c *chain) beginSurvey(ctx context.Context, isLate bool) func() *survey {
	if w := c.copy(); w != nil {
		return sync.OnceValue(func() *survey {
			ctx, cancel := check.WithGitDeadline(ctx, c.timeout)
			defer cancel()
			_ = w.BeginTurn(ctx, isLate) // The turn then sees older branches, and its record may list older edits.
			return &survey{commit: w.Snapshot.UsersCommit}
		})
	}
	dir := c.spec.Dir
	taken := sync.OnceValue(func() *survey {
		ctx, cancel := context.WithTimeout(ctx, surveyPatience)
		defer cancel()
		found, err := git.TakeSurvey(ctx, dir)
		if err != nil {
			return nil
		}
		return &survey{commit: found.Commit, checkout: found}
	})
	go taken()
	return taken
}

// changedFiles is for an attempt whose CLI has ended, and who has left its sandbox. The remarks are for the user.
func (a *attempt) changedFiles(ctx context.Context) (changed, remarks []string, isKnown bool) {
	if a.CLI == nil || a.survey() == nil {
		return nil, nil, false
	}
	if a.copy != nil {
		ctx, cancel := a.afterwards(ctx)
		defer cancel()
		changed, remarks, err := a.concluder().SaveChange(ctx, a.copy)
		return changed, remarks, err == nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), surveyPatience)
	defer cancel()
	// The user's home folder may be a repository.
	changed, err := a.survey().checkout.ChangedSince(ctx, paths.Real(string(a.home)))
	return changed, nil, err == nil
}
