package worktree

// Copying the objects that a change needs into the worktree's own folder of them.

import (
	"context"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/git"
)

// pack copies what a change needs, and the worktree's own objects lack, from a repository that has it.
func (w *Worktree) pack(ctx context.Context, from git.Repo, s Saved) error {
	isKnown := map[string]bool{"": true}
	var lines []string
	for _, object := range append([]string{w.Snapshot.Tree}, w.Saved.objects()...) {
		if !isKnown[object] {
			isKnown[object], lines = true, append(lines, "^"+object)
		}
	}
	wanted := slices.DeleteFunc(s.objects(), func(object string) bool { return isKnown[object] })
	if len(wanted) == 0 {
		return nil
	}
	return from.PackInto(ctx, w.Objects(), append(lines, wanted...)...)
}

// packGround keeps the user's commits that the run has merged or moved to, which git in its folder needs even after the user has dropped them.
func (w *Worktree) packGround(ctx context.Context, s Saved) error {
	if s.From == w.Saved.From {
		return nil
	}
	head, err := w.Own.Resolve(ctx, "HEAD")
	if err != nil || head == "" {
		return err
	}
	_ = w.Own.PackInto(ctx, w.Objects(), head, "^"+w.Start) // If some are gone already, the change must still be saved.
	return ctx.Err()
}

// packUnfetched keeps the old versions of changed files that the snapshot lacks, as that of a sparse and partial clone may.
func (w *Worktree) packUnfetched(ctx context.Context, s Saved) error {
	missing, err := w.Snapshot.Unfetched(ctx, w.store(false), s.From)
	if err != nil || len(missing) == 0 {
		return err
	}
	isNeeded := map[string]bool{}
	for _, file := range s.Files {
		isNeeded[file.Old.Object] = true
	}
	return w.Own.FetchInto(ctx, w.Objects(), slices.DeleteFunc(missing, func(object string) bool { return !isNeeded[object] }))
}
