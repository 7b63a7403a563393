package worktree

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Survey is how a checkout stood at one moment, at the cost of a git status. It stores nothing in the repository.
type Survey struct {
	checkout checkout
	head     string
	// differing has the files that were not as in head.
	differing map[string]stamp
}

// stamp is zero for a file that is missing.
type stamp struct {
	size     int64
	modified time.Time
}

// TakeSurvey looks at the checkout that holds dir.
func TakeSurvey(ctx context.Context, dir string) (Survey, error) {
	user, _, err := locate(ctx, dir)
	if err != nil {
		return Survey{}, err
	}
	return user.survey(ctx)
}

func (c checkout) survey(ctx context.Context) (Survey, error) {
	head, err := c.resolve(ctx, "HEAD")
	if err != nil {
		return Survey{}, err
	}
	entries, err := c.list(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty")
	if err != nil {
		return Survey{}, err
	}
	s := Survey{checkout: c, head: head, differing: map[string]stamp{}}
	for _, entry := range entries {
		path := strings.TrimPrefix(entry[min(2, len(entry)):], " ") // after the two letters of its status
		s.differing[path] = c.stampOf(path)
	}
	return s, nil
}

func (c checkout) stampOf(path string) stamp {
	info, err := os.Lstat(filepath.Join(c.Dir, path))
	if err != nil {
		return stamp{}
	}
	return stamp{size: info.Size(), modified: info.ModTime()}
}

// ChangedSince lists the files that anyone has changed since, committed or not, by their path in the repository.
func (s Survey) ChangedSince(ctx context.Context) ([]string, error) {
	now, err := s.checkout.survey(ctx)
	if err != nil {
		return nil, err
	}
	paths, err := s.checkout.list(ctx, "diff", "--name-only", "-z", "--no-renames", s.head, now.head)
	if err != nil {
		return nil, err
	}
	paths = slices.AppendSeq(paths, maps.Keys(s.differing))
	paths = slices.AppendSeq(paths, maps.Keys(now.differing))
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		before, differed := s.differing[path]
		return differed && before == s.checkout.stampOf(path)
	}), nil
}
