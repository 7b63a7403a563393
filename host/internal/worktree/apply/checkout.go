package apply

// Applying to the user's files.

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/checkout"
	"github.com/apx-runtimes/apx/host/internal/worktree/swap"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
)

// Options says how to apply.
type Options struct {
	// Conflicts applies what merges, and leaves conflict markers in the rest. A file that cannot hold markers
	// stays as the user has it, and the run's change to it stays unapplied.
	Conflicts bool
	// Reviewed, if set, is the only Change.State that may be applied.
	Reviewed string
	// IsUnasked tells that a sandbox's edits arrive by themselves. They then wait if the run has taken the user's work into its stash.
	IsUnasked bool
	// OnWait, if set, is told what the apply is about to wait for.
	OnWait func(string)
}

// Result is what became of one worktree's change.
type Result struct {
	// Checkout is the folder that it was for.
	Checkout string
	// Files are those that it changed, and Conflicted those that are left for the user to resolve.
	Files      []git.Lines
	Conflicted []string
	// Notes are for the user, also after an error.
	Notes []string
	Err   error
}

// fewItems is how many changes are quicker to merge than the checkout is to list.
const fewItems = 3

// item is one worktree on its way into a checkout.
type item struct {
	*worktree.Worktree
	result *Result
	merged merged
	entry  worktree.Apply
	extras worktree.Extras
	// isUncounted tells that its result has no files yet.
	isUncounted bool
}

// ToCheckout merges what is not applied yet of each worktree into its user's files, in order. Each is all or nothing, and one that
// does not fit keeps no other out. It stages nothing, and waits for any other apply to the checkout. The caller has their claims.
func ToCheckout(ctx context.Context, h home.Home, worktrees []*worktree.Worktree, options Options) []Result {
	results := make([]Result, len(worktrees))
	var together []*item
	for i, w := range worktrees {
		results[i] = Result{Checkout: w.Checkout().Dir, Files: []git.Lines{}}
		err := w.SaveFiltered(ctx)
		if err == nil {
			results[i].Notes = w.SavedChange().Notes
			err = w.SavedChange().CheckApplicable(options.Reviewed)
		}
		if err != nil {
			results[i].Err = notApplied(err)
			continue
		}
		if len(together) > 0 && together[0].Checkout().Dir != w.Checkout().Dir {
			applyTogether(ctx, h, together, options)
			together = nil
		}
		together = append(together, &item{Worktree: w, result: &results[i]})
	}
	if len(together) > 0 {
		applyTogether(ctx, h, together, options)
	}
	return results
}

// applyTogether reads the checkout once and writes it once, however many changes there are.
func applyTogether(ctx context.Context, h home.Home, items []*item, options Options) {
	notes, err := mergeAndWrite(ctx, h, items, options)
	items[0].result.Notes = append(items[0].result.Notes, notes...)
	_, isStuck := errors.AsType[*checkout.StuckError](err)
	if err != nil && len(items) > 1 && !isStuck && ctx.Err() == nil {
		// The fault may lie with one of them alone, such as a file in its way.
		for _, half := range [][]*item{items[:len(items)/2], items[len(items)/2:]} {
			applyTogether(ctx, h, half, options)
		}
		return
	}
	for _, it := range items {
		switch {
		case err == nil && it.result.Err == nil:
			it.result.Notes = slices.Concat(it.result.Notes, it.merged.notes(), it.extras.Notes)
			it.result.Conflicted = append(it.result.Conflicted, it.extras.Conflicts()...)
			for _, edit := range it.extras.Edits {
				it.result.Files = append(it.result.Files, git.Lines{Path: edit.Path})
			}
		case isStuck:
			*it.result = Result{Checkout: it.result.Checkout, Files: []git.Lines{}, Notes: it.result.Notes, Err: err}
		case it.result.Err == nil:
			*it.result = Result{Checkout: it.result.Checkout, Files: []git.Lines{}, Notes: it.result.Notes, Err: notApplied(err)}
		}
	}
}

func mergeAndWrite(ctx context.Context, h home.Home, items []*item, options Options) (notes []string, err error) {
	user := items[0].Checkout()
	if options.OnWait != nil && checkout.IsBusy(user) {
		options.OnWait("waiting for another apply to " + user.Dir)
	}
	lock, notes, err := checkout.TakeLock(ctx, user)
	if err != nil {
		return nil, err
	}
	defer lock.Release()
	t, err := newTarget(h, items[0].Snapshot)
	if err != nil {
		return notes, err
	}
	defer t.close()
	if err := t.readCheckout(ctx, h); err != nil {
		return notes, err
	}
	var applies []worktree.Apply
	for _, it := range items {
		earlier, _ := it.Applies() // Adding the item reports an error.
		applies = append(applies, earlier...)
	}
	if err := t.addIgnored(ctx, applies); err != nil {
		return notes, err
	}
	before := t.tree
	if len(items) > fewItems {
		if t.listing, err = t.list(ctx, t.tree); err != nil {
			return notes, err
		}
	}
	for _, it := range items {
		it.result.Files, it.result.Conflicted, it.result.Err, it.isUncounted = []git.Lines{}, nil, nil, false
		if err := t.add(ctx, it, options); err != nil {
			it.result.Err = notApplied(err)
		}
	}
	fitting := slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return it.result.Err != nil })
	if err := errors.Join(t.flush(ctx), t.countLines(ctx, fitting)); err != nil {
		return notes, err
	}
	more, err := t.write(ctx, lock, before, fitting, options)
	return append(notes, more...), err
}

// add merges one change into the target's tree.
func (t *target) add(ctx context.Context, it *item, options Options) error {
	applies, err := it.Applies()
	if err != nil {
		return err
	}
	if it.extras, err = it.Extras(ctx); err != nil {
		return err
	}
	if conflicts := it.extras.Conflicts(); len(conflicts) > 0 && !options.Conflicts {
		return &ConflictError{Details: conflicts}
	}
	for _, path := range it.extras.Unmergeable {
		it.extras.Notes = append(it.extras.Notes, withheldNote(path, "the run's side is in "+home.Abbreviate(it.Path())))
	}
	it.extras.Edits = append(it.extras.Edits, it.extras.Marked...)
	if err := it.keepOvertaken(); err != nil {
		return err
	}
	_, err = t.addChange(ctx, it, it.SavedChange(), applies, options.Conflicts)
	return err
}

// addChange returns what the change has done to the target. Unless withConflicts, one that conflicts does nothing.
func (t *target) addChange(ctx context.Context, it *item, change worktree.Change, applies []worktree.Apply, withConflicts bool) ([]git.Difference, error) {
	if t.borrow(change); t.listing != nil && len(applies) == 0 {
		fits, err := t.fits(ctx, change)
		if err != nil {
			return nil, err
		}
		if fits {
			return t.addUnmerged(it, change), nil
		}
	}
	if err := t.flush(ctx); err != nil {
		return nil, err
	}
	m, err := t.merge(ctx, change, applies)
	if err != nil {
		return nil, err
	}
	if len(m.Conflicts) > 0 && !withConflicts {
		return nil, &ConflictError{Details: m.Conflicts}
	}
	if err := t.keepMarkable(ctx, &m); err != nil {
		return nil, err
	}
	made, lines, err := t.plain.Compare(ctx, t.tree, m.Tree)
	if err != nil {
		return nil, err
	}
	for i, d := range made {
		if d.Old.IsFile() || d.New.IsFile() {
			it.result.Files = append(it.result.Files, lines[i])
		}
	}
	it.result.Conflicted = slices.Sorted(slices.Values(slices.Concat(m.Conflicts, m.withheld)))
	if t.listing != nil {
		t.listing.note(made)
	}
	it.merged, it.entry, t.tree = m, t.entryOf(m, made), m.Tree
	return made, nil
}

// write turns the user's files from the tree before into the target's.
func (t *target) write(ctx context.Context, lock *checkout.Lock, before string, items []*item, options Options) (notes []string, err error) {
	// An entry with no files still tells that the user has seen the notes on what is left out.
	noteAll := func() {
		for _, it := range items {
			if err := errors.Join(it.NoteApply(it.entry), it.NoteExtras(it.extras)); err != nil {
				notes = append(notes, fmt.Sprintf("that %s was applied could not be noted (%v), so a later apply of it may conflict", it.Name, err))
			}
		}
	}
	differences, err := t.plain.Differences(ctx, before, t.tree)
	if err != nil {
		return nil, err
	}
	if len(differences) == 0 && !slices.ContainsFunc(items, func(it *item) bool { return len(it.extras.Edits) > 0 }) {
		noteAll()
		return notes, nil
	}
	s, err := t.plan(ctx, lock.Places(), before, differences, items, options)
	if err != nil {
		_ = os.RemoveAll(lock.Places().State) // It has only copies, and the next apply tries again.
		return nil, err
	}
	memo := checkout.Memo{Worktree: items[0].Name, Head: t.head}
	if len(items) > 1 {
		memo.Worktree += fmt.Sprintf(" and %d more", len(items)-1)
	}
	for _, d := range differences {
		if d.Old.IsFile() && d.New == (git.Entry{}) {
			memo.Deleted = append(memo.Deleted, files.Path(d.Path))
		}
	}
	more, err := lock.Swap(ctx, s, memo, noteAll)
	return append(notes, more...), err
}

// plan prepares the swap, and makes sure that the files which it will replace are those that were merged.
func (t *target) plan(ctx context.Context, places swap.Places, before string, differences []git.Difference, items []*item, options Options) (*swap.Swap, error) {
	if err := os.MkdirAll(places.State, files.PrivateDir); err != nil {
		return nil, err
	}
	// The name is new each time, as the git of an apply that was killed may still be writing.
	exported, err := os.MkdirTemp(places.State, "merged")
	if err != nil {
		return nil, err
	}
	edits, err := t.export(ctx, differences, items, exported)
	if err != nil {
		return nil, err
	}
	if edits, err = addExtras(edits, items, places.State); err != nil {
		return nil, err
	}
	s, err := swap.Plan(ctx, places, edits)
	if err != nil {
		return nil, err
	}
	for _, it := range items {
		if it.Direct != nil {
			if err := t.keepDiscarded(ctx, it, before, edits, options); err != nil {
				return nil, err
			}
		}
	}
	// The swap notices an edit from Plan on, and this covers the time before.
	replaced := git.Paths(slices.DeleteFunc(slices.Clone(differences), func(d git.Difference) bool { return !d.Old.IsFile() }))
	if len(replaced) == 0 {
		return s, nil
	}
	if err := t.indexed().Feed(ctx, replaced, "update-index", "--remove", "--ignore-skip-worktree-entries", "-z", "--stdin"); err != nil {
		return nil, err
	}
	again, err := t.indexed().Output(ctx, "write-tree", "--missing-ok")
	if err != nil {
		return nil, err
	}
	edited, err := t.plain.Differences(ctx, before, again)
	if len(edited) > 0 {
		return nil, &swap.ChangedError{Path: edited[0].Path}
	}
	return s, err
}

// addExtras copies the source of each into a new folder under state, since a swap moves it.
func addExtras(edits []swap.Edit, items []*item, state string) ([]swap.Edit, error) {
	folder, err := os.MkdirTemp(state, "extras")
	isEdited := map[string]bool{}
	for _, edit := range edits {
		isEdited[edit.Path] = true
	}
	for _, it := range items {
		for _, edit := range it.extras.Edits {
			if isEdited[edit.Path] || err != nil {
				continue
			}
			if isEdited[edit.Path] = true; edit.Source != "" {
				duplicate := filepath.Join(folder, strconv.Itoa(len(edits)))
				err, edit.Source = untracked.Duplicate(edit.Source, duplicate), duplicate
			}
			edits = append(edits, edit)
		}
	}
	return edits, err
}

// notApplied is for an error that has left the user's files as they were.
func notApplied(err error) error {
	if inTheWay, ok := errors.AsType[*swap.InTheWayError](err); ok {
		return &ConflictError{Details: inTheWay.Details, InTheWay: true}
	}
	if _, ok := errors.AsType[*ConflictError](err); ok {
		return err
	}
	if _, ok := errors.AsType[*swap.ChangedError](err); ok {
		return fault.Unfit.Errorf("nothing was applied, because %w; apply again", err)
	}
	return fmt.Errorf("nothing was applied: %w", err)
}
