package git

// Reading a folder's files into a tree, with no change to the folder or its index.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/internal/paths"
)

// Files is a folder's files at one time, without the ignored ones.
type Files struct {
	Tree string
	// Tracked has the paths in the index, even of files that are gone. Links has the links among them.
	Tracked, Links []string
	Untracked      []string
	// Absent has the tracked files that are in Tree though not in the folder, as a sparse checkout leaves them out.
	Absent []string
	// Unread has the folders that git was not allowed to look into.
	Unread []string
	// Nested has the untracked repositories, whose files are in Tree though their history is not.
	Nested []string
	// HasSubmodules is false if Tree has none.
	HasSubmodules bool
}

// Omit says which untracked files are not to be read.
type Omit struct {
	// Folder is an absolute path.
	Folder string
	// Paths are left out even if they have been added to the index. They are often secrets, so they never become objects.
	Paths map[string]bool
	// Submodules are taken as the index has them. To look at one, git starts itself there, and obeys that repository's settings.
	Submodules bool
}

// ReadFiles is IndexFiles with an index that is thrown away.
func (r Repo) ReadFiles(ctx context.Context, omit Omit) (Files, error) {
	indexed, folder, err := r.WithScratchIndex()
	if err != nil {
		return Files{}, err
	}
	defer folder.Remove()
	return indexed.IndexFiles(ctx, omit)
}

// IndexFiles fills the index that WithIndex has named with the files as they are now.
func (r Repo) IndexFiles(ctx context.Context, omit Omit) (Files, error) {
	// The real index spares reading unchanged files, and has those that are tracked though ignored.
	if err := CopyIndex(filepath.Join(r.GitDir, "index"), r.index); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Files{}, err
	}
	if r.seesCase {
		if err := r.respell(ctx); err != nil {
			return Files{}, err
		}
	}
	// Git gives up on a file that vanishes between its looking and its reading, and has no status of its own for that.
	const tries = 5
	for try := 1; ; try++ {
		taken, err := r.addFiles(ctx, omit)
		if _, failed := errors.AsType[*Error](err); !failed || try == tries {
			return taken, err
		}
	}
}

// CopyIndex keeps an index's age, by which git tells the entries that it cannot trust.
func CopyIndex(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	if err := files.Discard(to); err != nil {
		return err
	}
	if err := files.Clone(from, to); err != nil {
		return err
	}
	return os.Chtimes(to, info.ModTime(), info.ModTime())
}

func (r Repo) addFiles(ctx context.Context, omit Omit) (taken Files, err error) {
	// Looking for new files and looking at the known ones each take a walk of the folder, so they are done side by side.
	var looking errgroup.Group
	var untracked []string
	var warnings string
	looking.Go(func() (err error) {
		untracked, warnings, err = r.listUntracked(ctx, omit)
		return err
	})
	looking.Go(func() (err error) {
		taken, err = r.updateTracked(ctx, omit)
		return err
	})
	if err := looking.Wait(); err != nil {
		return Files{}, err
	}
	// Git goes into any folder that has an entry in the index, so each untracked repository gets a placeholder.
	var placeholders []string
	for {
		nested := slices.DeleteFunc(slices.Clone(untracked), func(path string) bool { return !strings.HasSuffix(path, "/") })
		if len(nested) == 0 {
			break
		}
		added, err := r.addPlaceholders(ctx, nested)
		if err != nil {
			return Files{}, err
		}
		taken.Nested = append(taken.Nested, nested...)
		placeholders = append(placeholders, added...)
		if untracked, warnings, err = r.listUntracked(ctx, omit); err != nil {
			return Files{}, err
		}
	}
	for _, match := range unreadFolder.FindAllStringSubmatch(warnings, -1) {
		taken.Unread = append(taken.Unread, match[1])
	}
	taken.Untracked = slices.DeleteFunc(untracked, func(path string) bool { return omit.Paths[path] })
	// Unlike git add, this passes over a file that has gone since it was listed. So it drops the placeholders too.
	if err := r.Feed(ctx, slices.Concat(taken.Untracked, placeholders), "update-index", "--add", "--remove", "--replace", "-z", "--stdin"); err != nil {
		return Files{}, err
	}
	taken.Tree, err = r.Output(ctx, "write-tree", "--missing-ok")
	return taken, err
}

func (r Repo) updateTracked(ctx context.Context, omit Omit) (taken Files, err error) {
	entries, err := r.List(ctx, "ls-files", "-v", "--stage", "-z")
	if err != nil {
		return Files{}, err
	}
	var marked, omitted, unseen []string
	for _, entry := range entries {
		about, path, _ := strings.Cut(entry, "\t")
		mark, mode := about[:1], about[2:8]
		taken.Tracked = append(taken.Tracked, path)
		taken.HasSubmodules = taken.HasSubmodules || mode == ModeSubmodule
		if mode == ModeLink {
			taken.Links = append(taken.Links, path)
		}
		if !filepath.IsLocal(path) { // Git would read it.
			return Files{}, fmt.Errorf("the index of %s names %q, which is outside it", r.Dir, path)
		}
		if omit.Paths[path] {
			omitted = append(omitted, path)
		} else if omit.Submodules && mode == ModeSubmodule {
			unseen = append(unseen, path)
		} else if mark != "H" && mark != "M" {
			// A mark tells git not to look at a file. It stays only on those that a sparse checkout leaves out.
			present, err := paths.Exists(filepath.Join(r.Dir, path))
			if err != nil {
				return Files{}, err
			}
			if present || mark == "h" {
				marked = append(marked, path)
			} else {
				taken.Absent = append(taken.Absent, path)
			}
		}
	}
	for option, listed := range map[string][]string{"--no-assume-unchanged": marked, "--no-skip-worktree": marked, "--force-remove": omitted, "--assume-unchanged": unseen} {
		if err := r.Feed(ctx, listed, "update-index", option, "-z", "--stdin"); err != nil {
			return Files{}, err
		}
	}
	return taken, r.Run(ctx, "add", "--update", "--sparse")
}

// unreadFolder matches the warning with which git goes on as if a folder were empty.
var unreadFolder = regexp.MustCompile(`could not open directory '(.*)': Permission denied`)

// listUntracked names an untracked repository as a folder, with a slash at its end.
func (r Repo) listUntracked(ctx context.Context, omit Omit) (untracked []string, warnings string, err error) {
	args := []string{"ls-files", "--others", "--exclude-standard", "-z"}
	if omitted, inside := paths.Relative(r.Dir, omit.Folder); inside {
		args = append(args, "--", ".", ":(exclude,literal)"+omitted)
	}
	var stdout strings.Builder
	if warnings, err = r.Pipe(ctx, nil, &stdout, args...); err != nil {
		return nil, "", err
	}
	return SplitNUL(stdout.String()), warnings, nil
}

func (r Repo) addPlaceholders(ctx context.Context, folders []string) ([]string, error) {
	empty, err := r.Output(ctx, "hash-object", "-w", os.DevNull)
	if err != nil {
		return nil, err
	}
	entries := map[string]Entry{}
	for _, folder := range folders {
		entries[folder+".apx-no-such-file"] = Entry{Mode: ModeFile, Object: empty}
	}
	return slices.Collect(maps.Keys(entries)), r.SetInIndex(ctx, entries, empty)
}
