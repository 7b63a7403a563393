package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/worktree/swap"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
	"github.com/apx-runtimes/apx/internal/paths"
)

// Keeping what an apply of a direct copy would leave nowhere. Nobody has reviewed such a change, and it may undo work that no commit has.

// ErrStashed is for Options.IsUnasked.
var ErrStashed = errors.New("the run has left your uncommitted work in its stash")

// keepDiscarded copies each uncommitted file that the edits replace or delete, and tells of those whose work is then gone.
func (t *target) keepDiscarded(ctx context.Context, it *item, before string, edits []swap.Edit, options Options) error {
	committed, err := t.committedVersions(ctx, it, before, edits)
	if err != nil || len(committed) == 0 {
		return err
	}
	lost := lostAmong(t.user.Dir, committed, edits)
	if len(lost) > 0 && options.IsUnasked && it.HasStash() {
		return ErrStashed
	}
	folder := it.Keepsakes("discarded")
	if len(lost) > 0 {
		it.extras.Notes = append(it.extras.Notes, fmt.Sprintf("the run has deleted or replaced work that no commit has, in %s; until the session is removed, yours is in %s",
			plain.Line(strings.Join(lost, ", "), 300), home.Abbreviate(folder)))
	}
	return keepCopies(t.user.Dir, slices.Collect(maps.Keys(committed)), folder)
}

// committedVersions has an entry for each such file, which is empty if no commit has any version of it.
func (t *target) committedVersions(ctx context.Context, it *item, before string, edits []swap.Edit) (map[string]string, error) {
	differences, err := t.plain.Differences(ctx, cmp.Or(t.head, git.EmptyTree(before)), before)
	uncommitted := map[string]git.Difference{}
	for _, d := range differences {
		uncommitted[d.Path] = d
	}
	committed := map[string]string{}
	for _, edit := range edits {
		if text, found := it.extras.Committed[edit.Path]; found {
			committed[edit.Path] = text
		} else if d := uncommitted[edit.Path]; d.New.IsFile() {
			committed[edit.Path] = t.plain.TextOf(ctx, d.Old)
		}
	}
	return committed, err
}

// lostAmong picks the files that go back to their commit, or whose own lines are mostly in none of the edits. So a file may move.
func lostAmong(root string, committed map[string]string, edits []swap.Edit) (lost []string) {
	own, isKept, hasArrived := map[string][]string{}, map[string]bool{}, map[untracked.Stamp]bool{}
	for name, text := range committed {
		old := linesOf(text)
		for line := range linesOf(textOf(filepath.Join(root, name))) {
			if !old[line] {
				own[name], isKept[line] = append(own[name], line), false
			}
		}
	}
	for _, edit := range edits {
		text := textOf(edit.Source)
		if old := committed[edit.Path]; old != "" && text == old {
			lost = append(lost, edit.Path)
		}
		hasArrived[untracked.StampOf(edit.Source)] = true
		for line := range linesOf(text) {
			if _, isOwn := isKept[line]; isOwn {
				isKept[line] = true
			}
		}
	}
	for name := range committed {
		stamp, all := untracked.StampOf(filepath.Join(root, name)), len(own[name])
		gone := len(slices.DeleteFunc(own[name], func(line string) bool { return isKept[line] }))
		if !hasArrived[stamp] && (2*gone > all || stamp.Size > largestCompared) {
			lost = append(lost, name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(lost)))
}

// largestCompared bounds the memory for one file's lines. A larger one is taken for lost unless it has only moved.
const largestCompared = 4 << 20

func textOf(path string) string {
	if target, err := os.Readlink(path); err == nil {
		return target
	}
	if files.Size(path) > largestCompared {
		return ""
	}
	text, _ := files.Read(path) // A deletion has no source.
	return string(text)
}

func linesOf(text string) map[string]bool {
	lines := map[string]bool{}
	for line := range strings.Lines(text) {
		lines[strings.TrimSpace(line)] = true
	}
	delete(lines, "")
	return lines
}

// keepOvertaken copies the run's versions of the ignored files that stay as the user has them.
func (it *item) keepOvertaken() error {
	if len(it.extras.Overtaken) == 0 {
		return nil
	}
	folder := it.Keepsakes("overtaken")
	it.extras.Notes = append(it.extras.Notes, fmt.Sprintf("these ignored files changed both in the run and in your own files, where they stay as they are: %s; the run's are in %s",
		plain.Line(strings.Join(it.extras.Overtaken, ", "), 300), home.Abbreviate(folder)))
	return keepCopies(it.Path(), it.extras.Overtaken, folder)
}

// keepCopies passes over a name that is no file or link under root, or that is behind a link. It replaces no earlier copy.
func keepCopies(root string, names []string, folder string) (err error) {
	for _, name := range names {
		from, to := filepath.Join(root, name), filepath.Join(folder, name)
		for files.IsThere(to) && !untracked.AreSame(from, to) {
			to += "~"
		}
		stamp := untracked.StampOf(from)
		if stamp != (untracked.Stamp{}) && stamp.Mode.Type()&^fs.ModeSymlink == 0 && paths.Real(filepath.Dir(from)) == filepath.Dir(from) && !files.IsThere(to) {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(to), files.PrivateDir), untracked.Duplicate(from, to))
		}
	}
	return err
}
