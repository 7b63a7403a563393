package apply

// Changes that are merged one on top of another, to be checked before any of them reaches the user.

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/checkout"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
)

// Stack is a base with some changes of one repository on it. It exists only in a temporary repository, which the caller must Close.
// It reads each worktree's saved change, and needs no claim.
type Stack struct {
	home   home.Home
	target *target
	// checkout is the user's repository, with only its own objects.
	checkout git.Repo
	base     string
	// isOnCommit tells that the base is one of the user's commits.
	isOnCommit bool
	layers     []layer
	// taken has each change whose objects are here, and isSparse each of their snapshots.
	taken, isSparse map[string]bool
	// spellings has the base's paths by their lower case, once a disk that ignores case has called for that.
	spellings map[string]string
}

// layer is one change in a stack.
type layer struct {
	item
	// made is what it has changed in the tree below it. tree is the result, once that has been asked for.
	made []git.Difference
	tree string
}

// NewStack returns one for the repository of a snapshot. Its base is that snapshot, until another is set.
func NewStack(h home.Home, s snapshot.Snapshot) (*Stack, error) {
	t, err := newTarget(h, s)
	if err != nil {
		return nil, err
	}
	t.borrowFolders(s.Objects())
	t.head, t.tree, t.history = s.UsersCommit, s.Tree, []string{s.UsersCommit}
	return &Stack{home: h, target: t, checkout: s.Checkout, base: s.Tree, taken: map[string]bool{}, isSparse: map[string]bool{}}, nil
}

// Close deletes its temporary files, and with them the objects of every Ground that it has given.
func (s *Stack) Close() { s.target.close() }

// StartAtCommit makes one of the user's commits the base of an empty stack.
func (s *Stack) StartAtCommit(ctx context.Context, commit string) (err error) {
	t := s.target
	t.head, t.history = commit, []string{commit}
	t.tree, err = t.user.Output(ctx, "rev-parse", "--verify", commit+"^{tree}")
	s.base, s.isOnCommit = t.tree, true
	return err
}

// StartAtFiles makes the user's files, as they are now, the base of an empty stack. The notes say what was done about an interrupted apply.
func (s *Stack) StartAtFiles(ctx context.Context) (notes []string, err error) {
	notes, err = checkout.BetweenApplies(ctx, s.checkout, func() error { return s.target.readCheckout(ctx, s.home) })
	s.base = s.target.tree
	return notes, err
}

// takenAtOnce bounds the folders that one git looks for objects in.
const takenAtOnce = 100

// Take copies in the objects of some changes, which makes them ready for Put. The base has been set.
func (s *Stack) Take(ctx context.Context, worktrees ...*worktree.Worktree) (err error) {
	t := s.target
	for chunk := range slices.Chunk(worktrees, takenAtOnce) {
		var folders []string
		wanted := map[string]bool{}
		for _, w := range chunk {
			if s.taken[w.Name+w.Saved.To] {
				continue
			}
			if err := s.borrowSnapshot(w); err != nil {
				return err
			}
			folders, s.taken[w.Name+w.Saved.To] = append(folders, w.Objects()), true
			for _, object := range []string{"^" + w.Snapshot.Tree, w.GivenTree(), w.StartTree, w.Saved.From, w.Saved.To} {
				wanted[object] = true
			}
			for _, file := range slices.Concat(filtered(w.Saved.Files), w.Given.Raw) {
				wanted[file.Raw] = true
			}
		}
		if len(folders) == 0 {
			continue
		}
		if err := t.plain.Borrowing(folders...).PackInto(ctx, t.temporary.Join("objects"), slices.Collect(maps.Keys(wanted))...); err != nil {
			return err
		}
	}
	if t.listing == nil && len(worktrees) > fewItems {
		t.listing, err = t.list(ctx, t.tree)
	}
	return err
}

// borrowSnapshot also borrows the worktree's own objects if they may have some of the snapshot's files, which a partial clone had not fetched.
func (s *Stack) borrowSnapshot(w *worktree.Worktree) error {
	if _, isKnown := s.isSparse[w.Snapshot.Store]; !isKnown {
		contents, err := w.Snapshot.Contents()
		if err != nil {
			return err
		}
		s.isSparse[w.Snapshot.Store] = contents.Sparse != ""
		s.target.borrowFolders(w.Snapshot.Objects())
	}
	if s.isSparse[w.Snapshot.Store] && slices.ContainsFunc(w.Saved.Files, func(file worktree.SavedFile) bool { return file.Old.IsFile() }) {
		s.target.borrowFolders(w.Objects())
	}
	return nil
}

// filtered returns the files whose bytes on the disk are not those that git stores.
func filtered(all []worktree.SavedFile) []worktree.SavedFile {
	return slices.DeleteFunc(slices.Clone(all), func(file worktree.SavedFile) bool { return file.Raw == "" || file.Raw == file.New.Object })
}

// Put merges what is left of a change after some earlier applies of it. After a ConflictError or a TwinError, the stack is as it was.
func (s *Stack) Put(ctx context.Context, w *worktree.Worktree, applies []worktree.Apply) error {
	l := layer{item: item{Worktree: w, result: &Result{}}}
	change := w.SavedChange()
	change.Store = s.target.plain
	var err error
	if l.made, err = s.target.addChange(ctx, &l.item, change, applies, false); err != nil {
		return err
	}
	if !l.isUncounted {
		l.tree = s.target.tree
	}
	s.layers = append(s.layers, l)
	if err := s.refuseTwins(ctx); err != nil {
		return cmp.Or(s.Cut(ctx, len(s.layers)-1), err)
	}
	return nil
}

// Cut takes off the changes above a height. The base has the height 0.
func (s *Stack) Cut(ctx context.Context, height int) (err error) {
	t := s.target
	if t.tree, err = s.Tree(ctx, height); err != nil {
		return err
	}
	if t.listing != nil {
		clear(t.listing.pending)
		for _, l := range slices.Backward(s.layers[height:]) {
			for _, d := range l.made {
				t.listing.set(d.Path, d.Old)
			}
		}
	}
	s.layers = s.layers[:height]
	return nil
}

// Height is how many changes it has.
func (s *Stack) Height() int { return len(s.layers) }

// Tree returns the files at a height.
func (s *Stack) Tree(ctx context.Context, height int) (tree string, err error) {
	known := height
	for known > 0 && s.layers[known-1].tree == "" {
		known--
	}
	if tree = s.base; known > 0 {
		tree = s.layers[known-1].tree
	}
	entries := map[string]git.Entry{}
	for _, l := range s.layers[known:height] {
		for _, d := range l.made {
			entries[d.Path] = d.New
		}
	}
	if tree, err = s.target.plain.Edit(ctx, tree, entries); err == nil && height > 0 {
		s.layers[height-1].tree = tree
	}
	return tree, err
}

// Ground returns the files at a height, for a worktree to start from.
func (s *Stack) Ground(ctx context.Context, height int) (worktree.Ground, error) {
	tree, err := s.Tree(ctx, height)
	raw := map[files.Path]worktree.SavedFile{}
	for _, l := range s.layers[:height] {
		for _, file := range filtered(l.Saved.Files) {
			raw[file.Path] = file
		}
	}
	return worktree.Ground{Tree: tree, Raw: slices.Collect(maps.Values(raw)), IsOnBranch: s.isOnCommit, Objects: s.objects()}, err
}

// Ends returns the files before and after a change that has been taken, as its run saw them.
func (s *Stack) Ends(w *worktree.Worktree) (before, after worktree.Ground) {
	before = worktree.Ground{Tree: w.Saved.From, Raw: w.Given.Raw, Objects: s.objects()}
	return before, worktree.Ground{Tree: w.Saved.To, Raw: slices.Concat(w.Given.Raw, filtered(w.Saved.Files)), Objects: s.objects()}
}

func (s *Stack) objects() []string {
	return append(s.target.plain.Objects(), s.target.temporary.Join("objects"))
}

// MoveOnTop merges a change into the top of the stack, with markers where it conflicts. It changes neither the stack nor the worktree.
func (s *Stack) MoveOnTop(ctx context.Context, w *worktree.Worktree, applies []worktree.Apply) (move worktree.Move, err error) {
	if err := s.Take(ctx, w); err != nil {
		return move, err
	}
	if move.Ground, err = s.Ground(ctx, s.Height()); err != nil {
		return move, err
	}
	// A later setup leaves only ignored files, so the others that the first one wrote come along.
	withSetup, err := s.target.plain.Merge(ctx, w.GivenTree(), move.Tree, w.StartTree)
	if err != nil {
		return move, err
	}
	if move.From = withSetup.Tree; len(withSetup.Conflicts) > 0 {
		move.From = move.Tree
	}
	t, change := *s.target, w.SavedChange()
	t.tree, change.Store = move.From, t.plain
	m, err := t.merge(ctx, change, applies)
	move.To, move.Conflicts = m.Tree, m.Conflicts
	return move, err
}
