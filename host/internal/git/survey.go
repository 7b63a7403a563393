package git

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/internal/paths"
)

// Survey is how a checkout stood at one moment, at the cost of one git status. It stores nothing in the repository.
type Survey struct {
	// Commit is the one that was checked out, or empty before the first.
	Commit string

	repo Repo
	// differing has the files that were not as in Commit.
	differing map[string]stamp
}

// stamp is zero for a file that is missing.
type stamp struct {
	size     int64
	mode     os.FileMode
	modified time.Time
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
	return Repo{Dir: root}.Survey(ctx)
}

// Survey looks at the checkout.
func (r Repo) Survey(ctx context.Context) (Survey, error) {
	entries, err := r.List(ctx, "status", "--porcelain=v2", "--branch", "--no-ahead-behind", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty")
	if err != nil {
		return Survey{}, err
	}
	s := Survey{repo: r, differing: map[string]stamp{}}
	// How many words come before the path, in an entry that is changed, unmerged or untracked.
	words := map[byte]int{'1': 8, 'u': 10, '?': 1}
	for _, entry := range entries {
		if head, found := strings.CutPrefix(entry, "# branch.oid "); found && IsObjectName(head) {
			s.Commit = head
		}
		if count := words[entry[0]]; count > 0 {
			parts := strings.SplitN(entry, " ", count+1)
			path := parts[len(parts)-1]
			s.differing[path] = r.stampOf(path)
		}
	}
	return s, nil
}

func (r Repo) stampOf(path string) stamp {
	info, err := os.Lstat(filepath.Join(r.Dir, path))
	if err != nil {
		return stamp{}
	}
	return stamp{size: info.Size(), mode: info.Mode(), modified: info.ModTime()}
}

// ChangedSince lists the files that anyone has changed since, committed or not, by their path in the repository.
// It leaves out those in the folder skip.
func (s Survey) ChangedSince(ctx context.Context, skip string) ([]string, error) {
	now, err := s.repo.Survey(ctx)
	if err != nil {
		return nil, err
	}
	var changed []string
	switch {
	case now.Commit == s.Commit || now.Commit == "":
	case s.Commit == "":
		changed, err = s.repo.List(ctx, "ls-tree", "-r", "--name-only", "-z", now.Commit)
	default:
		changed, err = s.repo.List(ctx, "diff-tree", "-r", "--name-only", "-z", "--no-renames", s.Commit, now.Commit)
	}
	if err != nil {
		return nil, err
	}
	changed = slices.AppendSeq(changed, maps.Keys(s.differing))
	changed = slices.AppendSeq(changed, maps.Keys(now.differing))
	slices.Sort(changed)
	return slices.DeleteFunc(slices.Compact(changed), func(path string) bool {
		before, differed := s.differing[path]
		isSkipped := paths.Inside(skip, filepath.Join(s.repo.Dir, path)) && !paths.Inside(skip, s.repo.Dir)
		return isSkipped || differed && before == s.repo.stampOf(path)
	}), nil
}

// Differing lists the files that were not as in Commit.
func (s Survey) Differing() []string { return slices.Sorted(maps.Keys(s.differing)) }

// Fingerprint is the same for two surveys between which no file has changed.
func (s Survey) Fingerprint() string {
	sum := sha256.New()
	fmt.Fprintln(sum, s.Commit)
	for _, path := range s.Differing() {
		file := s.differing[path]
		fmt.Fprintf(sum, "%q %d %d %d\n", path, file.size, file.mode, file.modified.UnixNano())
	}
	return hex.EncodeToString(sum.Sum(nil))
}
