// Package ground tells a run's own work from what it has only checked out, merged or rebased onto.
//
// The ground is the tree that the run's work lies on, so that its change is the difference between that and its files.
// At first it is what the run was given. This package follows the reflog from there. Some moves leave a doubt: the reflog does
// not tell a soft reset from a hard one, or whether a rebase has dropped a commit. Then the files themselves decide.
package ground

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/internal/paths"
)

// mostCandidates bounds the merges that a long history of resets could ask for.
const mostCandidates = 12

// Unclear says why a run's own work cannot be told.
type Unclear string

func (u Unclear) Error() string { return string(u) }

// Run is what is known of a run's repository.
type Run struct {
	Repo git.Repo
	// Start is the commit that it was given, and Head the one that it is at, or "" on a branch with no commit.
	Start, StartTree, Head string
	// Foreign has the other commits that it was given.
	Foreign []string
	// Files is the tree of its files.
	Files string
}

// Find returns the ground. If that cannot be told, the error is an Unclear.
func Find(ctx context.Context, run Run) (tree string, err error) {
	for _, folder := range []string{"rebase-merge", "rebase-apply"} {
		if unfinished, _ := paths.Exists(filepath.Join(run.Repo.GitDir, folder)); unfinished {
			return "", Unclear("it has left a rebase unfinished")
		}
	}
	if run.Head == "" {
		return "", Unclear("it has moved to a branch with no history")
	}
	f := &finder{ctx: ctx, Run: run, grounds: map[string]candidates{}, made: map[string]bool{}}
	moves := movesSince(run.Repo.GitDir, run.Start, run.Head)
	merging, _ := files.Read(filepath.Join(run.Repo.GitDir, "MERGE_HEAD")) // As a rule there is none.
	f.grounds[run.Start] = candidates{list: []ground{{commit: run.Start, tree: run.StartTree}}}
	f.readHistory(moves, strings.Fields(string(merging)))
	found := f.follow(moves)
	for commit := range strings.FieldsSeq(string(merging)) {
		found = f.merged(found, commit)
	}
	chosen := f.choose(found)
	f.checkBelow(chosen)
	if _, failed := errors.AsType[*git.Error](f.err); failed && ctx.Err() == nil {
		return "", fmt.Errorf("its history cannot be followed: %w", f.err)
	}
	if f.err == nil && chosen.doubt != "" {
		return "", chosen.doubt
	}
	return chosen.tree, f.err
}

// ground is a tree with a commit, by whose history it can be merged.
type ground struct {
	commit, tree string
	// doubt is set if the tree is only a guess.
	doubt Unclear
}

// candidates are the grounds that some files may lie on. The first is the likeliest, unless isToss is set.
type candidates struct {
	list   []ground
	isToss bool
}

func (c candidates) with(others ...ground) candidates {
	c.list = slices.Clone(c.list)
	for _, other := range others {
		if !slices.ContainsFunc(c.list, func(g ground) bool { return g.tree == other.tree }) {
			c.list = append(c.list, other)
		}
	}
	return c
}

func (c candidates) equal(other candidates) bool {
	return len(c.list) == len(other.list) && len(c.with(other.list...).list) == len(c.list)
}

// finder keeps its first error. After that its methods do nothing, and their results mean nothing.
type finder struct {
	Run
	ctx context.Context
	err error
	// parents has those of each commit in the reflog, and of each in isNew, which no other repository is known to have.
	parents map[string][]string
	isNew   map[string]bool
	// made has the commits that the reflog shows being made, and grounds what is known of any commit.
	made    map[string]bool
	grounds map[string]candidates
}

func (f *finder) git(input []string, args ...string) (output string) {
	if f.err == nil {
		output, f.err = f.Repo.Answer(f.ctx, strings.Join(input, "\n"), args...)
	}
	return output
}

func (f *finder) readHistory(moves []move, commits []string) {
	f.parents, f.isNew = map[string][]string{}, map[string]bool{}
	for _, m := range moves {
		commits = append(commits, m.to)
	}
	if len(commits) == 0 {
		return
	}
	for line := range strings.Lines(f.git(commits, "rev-list", "--ignore-missing", "--no-walk", "--parents", "--stdin")) {
		words := strings.Fields(line)
		f.parents[words[0]] = words[1:]
	}
	fetched, _ := files.Read(filepath.Join(f.Repo.GitDir, "FETCH_HEAD")) // Most runs fetch nothing.
	for _, line := range slices.Concat(strings.Split(string(fetched), "\n"), f.Foreign, []string{f.Start}) {
		if commit, _, _ := strings.Cut(line, "\t"); git.IsObjectName(commit) {
			commits = append(commits, "^"+commit)
		}
	}
	for line := range strings.Lines(f.git(commits, "rev-list", "--ignore-missing", "--parents", "--stdin", "--not", "--remotes")) {
		words := strings.Fields(line)
		f.parents[words[0]], f.isNew[words[0]] = words[1:], true
	}
}

// of returns the grounds of a commit's files. A commit from elsewhere is its own ground.
func (f *finder) of(commit string) candidates {
	found, known := f.grounds[commit]
	switch parents := f.parents[commit]; {
	case known:
	case !f.isNew[commit]:
		found.list = []ground{{commit: commit, tree: f.git(nil, "rev-parse", "--verify", commit+"^{tree}")}}
	case len(parents) == 0:
		found = f.rootless(commit)
	default:
		found = f.of(parents[0])
		for _, parent := range parents[1:] {
			found = f.merged(found, parent)
		}
	}
	f.grounds[commit] = found
	return found
}

func (f *finder) rootless(commit string) candidates {
	return candidates{list: []ground{{commit: commit, tree: git.EmptyTree(commit), doubt: "it has begun a history of its own"}}}
}

// choose takes the one candidate that the files do not contradict.
func (f *finder) choose(found candidates) ground {
	if len(found.list) == 1 || f.err != nil {
		return found.list[0]
	}
	plausible := slices.DeleteFunc(slices.Clone(found.list), func(g ground) bool {
		return slices.ContainsFunc(found.list, func(rival ground) bool { return f.lacks(rival, g) })
	})
	switch {
	case len(plausible) == 1:
		return plausible[0]
	case len(plausible) > 1 && plausible[0] == found.list[0] && !found.isToss:
		return found.list[0]
	}
	return ground{commit: f.Start, doubt: "it has reset or rebased, and its files do not show which commit they follow"}
}

// lacks tells whether the files are without some of what sets g apart from its rival. Lines that the run has edited say nothing.
func (f *finder) lacks(rival, g ground) bool {
	if f.err != nil || rival == g {
		return false
	}
	m, err := f.Repo.Merge(f.ctx, rival.tree, f.Files, g.tree)
	if err != nil {
		f.err = err
		return false
	}
	var added []git.Difference
	added, f.err = f.Repo.Differences(f.ctx, f.Files, m.Tree)
	return slices.ContainsFunc(added, func(d git.Difference) bool {
		return !slices.ContainsFunc(m.Conflicts, func(path string) bool { return strings.HasPrefix(d.Path, path) })
	})
}

// checkBelow refuses a ground that has the run's own commits in its history, as after a push and a pull.
func (f *finder) checkBelow(chosen ground) {
	if len(f.made) == 0 || chosen.commit == f.Start || chosen.doubt != "" {
		return
	}
	made := slices.Collect(maps.Keys(f.made))
	above := f.git(append(made, "^"+chosen.commit), "rev-list", "--ignore-missing", "--stdin")
	isBelow := func(commit string) bool { return f.parents[commit] != nil && !strings.Contains(above, commit) }
	if f.err == nil && slices.ContainsFunc(made, isBelow) {
		f.err = Unclear("other commits have come on top of its own")
	}
}
