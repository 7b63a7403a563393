package apply

// Writing the merged files, ready to be swapped into the checkout.

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/worktree/swap"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
	"github.com/apx-runtimes/apx/internal/paths"
)

// export writes the merged files that differ from the user's into dir, and returns the edits that put them in place.
// A file that needed no merging gets the bytes that the run wrote, and any other is written as git would check it out.
// No edit is inside .git, because git refuses to read such a path into an index.
func (t *target) export(ctx context.Context, differences []git.Difference, items []*item, dir string) ([]swap.Edit, error) {
	raws := map[git.Difference]git.Entry{}
	labels := map[string]*strings.Replacer{}
	for _, it := range items {
		for _, file := range it.merged.change.Files {
			raws[git.Difference{Path: string(file.Path), New: file.New}] = file.RawEntry()
		}
		for _, path := range it.merged.Conflicts {
			labels[path] = strings.NewReplacer(it.merged.OursLabel, "your files", it.merged.TheirsLabel, "apx run "+it.Name)
		}
	}
	var edits []swap.Edit
	var converted []string
	exact := map[string]git.Entry{}
	for _, d := range differences {
		if !d.New.IsFile() {
			if d.Old.IsFile() {
				edits = append(edits, swap.Edit{Path: d.Path})
			}
			continue
		}
		edits = append(edits, swap.Edit{Path: d.Path, Source: filepath.Join(dir, d.Path), Replaces: d.Old.IsFile()})
		if raw := raws[git.Difference{Path: d.Path, New: d.New}]; raw.Object != "" {
			exact[d.Path] = raw
		} else {
			converted = append(converted, d.Path)
		}
	}
	changesAttributes := slices.ContainsFunc(edits, func(e swap.Edit) bool { return filepath.Base(e.Path) == ".gitattributes" })
	if err := t.checkOut(ctx, exact, converted, changesAttributes, dir); err != nil {
		// Git does not say why it could not write a file.
		return nil, fmt.Errorf("%w; if the disk is full, free some space and apply again", err)
	}
	for _, d := range differences {
		if !d.New.IsRegular() {
			continue
		}
		if err := t.finishFile(ctx, d, labels[d.Path], filepath.Join(dir, d.Path)); err != nil {
			return nil, err
		}
		// Git does not record that a new file, such as a key, is private.
		if last := items[len(items)-1]; last.Direct != nil && !d.Old.IsFile() {
			if err := untracked.NarrowMode(filepath.Join(dir, d.Path), filepath.Join(last.Path(), d.Path)); err != nil {
				return nil, err
			}
		}
	}
	return edits, nil
}

func (t *target) checkOut(ctx context.Context, exact map[string]git.Entry, converted []string, changesAttributes bool, dir string) error {
	write := []string{"checkout-index", "--prefix=" + dir + "/", "-z", "--stdin"}
	plain := t.plain.WithIndex(t.temporary.Join("exact"))
	if err := plain.SetInIndex(ctx, exact, t.tree); err != nil {
		return err
	}
	if err := plain.Feed(ctx, slices.Collect(maps.Keys(exact)), write...); err != nil || len(converted) == 0 {
		return err
	}
	user := t.user.WithIndex(t.temporary.Join("converted")).Dense()
	// Filters expect to run in the checkout, but there git would go by the attributes from before the change.
	if changesAttributes {
		user = user.In(dir)
	}
	if err := user.Run(ctx, "read-tree", t.tree); err != nil {
		return err
	}
	return user.Feed(ctx, converted, write...)
}

// finishFile gives an exported file its conflict labels, and what git does not keep of the user's file: line endings, mode and owner.
func (t *target) finishFile(ctx context.Context, d git.Difference, labels *strings.Replacer, exported string) error {
	users := filepath.Join(t.user.Dir, d.Path)
	present, err := paths.Exists(users)
	if err != nil {
		return err
	}
	replaces := present && d.Old.IsRegular()
	if replaces {
		if err := t.keepLineEndings(ctx, d, exported); err != nil {
			return err
		}
	}
	if labels != nil {
		content, err := files.Read(exported)
		if err != nil {
			return err
		}
		if err := os.WriteFile(exported, []byte(labels.Replace(string(content))), files.PrivateFile); err != nil {
			return err
		}
	}
	if !replaces {
		return nil
	}
	return keepMode(d, users, exported)
}

func (t *target) keepLineEndings(ctx context.Context, d git.Difference, exported string) error {
	old, err := files.Read(filepath.Join(t.user.Dir, d.Path))
	if err != nil {
		return err
	}
	written, err := files.Read(exported)
	if err != nil {
		return err
	}
	crlf, lf := []byte("\r\n"), []byte("\n")
	content := bytes.ReplaceAll(written, crlf, lf)
	if withCR := bytes.Count(old, crlf); withCR > 0 {
		if withCR < bytes.Count(old, lf) {
			return nil // A file with both kinds has no one kind to keep.
		}
		content = bytes.ReplaceAll(content, lf, crlf)
	}
	if bytes.Equal(content, written) || bytes.IndexByte(written, 0) >= 0 {
		return nil
	}
	// If git stores both the same, the endings are no part of the change.
	object, err := t.user.Answer(ctx, string(content), "hash-object", "--stdin", "--path", d.Path)
	if err != nil || object != d.New.Object {
		return err
	}
	return os.WriteFile(exported, content, files.PrivateFile)
}

func keepMode(d git.Difference, users, exported string) error {
	info, err := os.Lstat(users)
	if err != nil {
		return err
	}
	mode := info.Mode().Perm()
	if d.New.Mode != d.Old.Mode {
		mode &^= 0o111
		if d.New.Mode == git.ModeExecutable {
			mode |= mode & 0o444 >> 2 // Whoever may read it may run it.
		}
	}
	owner := info.Sys().(*syscall.Stat_t)
	_ = os.Lchown(exported, int(owner.Uid), int(owner.Gid)) // Only root can give a file away.
	return os.Chmod(exported, mode)
}
