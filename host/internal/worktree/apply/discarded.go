package apply

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/swap"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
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
	lost := slices.DeleteFunc(lostAmong(t.user.Dir, committed, edits), func(name string) bool { return it.extras.IsBuilt[name] })
	if len(lost) > 0 && options.IsUnasked && it.HasStash() {
		return ErrStashed
	}
	folder := it.Keepsakes(worktree.Discarded)
	if len(lost) > 0 {
		note := "the run has undone or replaced work that no commit has, in " + plain.Line(strings.Join(lost, ", "), 300)
		if hasAny(t.user.Dir, lost) {
			note += "; until the session is removed, yours is in " + home.Abbreviate(folder)
		}
		it.extras.Notes = append(it.extras.Notes, note)
	}
	return keepCopies(t.user.Dir, slices.Collect(maps.Keys(committed)), folder)
}

func hasAny(root string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return untracked.FileAt(root, name) != "" })
}

// committedVersions has an entry for each such file, also if the user has deleted it. That is empty if no commit has any version of it.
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
		} else if d := uncommitted[edit.Path]; d.Old.IsFile() || d.New.IsFile() {
			committed[edit.Path] = t.plain.TextOf(ctx, d.Old)
		}
	}
	return committed, err
}

// lostAmong picks the files that go back to their commit, or in which most of the user's work is undone.
// A line that they have added may go to any of the edits, so a file may move.
func lostAmong(root string, committed map[string]string, edits []swap.Edit) (lost []string) {
	type work struct{ added, removed []string }
	works, isKept, hasArrived := map[string]work{}, map[string]bool{}, map[untracked.Stamp]bool{}
	for name, text := range committed {
		old, now := linesOf(text), linesOf(textOf(untracked.FileAt(root, name)))
		w := work{added: onlyIn(now, old), removed: onlyIn(old, now)}
		// The pairs count only for work that has just moved or indented lines.
		if slices.ContainsFunc(slices.Concat(w.added, w.removed), func(line string) bool { return !isPair(line) }) {
			w = work{added: slices.DeleteFunc(w.added, isPair), removed: slices.DeleteFunc(w.removed, isPair)}
		}
		works[name] = w
		for _, line := range works[name].added {
			isKept[line] = false
		}
	}
	isBack, notBack, sizes := map[string]bool{}, map[string]int{}, map[string]int64{}
	for _, edit := range edits {
		text, stamp := textOf(edit.Source), untracked.StampOf(edit.Source)
		isBack[edit.Path], sizes[edit.Path], hasArrived[stamp] = text != "" && text == committed[edit.Path], stamp.Size, edit.Source != ""
		lines := linesOf(text)
		for line := range lines {
			if _, isAdded := isKept[line]; isAdded {
				isKept[line] = true
			}
		}
		notBack[edit.Path] = count(works[edit.Path].removed, func(line string) bool { return !lines[line] })
	}
	for name, w := range works {
		stamp := untracked.StampOf(untracked.FileAt(root, name))
		gone := count(w.added, func(line string) bool { return !isKept[line] })
		isUndone := 2*gone > len(w.added) || 2*notBack[name] < len(w.removed)
		if stamp.Size > largestCompared {
			isUndone = 2*sizes[name] < stamp.Size
		}
		if isBack[name] || isUndone && !hasArrived[stamp] {
			lost = append(lost, name)
		}
	}
	slices.Sort(lost)
	return lost
}

func onlyIn(lines, others map[string]bool) []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(lines)), func(line string) bool { return others[line] })
}

func count(lines []string, counts func(string) bool) (n int) {
	for _, line := range lines {
		if counts(line) {
			n++
		}
	}
	return n
}

// largestCompared bounds the memory for one file's lines. A larger one is taken for lost if less than half of its size is left.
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

// linesOf has each line that is not blank, without the space around it. It also has each as a pair with the one before, indentation included.
func linesOf(text string) map[string]bool {
	lines, before := map[string]bool{}, ""
	for line := range strings.Lines(text) {
		if line = strings.TrimRightFunc(line, unicode.IsSpace); line != "" {
			lines[strings.TrimSpace(line)], lines[before+"\n"+line], before = true, true, line
		}
	}
	return lines
}

func isPair(line string) bool { return strings.Contains(line, "\n") }

// keepOvertaken copies the run's versions of the ignored files that stay as the user has them.
func (it *item) keepOvertaken() error {
	if len(it.extras.Overtaken) == 0 {
		return nil
	}
	folder := it.Keepsakes(worktree.Overtaken)
	note := "these ignored files changed both in the run and in your own files, where they stay as they are: " + plain.Line(strings.Join(it.extras.Overtaken, ", "), 300)
	if hasAny(it.Path(), it.extras.Overtaken) {
		note += "; the run's are in " + home.Abbreviate(folder)
	}
	it.extras.Notes = append(it.extras.Notes, note)
	return keepCopies(it.Path(), it.extras.Overtaken, folder)
}

// keepCopies passes over a name that is no file or link under root. It replaces no earlier copy.
func keepCopies(root string, names []string, folder string) (err error) {
	for _, name := range names {
		from, to := untracked.FileAt(root, name), filepath.Join(folder, name)
		for files.IsThere(to) && !untracked.AreSame(from, to) {
			to += "~"
		}
		if from != "" && !files.IsThere(to) {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(to), files.PrivateDir), untracked.Duplicate(from, to))
		}
	}
	return err
}
