package batch

// What a landing knows of its branch in one repository.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/apply"
)

// branch is the branch in one repository.
type branch struct {
	user git.Repo
	// tip is empty until it has been made.
	tip string
	// commits has the commit of each session that has landed.
	commits map[string]string
	// lastTry stands for all that the last round here went by, and refusals has what that found.
	lastTry  string
	refusals map[string]*refusal
}

// tryOf returns what a round would go by.
func (b *branch) tryOf(group []*candidate, isContested map[string]bool) string {
	words := []string{b.tip}
	for _, c := range group {
		words = append(words, c.key()+c.work.Saved.To)
	}
	return strings.Join(append(words, slices.Sorted(maps.Keys(isContested))...), " ")
}

// keptChecks returns those of the tasks that have a commit on the branch, whatever has become of their sessions. like is any task for it.
func (l *lander) keptChecks(b *branch, like service.Work) (kept []service.TaskCheck, err error) {
	isKept := map[service.StoredCheck]bool{}
	for _, task := range slices.Concat(l.manifest.Tasks, l.manifest.Retired) {
		last := l.landingOf(task.UUID).Last
		if b.commits[last.Session] == "" || isKept[last.Check] {
			continue
		}
		isKept[last.Check] = true
		check, isKnown := l.known[last.Check]
		if !isKnown {
			check, err = l.checker.Recall(last.Check, like)
		}
		if err != nil {
			return nil, fmt.Errorf("%s has landed, and its check must go on passing, but %w", task.Name, err)
		}
		kept = append(kept, check)
	}
	return kept, nil
}

// forgetIfMoved has the next round look at every task again if someone else has moved the branch in any repository.
func (l *lander) forgetIfMoved(ctx context.Context) error {
	for _, b := range l.branches {
		tip, err := l.tipIn(ctx, b.user)
		if err != nil {
			return err
		}
		if tip != b.tip {
			clear(l.isIn)
			clear(l.branches)
			clear(l.hopeless)
			l.followBranch(ctx)
		}
	}
	return nil
}

// commitOf returns the last commit that any turn of a task has on the branch, or "".
func (b *branch) commitOf(c *candidate) (commit string) {
	for _, earlier := range c.work.Chain.Earlier {
		commit = cmp.Or(b.commits[earlier.ID], commit)
	}
	return cmp.Or(b.commits[c.Session], commit)
}

// readBranch notes the candidates that the branch has already, and returns the others.
func (l *lander) readBranch(ctx context.Context, group []*candidate) (b *branch, open []*candidate, err error) {
	user := group[0].work.Checkout()
	tip, err := apply.Branch{Name: l.Branch}.FreeTipIn(ctx, user)
	if err != nil {
		return nil, nil, err
	}
	if b = l.branches[user.Dir]; b == nil {
		b = &branch{user: user, tip: tip, commits: map[string]string{}}
		// No commit of a task can be older than the one that the first of them started from.
		first := lastCommitOf(slices.MinFunc(group, byStart))
		l.mu.Lock()
		if earliest := l.earliestIn(user.Dir); earliest.Session != "" && earliest.Started < first.Started {
			first = earliest
		}
		l.mu.Unlock()
		if tip != "" {
			if b.commits, err = landedOn(ctx, user, []string{tip}, first.Since); err != nil {
				return nil, nil, err
			}
		}
		l.branches[user.Dir] = b
	}
	if tip != b.tip {
		return nil, nil, apply.ErrMoved
	}
	for _, c := range group {
		if commit := b.commits[c.Session]; commit != "" {
			err = cmp.Or(err, l.note(c, commit))
			continue
		}
		if open = append(open, c); b.commitOf(c) != "" { // It has had a follow-up since it landed.
			applies, readErr := appliesTo(l.Branch, c.work)
			c.applies, err = applies, cmp.Or(err, readErr)
		}
	}
	return b, open, err
}

// appliesTo returns those of a change that were to a branch.
func appliesTo(branch string, work service.Work) ([]worktree.Apply, error) {
	applies, err := work.Applies()
	return slices.DeleteFunc(applies, func(a worktree.Apply) bool { return a.Branch != branch }), err
}

func byStart(a, b *candidate) int { return a.started().Compare(b.started()) }

func (c *candidate) started() time.Time {
	if earlier := c.work.Chain.Earlier; len(earlier) > 0 {
		return earlier[0].Started
	}
	return c.work.Chain.Record.Started
}

func lastCommitOf(c *candidate) lastCommit {
	return lastCommit{Session: c.Session, Checkout: c.work.Checkout().Dir, Since: c.work.Snapshot.UsersCommit, Started: c.started().Unix(), Check: c.check.Stored}
}

// baseFor returns the branch's tip or, for a new one, the commit that the latest task started from. If that task had uncommitted work too,
// which the user may have committed since, it is HEAD. If the tasks have named different bases, it is what those have in common.
func (b *branch) baseFor(ctx context.Context, group []*candidate) (string, error) {
	if b.tip != "" {
		return b.tip, nil
	}
	var starts []string
	for _, c := range group {
		if !slices.Contains(starts, c.work.Snapshot.UsersCommit) {
			starts = append(starts, c.work.Snapshot.UsersCommit)
		}
	}
	if len(starts) > 1 && slices.ContainsFunc(group, func(c *candidate) bool { return c.work.HasBase }) {
		common, err := b.user.Output(ctx, append([]string{"merge-base", "--octopus"}, starts...)...)
		if git.ExitedWith(err, 1) {
			err = errors.New("the tasks have bases with no commit in common; make the branch yourself, and land again")
		}
		return common, err
	}
	taken := slices.MaxFunc(group, byStart).work.Snapshot
	base, err := b.user.Resolve(ctx, taken.UsersCommit+"^{commit}")
	if err != nil || base == taken.Commit {
		return base, err
	}
	if base != "" {
		if follows, err := b.user.Ask(ctx, "merge-base", "--is-ancestor", base, "HEAD"); err != nil || !follows {
			return base, err
		}
	}
	return b.user.Output(ctx, "rev-parse", "--verify", "HEAD^{commit}")
}
