package worktree

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// snapshot is a checkout's files at one time, without the ignored ones.
type snapshot struct {
	tree string
	// unread has the paths that git was not allowed to look into.
	unread []string
	// nested has the untracked repositories, whose files are in tree though their history is not.
	nested []string
	// lacksSubmodules is set if the index, and so tree, is known to have none.
	lacksSubmodules bool
}

// snapshot touches neither the checkout nor its index. Untracked files in the folder skip are left out.
func (c checkout) snapshot(ctx context.Context, skip string) (snapshot, error) {
	indexed, discard, err := c.withScratchIndex()
	if err != nil {
		return snapshot{}, err
	}
	defer discard()
	return indexed.indexFiles(ctx, skip)
}

// withScratchIndex returns the checkout with an empty index of its own. The caller must call discard.
func (c checkout) withScratchIndex() (indexed checkout, discard func(), err error) {
	scratch, err := os.MkdirTemp("", "apx-index")
	if err != nil {
		return checkout{}, nil, err
	}
	c.index = filepath.Join(scratch, "index")
	return c, func() { _ = os.RemoveAll(scratch) }, nil
}

// indexFiles fills a scratch index with the files as they are now.
func (c checkout) indexFiles(ctx context.Context, skip string) (snapshot, error) {
	if err := c.copyIndex(); err != nil {
		return snapshot{}, err
	}
	// Git gives up on a file that vanishes between its looking and its reading, and has no status of its own for that.
	const tries = 5
	for try := 1; ; try++ {
		taken, err := c.addFiles(ctx, skip)
		if _, failed := errors.AsType[*gitError](err); !failed || try == tries {
			return taken, err
		}
	}
}

// copyIndex starts from the real index, which spares reading unchanged files, and has those that are tracked though ignored.
func (c checkout) copyIndex() error {
	own, err := files.Open(filepath.Join(c.GitDir, "index"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer own.Close()
	info, err := own.Stat()
	if err != nil {
		return err
	}
	content, err := io.ReadAll(own)
	if err != nil {
		return err
	}
	if err := os.WriteFile(c.index, content, files.PrivateFile); err != nil {
		return err
	}
	// Git goes by an index's age to tell which entries it cannot trust.
	return os.Chtimes(c.index, info.ModTime(), info.ModTime())
}

func (c checkout) addFiles(ctx context.Context, skip string) (snapshot, error) {
	entries, err := c.list(ctx, "ls-files", "-v", "--stage", "-z")
	if err != nil {
		return snapshot{}, err
	}
	if err := c.clearMarks(ctx, entries); err != nil {
		return snapshot{}, err
	}
	if err := c.run(ctx, "add", "--update", "--sparse"); err != nil {
		return snapshot{}, err
	}
	isSubmodule := func(entry string) bool { return strings.HasPrefix(entry[1:], " "+modeSubmodule) }
	taken := snapshot{lacksSubmodules: !slices.ContainsFunc(entries, isSubmodule)}
	untracked, err := c.untrackedFiles(ctx, skip, &taken)
	if err != nil {
		return snapshot{}, err
	}
	leftOut, err := c.leftOut()
	if err != nil {
		return snapshot{}, err
	}
	untracked = slices.DeleteFunc(untracked, func(path string) bool { return leftOut[path] })
	// A run may have added them to the index.
	if err := c.feed(ctx, slices.Collect(maps.Keys(leftOut)), "update-index", "--force-remove", "-z", "--stdin"); err != nil {
		return snapshot{}, err
	}
	// Unlike git add, this passes over a file that has gone since it was listed.
	if err := c.feed(ctx, untracked, "update-index", "--add", "--remove", "--replace", "-z", "--stdin"); err != nil {
		return snapshot{}, err
	}
	taken.tree, err = c.git(ctx, "write-tree")
	return taken, err
}

// clearMarks clears the marks that tell git not to look at a file, but for the files that a sparse checkout leaves out.
func (c checkout) clearMarks(ctx context.Context, entries []string) error {
	var marked []string
	for _, entry := range entries {
		mark, _, _ := strings.Cut(entry, " ")
		_, path, _ := strings.Cut(entry, "\t")
		if mark == "H" || mark == "M" {
			continue
		}
		present, err := exists(filepath.Join(c.Dir, path))
		if err != nil {
			return err
		}
		if present || mark == "h" {
			marked = append(marked, path)
		}
	}
	if err := c.feed(ctx, marked, "update-index", "--no-assume-unchanged", "-z", "--stdin"); err != nil {
		return err
	}
	return c.feed(ctx, marked, "update-index", "--no-skip-worktree", "-z", "--stdin")
}

// unreadFolder matches the warning with which git goes on as if a folder were empty.
var unreadFolder = regexp.MustCompile(`could not open directory '(.*)': Permission denied`)

// untrackedFiles includes the files of untracked repositories. Git goes into any folder that has an entry in the index,
// so each of those gets a placeholder. The list has the placeholders too, for update-index to find missing and drop.
// It adds to taken the folders that it could not read, and those repositories.
func (c checkout) untrackedFiles(ctx context.Context, skip string, taken *snapshot) (paths []string, err error) {
	args := []string{"ls-files", "--others", "--exclude-standard", "-z", "--", "."}
	inside, err := filepath.Rel(c.Dir, skip)
	if err == nil && filepath.IsLocal(inside) {
		args = append(args, ":(exclude,literal)"+inside)
	}
	var placeholders []string
	for {
		var stdout strings.Builder
		warnings, err := c.pipe(ctx, nil, &stdout, args...)
		if err != nil {
			return nil, err
		}
		paths = splitNUL(stdout.String())
		nested := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !strings.HasSuffix(path, "/") })
		if len(nested) == 0 {
			for _, match := range unreadFolder.FindAllStringSubmatch(warnings, -1) {
				taken.unread = append(taken.unread, match[1])
			}
			return append(paths, placeholders...), nil
		}
		empty, err := c.git(ctx, "hash-object", "-w", os.DevNull)
		if err != nil {
			return nil, err
		}
		taken.nested = append(taken.nested, nested...)
		var entries []string
		for _, folder := range nested {
			placeholders = append(placeholders, folder+".apx-no-such-file")
			entries = append(entries, modeFile+" "+empty+"\t"+folder+".apx-no-such-file")
		}
		if err := c.feed(ctx, entries, "update-index", "-z", "--index-info"); err != nil {
			return nil, err
		}
	}
}
