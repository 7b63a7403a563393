package worktree

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Survey is how a checkout stood at one moment, at the cost of one git status. It stores nothing in the repository.
type Survey struct {
	// Commit is the user's own that was checked out, or empty before the first.
	Commit string

	checkout checkout
	head     string
	// differing has the files that were not as in head.
	differing map[string]stamp
}

// stamp is zero for a file that is missing.
type stamp struct {
	size     int64
	mode     os.FileMode
	modified time.Time
}

// RootOf returns the nearest folder from dir up that has a .git, or "". It starts no git.
func RootOf(dir string) string {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return ""
}

// TakeSurvey looks at the checkout that holds dir.
func TakeSurvey(ctx context.Context, dir string) (Survey, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return Survey{}, err
	}
	root := RootOf(dir)
	if root == "" {
		return Survey{}, errors.New("it is in no repository")
	}
	// Git is left to find its folder, so that it refuses one of another user's.
	s, err := checkout{Dir: root}.survey(ctx)
	s.Commit = s.head
	return s, err
}

// Survey is TakeSurvey for a worktree.
func (w *Worktree) Survey(ctx context.Context) (Survey, error) {
	s, err := w.Own.survey(ctx)
	if err != nil {
		return Survey{}, err
	}
	s.Commit, err = Source{In: w.Own, Commit: w.Base}.UsersCommit(ctx)
	return s, err
}

// UsersCommit passes over the commits that apx has made on top of it, which do not last.
func (s Source) UsersCommit(ctx context.Context) (string, error) {
	return s.In.git(ctx, "rev-list", "-1", "--first-parent", "--invert-grep", "--grep=^"+uncommittedMessage+"$", "--grep=^"+setupMessage+"$", s.Commit)
}

func (c checkout) survey(ctx context.Context) (Survey, error) {
	entries, err := c.list(ctx, "status", "--porcelain=v2", "--branch", "--no-ahead-behind", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty")
	if err != nil {
		return Survey{}, err
	}
	s := Survey{checkout: c, differing: map[string]stamp{}}
	// How many words come before the path, in an entry that is changed, unmerged or untracked.
	words := map[byte]int{'1': 8, 'u': 10, '?': 1}
	for _, entry := range entries {
		if head, found := strings.CutPrefix(entry, "# branch.oid "); found && IsObjectName(head) {
			s.head = head
		}
		if count := words[entry[0]]; count > 0 {
			parts := strings.SplitN(entry, " ", count+1)
			path := parts[len(parts)-1]
			s.differing[path] = c.stampOf(path)
		}
	}
	return s, nil
}

func (c checkout) stampOf(path string) stamp {
	info, err := os.Lstat(filepath.Join(c.Dir, path))
	if err != nil {
		return stamp{}
	}
	return stamp{size: info.Size(), mode: info.Mode(), modified: info.ModTime()}
}

// ChangedSince lists the files that anyone has changed since, committed or not, by their path in the repository.
// It leaves out those in the folder skip.
func (s Survey) ChangedSince(ctx context.Context, skip string) ([]string, error) {
	now, err := s.checkout.survey(ctx)
	if err != nil {
		return nil, err
	}
	var paths []string
	switch {
	case now.head == s.head || now.head == "":
	case s.head == "":
		paths, err = s.checkout.list(ctx, "ls-tree", "-r", "--name-only", "-z", now.head)
	default:
		paths, err = s.checkout.list(ctx, "diff-tree", "-r", "--name-only", "-z", "--no-renames", s.head, now.head)
	}
	if err != nil {
		return nil, err
	}
	paths = slices.AppendSeq(paths, maps.Keys(s.differing))
	paths = slices.AppendSeq(paths, maps.Keys(now.differing))
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		before, differed := s.differing[path]
		isSkipped := isWithin(skip, filepath.Join(s.checkout.Dir, path)) && !isWithin(skip, s.checkout.Dir)
		return isSkipped || differed && before == s.checkout.stampOf(path)
	}), nil
}
