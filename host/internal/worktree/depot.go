package worktree

// A depot is the repository in which a pool's worker keeps one snapshot. Its worktrees are the tasks that use that.

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
)

// depotSettings keep the worker's own git settings from changing or hiding a task's files.
const depotSettings = `[core]
	autocrlf = false
	excludesFile = /dev/null
	bigFileThreshold = 1m
	packedGitLimit = 8m
	packedGitWindowSize = 1m
[gc]
	auto = 0
`

// MakeDepot makes one in an empty folder, which may be renamed afterwards.
func MakeDepot(ctx context.Context, dir string, pack *os.File, tree string) error {
	format := "sha1"
	if len(tree) == 64 {
		format = "sha256"
	}
	s := Source{In: checkout{Dir: dir, GitDir: filepath.Join(dir, ".git")}}
	if err := (checkout{Dir: dir}).run(ctx, "init", "--quiet", "--template=", "--object-format="+format); err != nil {
		return err
	}
	if err := files.AppendLine(filepath.Join(s.In.GitDir, "config"), depotSettings); err != nil {
		return err
	}
	// A filter runs outside any sandbox, and a task's .gitattributes could name one that this machine has.
	if err := files.Write(filepath.Join(s.In.GitDir, "info", "attributes"), []byte("* -filter\n"), files.PrivateFile); err != nil {
		return err
	}
	if err := s.Unpack(ctx, pack, tree); err != nil {
		return err
	}
	commit, err := s.In.git(ctx, "commit-tree", "--no-gpg-sign", "-m", "The files of the task", tree)
	if err != nil {
		return err
	}
	if err := s.In.run(ctx, "update-ref", "--no-deref", "HEAD", commit); err != nil {
		return err
	}
	return files.Write(commitFile(dir), []byte(commit), files.PrivateFile)
}

func commitFile(depot string) string { return filepath.Join(depot, ".git", "apx-commit") }

func (w *Worktree) isInDepot() bool { return files.Size(commitFile(w.User.Dir)) > 0 }

// OpenDepot returns a depot for a run in the folder prefix. Its error is fs.ErrNotExist if there is none.
func OpenDepot(dir, tree, prefix string) (Source, error) {
	commit, err := files.Read(commitFile(dir))
	if err != nil {
		return Source{}, err
	}
	s := Source{In: checkout{Dir: dir, GitDir: filepath.Join(dir, ".git")}, Prefix: prefix, Commit: string(commit), Tree: tree}
	return s, makeFolder(dir, prefix)
}

// DepotIsInUse is true also if that cannot be told.
func DepotIsInUse(dir string) bool {
	worktrees, err := os.ReadDir(filepath.Join(dir, ".git", "worktrees"))
	return len(worktrees) > 0 || err != nil && !os.IsNotExist(err)
}

// At returns the source with a new commit, of a tree that it has.
func (s Source) At(ctx context.Context, tree string) (Source, error) {
	commit, err := s.In.git(ctx, "commit-tree", "--no-gpg-sign", "-m", "The files of the task", tree)
	s.Commit = commit
	s.Tree = tree
	return s, err
}

// Outcome returns the files that a depot's worktree was made from, with the change of its runs and without what its setup wrote.
// The notes name work that this cannot carry. What git has to store for it goes to the folder scratch, which the caller deletes:
// the depot is shared with other tasks, and would need each write synced.
func (w *Worktree) Outcome(ctx context.Context, scratch string) (in Source, notes []string, err error) {
	if err := os.MkdirAll(filepath.Join(scratch, "info"), files.PrivateDir); err != nil {
		return Source{}, nil, err
	}
	if err := os.WriteFile(filepath.Join(scratch, "info", "alternates"), []byte(filepath.Join(w.User.GitDir, "objects")), files.PrivateFile); err != nil {
		return Source{}, nil, err
	}
	aside := *w
	aside.Own.objects = scratch
	aside.Own.settings = []string{"core.fsync=none"}
	return aside.outcome(ctx)
}

func (w *Worktree) outcome(ctx context.Context) (in Source, notes []string, err error) {
	change, err := w.Change(ctx)
	if err != nil {
		return Source{}, nil, err
	}
	in = Source{In: w.Own, Tree: change.to}
	if !w.SetUp {
		return in, change.Notes, nil
	}
	first, err := w.Own.git(ctx, "rev-list", "--max-parents=0", w.Base)
	if err != nil {
		return Source{}, nil, err
	}
	byRuns, err := w.Own.changedPaths(ctx, w.Base, change.to)
	if err != nil {
		return Source{}, nil, err
	}
	bySetup, err := w.Own.changedPaths(ctx, first, w.Base)
	if err != nil {
		return Source{}, nil, err
	}
	notes = change.Notes
	byBoth := slices.DeleteFunc(slices.Sorted(maps.Keys(byRuns)), func(path string) bool { return !bySetup[path] })
	if len(byBoth) > 0 {
		notes = append(notes, "the change includes what the setup wrote to the files that the run changed too: "+plain.Line(strings.Join(byBoth, ", "), 500))
	}
	in.Tree, _, err = w.Own.revert(ctx, first, change.to, func(d difference) bool { return !byRuns[d.path] })
	return in, notes, err
}

func (c checkout) changedPaths(ctx context.Context, from, to string) (map[string]bool, error) {
	differences, err := c.differences(ctx, from, to)
	paths := map[string]bool{}
	for _, d := range differences {
		paths[d.path] = true
	}
	return paths, err
}

// restoreEarlierWork undoes what a setup has done to the files that the session had changed on another machine.
func (w *Worktree) restoreEarlierWork(ctx context.Context) error {
	if w.Earlier == "" {
		return nil
	}
	worked, err := w.Own.changedPaths(ctx, w.Earlier, w.Base)
	if err != nil {
		return err
	}
	indexed, discard, err := w.Own.withScratchIndex()
	if err != nil {
		return err
	}
	defer discard()
	taken, err := indexed.indexFiles(ctx, "")
	if err != nil {
		return err
	}
	restored, paths, err := w.Own.revert(ctx, w.Base, taken.tree, func(d difference) bool { return worked[d.path] })
	if err != nil || len(paths) == 0 {
		return err
	}
	return indexed.run(ctx, "read-tree", "-u", "--reset", restored)
}

// makeFolder makes a folder and those above it within root. It follows no link, and makes none of git's own.
func makeFolder(root, path string) error {
	if err := checkPath(path); err != nil {
		return err
	}
	for name := range strings.SplitSeq(filepath.Clean(path), "/") {
		root = filepath.Join(root, name)
		if err := os.Mkdir(root, 0o755); err != nil && !os.IsExist(err) {
			return err
		}
		info, err := os.Lstat(root)
		if err != nil {
			return err
		}
		if !info.IsDir() {
			return fmt.Errorf("%w: %q is a file or a link there, and not a folder", ErrRefused, path)
		}
	}
	return nil
}

func checkPath(path string) error {
	isGits := func(name string) bool { return strings.EqualFold(name, ".git") }
	if !filepath.IsLocal(filepath.Clean(path)) || slices.ContainsFunc(strings.Split(path, "/"), isGits) {
		return fmt.Errorf("%w: %q is outside the worktree, or in .git", ErrRefused, path)
	}
	return nil
}
