package apply

// Which earlier applies still stand. A file counts as applied if the target has it, if its history has had it,
// or if the user has gone on to edit the very lines; see traces.go. Otherwise it has been undone, and is applied again.

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// standing is what the target holds of a worktree's earlier applies.
type standing struct {
	// base is the change's From with all that stands, and so what is left to apply starts there.
	base string
	// files has the latest apply that stands of each file.
	files map[string]worktree.AppliedFile
	// doubtful has those of them in which none of the run's lines is left, though neither are the old ones back.
	doubtful []string
}

func (t *target) standingOf(ctx context.Context, change worktree.Change, applies []worktree.Apply) (s standing, err error) {
	s.files = map[string]worktree.AppliedFile{}
	for _, apply := range slices.Backward(applies) {
		apply.Files = slices.DeleteFunc(slices.Clone(apply.Files), func(f worktree.AppliedFile) bool {
			_, isSettled := s.files[string(f.Path)]
			return isSettled
		})
		if err := t.judge(ctx, apply, &s); err != nil {
			return standing{}, err
		}
	}
	s.base, err = t.baseWith(ctx, change.From, s.files)
	return s, err
}

func pathsOf(files []worktree.AppliedFile) (paths []string) {
	for _, file := range files {
		paths = append(paths, string(file.Path))
	}
	return paths
}

// judge adds the files of one apply that stand.
func (t *target) judge(ctx context.Context, apply worktree.Apply, s *standing) error {
	open := apply.Files
	settle := func(stands func(path string, file worktree.AppliedFile) bool) {
		open = slices.DeleteFunc(open, func(file worktree.AppliedFile) bool {
			path := string(file.Path)
			if !stands(path, file) {
				return false
			}
			s.files[path] = file
			return true
		})
	}
	now, err := t.plain.Entries(ctx, t.tree, pathsOf(open))
	if err != nil {
		return err
	}
	if settle(func(path string, file worktree.AppliedFile) bool { return now[path] == file.After }); len(open) == 0 {
		return nil
	}
	committed, err := t.committedSince(ctx, apply.Head, pathsOf(open))
	if err != nil {
		return err
	}
	settle(func(path string, file worktree.AppliedFile) bool {
		return committed[git.Difference{Path: path, New: file.After}]
	})
	versions := map[string][3]git.Entry{}
	for _, file := range open {
		if path := string(file.Path); now[path] != file.Before && now[path] != (git.Entry{}) {
			versions[path] = [3]git.Entry{file.Base, now[path], file.To}
		}
	}
	merged, err := t.mergeFiles(ctx, versions)
	if err != nil {
		return err
	}
	var conflicting []string
	settle(func(path string, _ worktree.AppliedFile) bool {
		result, isClean := merged[path]
		if _, isEdited := versions[path]; isEdited && !isClean {
			conflicting = append(conflicting, path)
		}
		return isClean && result == now[path]
	})
	reworked, err := t.reworkedAmong(ctx, apply, conflicting, now)
	settle(func(path string, file worktree.AppliedFile) bool {
		if err != nil || !slices.Contains(reworked, path) {
			return false
		}
		var left traces
		if left, err = t.tracesOf(ctx, file, now[path]); left == noLines {
			s.doubtful = append(s.doubtful, path)
		}
		return left != oldLines
	})
	return err
}

// committedSince returns each version of some files that a commit has brought since another. Only Path and New are set.
func (t *target) committedSince(ctx context.Context, since string, paths []string) (map[git.Difference]bool, error) {
	input := "--\n"
	if len(paths) <= 100 && !strings.Contains(strings.Join(paths, ""), "\n") { // More would be slower to match than to list.
		input += ":(literal)" + strings.Join(paths, "\n:(literal)") + "\n"
	}
	if since != "" {
		input = "^" + since + "\n" + input
	}
	args := []string{"log", "--format=", "--raw", "-z", "--no-abbrev", "--no-renames", "--full-history", "--no-show-signature", "--no-relative", "--no-follow", "--ignore-missing"}
	output, err := t.user.Answer(ctx, input, slices.Concat(args, t.history, []string{"--stdin"})...)
	if err != nil {
		return nil, err
	}
	differences, err := git.ParseRaw(git.SplitNUL(output))
	committed := map[git.Difference]bool{}
	for _, d := range differences {
		committed[git.Difference{Path: d.Path, New: d.New}] = true
	}
	return committed, err
}

// reworkedAmong takes files that conflict with what was applied. That is no sign of the user's work on them if they are back
// to the commit of that time, or if the user has left that commit's history.
func (t *target) reworkedAmong(ctx context.Context, apply worktree.Apply, paths []string, now map[string]git.Entry) ([]string, error) {
	if len(paths) == 0 || apply.Head == "" {
		return nil, nil
	}
	// An error means that git has collected that commit.
	if follows, _ := t.user.Ask(ctx, "merge-base", "--is-ancestor", apply.Head, t.head); !follows || apply.Branch != t.branch {
		return nil, ctx.Err()
	}
	then, err := t.user.Entries(ctx, apply.Head, paths)
	return slices.DeleteFunc(paths, func(path string) bool { return now[path] == then[path] }), err
}

// baseWith puts applied files into a change's From. Where the run has moved to other ground since, it brings them along.
func (t *target) baseWith(ctx context.Context, from string, applied map[string]worktree.AppliedFile) (string, error) {
	ground, err := t.plain.Entries(ctx, from, slices.Collect(maps.Keys(applied)))
	if err != nil {
		return "", err
	}
	entries, moved := map[string]git.Entry{}, map[string][3]git.Entry{}
	for path, file := range applied {
		if ground[path] == file.From {
			entries[path] = file.To
		} else {
			moved[path] = [3]git.Entry{file.From, ground[path], file.To}
		}
	}
	merged, err := t.mergeFiles(ctx, moved)
	if err != nil {
		return "", err
	}
	maps.Copy(entries, merged)
	return t.plain.Edit(ctx, from, entries)
}
