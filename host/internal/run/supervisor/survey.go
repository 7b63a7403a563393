package supervisor

// Which files an attempt has changed, as git sees it.

import (
	"context"
	"path/filepath"
	"sync"
	"time"

	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// surveyPatience bounds what that may cost a run in a huge repository. Past it, the record has the files that its tools named.
const surveyPatience = 5 * time.Second

// beginSurvey looks at the run's folder while other things go on. The function that it returns waits for that, and gives nil if git cannot tell.
func (c *chain) beginSurvey(ctx context.Context) func() *worktree.Survey {
	workspace := c.workspace
	dir := c.spec.Dir
	taken := sync.OnceValue(func() *worktree.Survey {
		ctx, cancel := context.WithTimeout(ctx, surveyPatience)
		defer cancel()
		var survey worktree.Survey
		var err error
		if workspace == nil {
			survey, err = worktree.TakeSurvey(ctx, dir)
		} else {
			survey, err = workspace.Survey(ctx)
		}
		if err != nil {
			return nil
		}
		return &survey
	})
	go taken()
	return taken
}

// changedFiles is for an attempt whose CLI has ended, and whose sandbox has been swept.
func (a *attempt) changedFiles(ctx context.Context) (paths []string, known bool) {
	if a.cli == nil || a.survey() == nil {
		return nil, false
	}
	ctx, cancel := context.WithTimeout(ctx, surveyPatience)
	defer cancel()
	ownFiles, _ := filepath.EvalSymlinks(string(a.home)) // for a user whose home folder is a repository
	paths, err := a.survey().ChangedSince(ctx, ownFiles)
	return paths, err == nil
}
