package worktree

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// withFilesIndexed calls use with a throwaway index that holds the files as they are now, and with their tree.
// Ignored files are left out, and so is skip, if that is inside the checkout.
func (c checkout) withFilesIndexed(skip string, use func(c checkout, tree string) error) error {
	scratch, err := os.MkdirTemp("", "apx-index")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	c.index = filepath.Join(scratch, "index")
	// A copy of the real one spares reading unchanged files, and has those that are tracked though ignored.
	// Git goes by its age to tell which entries it cannot trust.
	own := filepath.Join(c.GitDir, "index")
	if info, err := os.Stat(own); err == nil {
		content, err := os.ReadFile(own)
		if err := cmp.Or(err, os.WriteFile(c.index, content, files.PrivateFile), os.Chtimes(c.index, info.ModTime(), info.ModTime())); err != nil {
			return err
		}
	}
	paths := []string{"--", "."}
	if inside, err := filepath.Rel(c.Dir, skip); err == nil && skip != "" && filepath.IsLocal(inside) {
		if _, err := c.git("check-ignore", "--quiet", "--", inside); err != nil { // git refuses to hear of an ignored path
			paths = append(paths, ":(exclude,literal)"+inside)
		}
	}
	if err := cmp.Or(c.trustNothing(), c.enterNestedRepositories(paths)); err != nil {
		return err
	}
	if _, err := c.git(append([]string{"add", "--all", "--sparse"}, paths...)...); err != nil {
		return err
	}
	tree, err := c.git("write-tree")
	if err != nil {
		return err
	}
	return use(c, tree)
}

// snapshot returns the tree of the files as they are now, without touching the checkout or its index.
func (c checkout) snapshot(skip string) (tree string, err error) {
	err = c.withFilesIndexed(skip, func(_ checkout, indexed string) error {
		tree = indexed
		return nil
	})
	return tree, err
}

// feed runs git with a list of entries on stdin, unless the list is empty.
func (c checkout) feed(entries []string, args ...string) error {
	if len(entries) == 0 {
		return nil
	}
	return c.pipe(strings.NewReader(strings.Join(entries, "\x00")+"\x00"), io.Discard, args...)
}

// trustNothing clears the marks that tell git not to look at a file, for those that are there.
func (c checkout) trustNothing() error {
	listed, err := c.git("ls-files", "-v", "-z")
	var marked []string
	for _, entry := range splitNUL(listed) {
		if mark, path, _ := strings.Cut(entry, " "); mark != "H" && mark != "M" {
			if _, err := os.Lstat(filepath.Join(c.Dir, path)); err == nil {
				marked = append(marked, path)
			}
		}
	}
	return cmp.Or(err, c.feed(marked, "update-index", "--no-assume-unchanged", "-z", "--stdin"), c.feed(marked, "update-index", "--no-skip-worktree", "-z", "--stdin"))
}

// enterNestedRepositories makes git take the files of an untracked repository, and not just a pointer to it.
// Git goes into any folder that has an entry in the index, and the next add drops an entry that has no file.
func (c checkout) enterNestedRepositories(paths []string) error {
	for {
		untracked, err := c.git(append([]string{"ls-files", "--others", "--exclude-standard", "-z"}, paths...)...)
		nested := slices.DeleteFunc(splitNUL(untracked), func(path string) bool { return !strings.HasSuffix(path, "/") })
		if err != nil || len(nested) == 0 {
			return err
		}
		empty, err := c.git("hash-object", "-w", os.DevNull)
		for i, folder := range nested {
			nested[i] = "100644 " + empty + "\t" + folder + ".apx-no-such-file"
		}
		if err := cmp.Or(err, c.feed(nested, "update-index", "-z", "--index-info")); err != nil {
			return err
		}
	}
}
