// Package apply brings a worktree's change into the user's files or onto a branch, and judges how much of it they hold.
//
// All merging happens in a temporary repository, with none of the user's merge drivers. The user's own gets nothing but the result.
package apply

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/checkout"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/internal/scratch"
)

// target is the files that changes are merged into: those of a checkout, or of a branch.
type target struct {
	// plain is the temporary repository, in the user's folder so that attributes such as merge=union hold. user is the user's, with the same objects.
	plain, user git.Repo
	temporary   *scratch.Folder
	// branch is empty for a checkout. head is the commit that it is at, and tree its files.
	branch, head, tree string
	// history has the arguments for git log that name the commits which count as the target's.
	history []string
	// listing is set if many changes are to be added. grounds then has the folders of the From tree that was last looked at, in order.
	listing *listing
	grounds map[string][]string
}

// newTarget has no files yet. The caller must close it.
func newTarget(h home.Home, s snapshot.Snapshot) (*target, error) {
	user := s.Checkout
	objects, err := user.OwnObjects()
	if err != nil {
		return nil, err
	}
	temporary, err := scratch.Make(h.Scratch())
	if err != nil {
		return nil, err
	}
	t := &target{temporary: temporary}
	t.plain = git.Repo{Dir: user.Dir, GitDir: temporary.Path}.Isolated().Unsynced().Borrowing(objects)
	t.user = user.Unsynced().WithObjects(temporary.Join("objects"), objects)
	if err := git.InitPlain(temporary.Path, s.Tree); err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

func (t *target) close() { t.temporary.Remove() }

// borrow lets the target find the objects of a change.
func (t *target) borrow(change worktree.Change) { t.borrowFolders(change.Store.Objects()...) }

func (t *target) borrowFolders(folders ...string) {
	folders = slices.DeleteFunc(folders, func(folder string) bool { return slices.Contains(t.plain.Objects(), folder) })
	t.plain, t.user = t.plain.Borrowing(folders...), t.user.Borrowing(folders...)
}

// indexed has the index that readCheckout fills. It must not be plain's own, or git would there read a file of the user's,
// with its line endings, in place of the object that the index has for it.
func (t *target) indexed() git.Repo { return t.user.WithIndex(t.temporary.Join("checkout")) }

func (t *target) readCheckout(ctx context.Context, h home.Home) (err error) {
	if t.head, err = t.user.Resolve(ctx, "HEAD"); err != nil {
		return err
	}
	found, err := t.indexed().IndexFiles(ctx, checkout.Omitted(h))
	t.tree, t.history = found.Tree, []string{"HEAD"}
	return err
}

// addIgnored adds the files that earlier applies have written and that the checkout ignores, which readCheckout does not see.
func (t *target) addIgnored(ctx context.Context, applies []worktree.Apply) error {
	var written []string
	for _, apply := range applies {
		written = append(written, pathsOf(apply.Files)...)
	}
	seen, err := t.plain.Entries(ctx, t.tree, written)
	written = slices.DeleteFunc(written, func(name string) bool {
		path := filepath.Join(t.user.Dir, name)
		info, err := os.Lstat(path)
		return seen[name] != (git.Entry{}) || err != nil || info.IsDir() || paths.Real(filepath.Dir(path)) != filepath.Dir(path)
	})
	if err == nil {
		written, err = t.withoutTwins(ctx, written)
	}
	if err != nil || len(written) == 0 {
		return err
	}
	if err := t.indexed().Feed(ctx, written, "update-index", "--add", "-z", "--stdin"); err != nil {
		return err
	}
	t.tree, err = t.indexed().Output(ctx, "write-tree", "--missing-ok")
	return err
}

// mergeFiles merges three versions of each of some files. It leaves those that conflict out of the result.
func (t *target) mergeFiles(ctx context.Context, versions map[string][3]git.Entry) (map[string]git.Entry, error) {
	if len(versions) == 0 {
		return nil, nil
	}
	var trees [3]string
	for side := range trees {
		entries := map[string]git.Entry{}
		for path, three := range versions {
			entries[path] = three[side]
		}
		var err error
		if trees[side], err = t.plain.Edit(ctx, git.EmptyTree(t.tree), entries); err != nil {
			return nil, err
		}
	}
	m, err := t.plain.With("merge.renames=false").Merge(ctx, trees[0], trees[1], trees[2])
	if err != nil {
		return nil, err
	}
	names := slices.Collect(maps.Keys(versions))
	found, err := t.plain.Entries(ctx, m.Tree, names)
	merged := map[string]git.Entry{}
	for _, path := range names {
		merged[path] = found[path]
	}
	for _, path := range m.Conflicts {
		delete(merged, path)
	}
	return merged, err
}
