// Package transfer has the files that go to another machine, and the change that comes back.
// Both travel as git's own packs, and neither end trusts the other.
package transfer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
)

// The limits of a tree from another machine. A pack of a few kilobytes can describe one that fills any disk.
const (
	maxEntries = 1_000_000
	maxBytes   = 8 << 30
)

// ErrRefused marks files from another machine that are damaged, unsafe or over a limit.
var ErrRefused = errors.New("they are refused")

// Pack writes the objects of a tree, but for those of the tree known, which may be empty. It has no commit, and so no history.
func Pack(ctx context.Context, from git.Repo, known, tree string, to io.Writer) error {
	wanted := tree + "\n"
	if known != "" {
		wanted += "^" + known + "\n"
	}
	_, err := from.Frugal().Pipe(ctx, strings.NewReader(wanted), to, slices.Concat(git.PackArguments, []string{"--stdout"})...)
	return err
}

// Unpack stores a pack that completes a tree, in the first of a repository's Objects. Git refuses one with a path such as .git or "..".
func Unpack(ctx context.Context, into git.Repo, pack *os.File, tree string) error {
	into = into.Frugal()
	// Git has one status for a bad pack and for a full disk. A pack is to blame only if it fails again, on a disk that is seen to have room.
	var err error
	for range 2 {
		err = store(ctx, into, pack, tree)
		if failed, is := errors.AsType[*git.Error](err); !is || failed.Exit.Signal != 0 {
			return err
		}
		if err := checkRoom(into.Objects()[0], pack); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: %w", ErrRefused, err)
}

func store(ctx context.Context, into git.Repo, pack *os.File, tree string) error {
	if _, err := pack.Seek(0, io.SeekStart); err != nil {
		return err
	}
	// Old repositories have such modes, and they are harmless.
	_, err := into.With("core.fsync=objects,pack-metadata").Pipe(ctx, pack, nil, "index-pack", "--stdin", "--strict=zeroPaddedFilemode=ignore,badFilemode=ignore")
	if err != nil {
		unfinished, _ := filepath.Glob(filepath.Join(into.Objects()[0], "pack", "tmp_*")) // Git leaves them.
		for _, path := range unfinished {
			_ = os.Remove(path)
		}
		return err
	}
	return checkSize(ctx, into, tree)
}

// checkRoom returns the system's own error if a folder of objects cannot take a pack and its index.
func checkRoom(objects string, pack *os.File) error {
	info, err := pack.Stat()
	if err != nil {
		return err
	}
	probe, err := os.CreateTemp(filepath.Join(objects, "pack"), "tmp_room")
	if err != nil {
		return err
	}
	defer os.Remove(probe.Name())
	defer probe.Close()
	if err := files.Reserve(probe, 2*info.Size()+1<<20); err != nil {
		return err
	}
	_, err = probe.Write([]byte{0})
	return errors.Join(err, probe.Sync())
}

// checkSize stops at the first entry past a limit.
func checkSize(ctx context.Context, repo git.Repo, tree string) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	listing, output := io.Pipe()
	counted := make(chan struct{})
	go func() {
		defer close(counted)
		defer listing.Close()
		if err := countEntries(listing); err != nil {
			stop(err)
		}
	}()
	_, err := repo.Pipe(ctx, nil, output, "ls-tree", "-r", "-t", "--full-tree", "--format=%(objectsize)", tree)
	output.Close()
	<-counted
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func countEntries(sizes io.Reader) error {
	var entries, bytes int64
	for lines := bufio.NewScanner(sizes); lines.Scan(); {
		size, _ := strconv.ParseInt(lines.Text(), 10, 64) // A folder has "-".
		entries++
		bytes += size
		if entries > maxEntries || bytes > maxBytes {
			return fmt.Errorf("%w: they are over the limit of a million files and folders, or of 8 GiB", ErrRefused)
		}
	}
	return nil
}
