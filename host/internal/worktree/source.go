package worktree

// Files that go to another machine, and the change that comes back. Both travel as git's own packs, and neither end trusts the other.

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

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
)

// The limits of a tree from another machine. A pack of a few kilobytes can describe one that fills any disk.
const (
	maxEntries = 1_000_000
	maxBytes   = 8 << 30
)

// smallPack is the size below which a pack is taken apart, since thousands of packs would slow the user's git.
const smallPack = 64 << 10

// frugal keeps git's memory small whatever the size of a pack or a file.
var frugal = []string{
	"core.bigFileThreshold=1m", "core.packedGitLimit=8m", "core.packedGitWindowSize=1m", "core.deltaBaseCacheLimit=8m", "pack.threads=1",
}

// Source is a repository with the files that a run starts from.
type Source struct {
	In checkout `json:"checkout"`
	// Prefix is the run's folder within it.
	Prefix string `json:"prefix"`
	Commit string `json:"commit"`
	Tree   string `json:"tree"`
}

// ErrRefused marks files from another machine that are damaged, unsafe or over a limit.
var ErrRefused = errors.New("they are refused")

// IsObjectName tells whether s has the form of the name of a tree.
func IsObjectName(s string) bool {
	return (len(s) == 40 || len(s) == 64) && strings.Trim(s, "0123456789abcdef") == ""
}

// SourceOf returns the files of dir's repository at a base or, with none, as they are. The notes are for the user.
func SourceOf(ctx context.Context, h home.Home, dir, base string) (s Source, notes []string, err error) {
	w := &Worktree{home: h}
	w.User, w.Prefix, err = locate(ctx, dir)
	if err != nil {
		return Source{}, nil, err
	}
	s = Source{In: w.User, Prefix: w.Prefix}
	if base == "" {
		s.Commit, s.Tree, err = w.commitUserFiles(ctx)
	} else {
		s, err = s.atBase(ctx, base)
	}
	if err != nil {
		return Source{}, nil, err
	}
	attributes, _ := files.Read(filepath.Join(w.User.Dir, ".gitattributes")) // most have none
	if strings.Contains(string(attributes), "filter=") {
		w.Notes = append(w.Notes, "files that have a filter in .gitattributes travel as git stores them, so the worker sees Git LFS's pointers and git-crypt's ciphertext")
	}
	return s, w.Notes, nil
}

func (s Source) atBase(ctx context.Context, base string) (Source, error) {
	var err error
	s.Commit, err = ResolveBase(ctx, s.In.Dir, base)
	if err != nil {
		return Source{}, err
	}
	s.Tree, err = s.In.git(ctx, "rev-parse", "--verify", s.Commit+"^{tree}")
	return s, err
}

// Source returns what the worktree started from.
func (w *Worktree) Source(ctx context.Context) (Source, error) {
	return Source{In: w.User, Prefix: w.Prefix}.atBase(ctx, w.Base)
}

// Origin returns that of a worktree with these files.
func (s Source) Origin() Origin { return Origin{Base: s.Commit, Source: &s} }

// Root is the repository's folder.
func (s Source) Root() string { return s.In.Dir }

// Dir is the run's folder there.
func (s Source) Dir() string { return filepath.Join(s.In.Dir, s.Prefix) }

// IsCollected tells whether the repository is known to lack the commit.
func (s Source) IsCollected(ctx context.Context) bool {
	commit, err := s.In.resolve(ctx, s.Commit+"^{commit}")
	return err == nil && commit == ""
}

// Pack writes the objects of a tree, but for those of the tree known, which may be empty. It has no commit, and so no history.
func (s Source) Pack(ctx context.Context, known, tree string, to io.Writer) error {
	wanted := tree + "\n"
	if known != "" {
		wanted += "^" + known + "\n"
	}
	c := s.In
	c.settings = slices.Concat(c.settings, frugal)
	_, err := c.pipe(ctx, strings.NewReader(wanted), to, "pack-objects", "--revs", "--stdout", "--quiet", "--window=0", "--compression=1", "--no-use-bitmap-index")
	return err
}

// Unpack stores a pack that completes a tree. Git refuses one with a path such as .git or "..".
func (s Source) Unpack(ctx context.Context, pack *os.File, tree string) error {
	c := s.In
	c.settings = slices.Concat(c.settings, frugal)
	// Old repositories have such modes, and they are harmless.
	const strictly = "--strict=zeroPaddedFilemode=ignore,badFilemode=ignore"
	args := []string{"index-pack", "--stdin", strictly}
	info, err := pack.Stat()
	if err != nil {
		return err
	}
	if info.Size() < smallPack {
		args = []string{"unpack-objects", "-q", strictly}
	}
	_, err = c.pipe(ctx, pack, nil, args...)
	if err == nil {
		err = c.checkSize(ctx, tree)
	}
	if failed, is := errors.AsType[*gitError](err); is && failed.isAboutInput() {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return err
}

// isAboutInput tells a bad pack from a disk that is full, or a git that was killed.
func (e *gitError) isAboutInput() bool {
	isOfTheMachine := func(sign string) bool { return strings.Contains(e.text, sign) }
	return e.exit.Signal == 0 && !slices.ContainsFunc([]string{"space", "quota", "Permission denied", "Read-only", "Input/output"}, isOfTheMachine)
}

// checkSize stops at the first entry past a limit.
func (c checkout) checkSize(ctx context.Context, tree string) error {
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
	_, err := c.pipe(ctx, nil, output, "ls-tree", "-r", "-t", "--full-tree", "--format=%(objectsize)", tree)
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
		size, _ := strconv.ParseInt(lines.Text(), 10, 64) // a folder has "-"
		entries++
		bytes += size
		if entries > maxEntries || bytes > maxBytes {
			return fmt.Errorf("%w: they are over the limit of a million files and folders, or of 8 GiB", ErrRefused)
		}
	}
	return nil
}

// RemoveWorktree removes all that the home and the repository have of a worktree, whatever state it is in.
func (s Source) RemoveWorktree(ctx context.Context, h home.Home, name string) error {
	w, err := named(h, name)
	if err != nil {
		return err
	}
	common, err := s.In.commonDir()
	if err != nil {
		return err
	}
	w.Own.GitDir = filepath.Join(common, "worktrees", name)
	claim, err := files.TryLock(w.file(claimFile))
	if err != nil {
		return err
	}
	defer claim.Close()
	return w.Remove(ctx)
}

// Tree returns the worktree's files as its runs have left them.
func (w *Worktree) Tree(ctx context.Context) (string, error) {
	present, err := w.Exists()
	if err != nil {
		return "", err
	}
	if !present {
		return "", fault.NotFound.Errorf("the worktree %s has been deleted; start a new run", w.Own.Dir)
	}
	taken, err := w.runsFiles(ctx)
	return taken.tree, err
}

// Receive makes the worktree's files those of a tree that a run on another machine has left. It may be called again.
// start is what that run was given, or empty if nobody can have used the worktree since. Edits made meanwhile are kept in a ref,
// and Notes says so. The caller has the claim.
func (w *Worktree) Receive(ctx context.Context, start, tree string) error {
	own := w.Own
	own.dense = true
	_ = os.Remove(filepath.Join(own.GitDir, "index.lock")) // that of an earlier call that was killed; if it stays, git says so
	if start != "" {
		current, err := w.Tree(ctx)
		if err != nil {
			return err
		}
		if current != start && current != tree {
			if _, err := w.keepReachable(ctx, current, "Files before a pool's result"); err != nil {
				return err
			}
			w.Notes = append(w.Notes, fmt.Sprintf("the worktree was edited while the run was in the pool, and the result has replaced that; "+
				"until the session is pruned, `git diff %s %s` has those edits", start, w.checkpointRef()))
		}
		if err := own.run(ctx, "read-tree", "--reset", current); err != nil {
			return err
		}
	}
	// With the worktree's own index, so that a file counts even if this machine's git would ignore it.
	return own.run(ctx, "read-tree", "-u", "--reset", tree)
}
