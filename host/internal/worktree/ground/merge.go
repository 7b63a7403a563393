package ground

import (
	"strings"

	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/plain"
)

// Merging grounds, as the run's git has merged its commits.

// merged also keeps the grounds as they were, since `git merge -s ours` takes nothing of the other side.
func (f *finder) merged(now candidates, commit string) candidates {
	return f.joined(now, f.of(commit)).with(now.list...)
}

func (f *finder) joined(ours, theirs candidates) candidates {
	all := candidates{isToss: ours.isToss || theirs.isToss}
	for _, a := range ours.list {
		for _, b := range theirs.list {
			base := git.EmptyTree(a.commit)
			if common := f.mergeBase(a.commit, b.commit); common != "" {
				base = f.git(nil, "rev-parse", "--verify", common+"^{tree}")
			}
			all = all.with(f.merge(base, a, b))
		}
	}
	return all
}

// mergeBase returns "" for commits with no history in common.
func (f *finder) mergeBase(a, b string) string {
	hadFailed := f.err != nil
	common := f.git(nil, "merge-base", a, b)
	if !hadFailed && git.ExitedWith(f.err, 1) {
		f.err = nil
	}
	return common
}

// shifted adds the difference between two grounds to each candidate.
func (f *finder) shifted(now candidates, from, to ground) candidates {
	all := candidates{isToss: now.isToss}
	for _, g := range now.list {
		all = all.with(f.merge(from.tree, g, to))
	}
	return all
}

func (f *finder) merge(base string, ours, theirs ground) ground {
	if f.err != nil || ours.commit == theirs.commit {
		return ours
	}
	m, err := f.Repo.Merge(f.ctx, base, ours.tree, theirs.tree)
	if err != nil {
		f.err = err
		return ours
	}
	merged := ground{tree: m.Tree, doubt: max(ours.doubt, theirs.doubt)}
	merged.commit, f.err = f.Repo.Commit(f.ctx, m.Tree, "Ground", ours.commit, theirs.commit)
	if len(m.Conflicts) > 0 {
		merged.doubt = Unclear("it has resolved conflicts between your files and other commits, in " + plain.Line(strings.Join(m.Conflicts, ", "), 300))
	}
	return merged
}
