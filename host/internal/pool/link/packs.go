package link

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/worktree/transfer"
)

// SendPack stores what a tree has that the tree known lacks, unless the pool has that already.
func (l *Link) SendPack(ctx context.Context, from git.Repo, known, tree string) error {
	if known == tree {
		return nil
	}
	name := PackBlob(known, tree)
	if has, err := l.Has(ctx, name); err != nil || has {
		return err
	}
	pack, err := l.Spool(func(to io.Writer) error { return transfer.Pack(ctx, from, known, tree, to) })
	if err != nil {
		return err
	}
	defer pack.Close()
	return l.Put(ctx, name, pack)
}

// UsePack calls use with a pack in a nameless file. One that is damaged is deleted, or no later task could send those files.
func (l *Link) UsePack(ctx context.Context, known, tree string, use func(*os.File) error) error {
	name := PackBlob(known, tree)
	pack, err := l.Spool(func(to io.Writer) error { return l.Get(ctx, name, pool.MaxFiles, to) })
	if err == nil {
		defer pack.Close()
		err = use(pack)
	}
	if errors.Is(err, ErrMissing) || errors.Is(err, transfer.ErrRefused) {
		_ = l.Delete(ctx, name) // the next to find it so tries again
	}
	return err
}

// FetchPack brings a tree into a repository that has the tree known.
func (l *Link) FetchPack(ctx context.Context, into git.Repo, known, tree string) error {
	return l.UsePack(ctx, known, tree, func(pack *os.File) error { return transfer.Unpack(ctx, into, pack, tree) })
}
