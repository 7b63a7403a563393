package worktree

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/worktree/swap"
)

// export writes the merged files that differ from the user's into dir, and returns the edits that put them in place.
// No edit is inside .git, because git refuses to read such a path into an index.
func (w *Worktree) export(ctx context.Context, m merge, differences []difference, dir string) ([]swap.Edit, error) {
	var edits []swap.Edit
	var paths []string
	for _, d := range differences {
		if isFile(d.newMode) {
			edits = append(edits, swap.Edit{Path: d.path, Source: filepath.Join(dir, d.path), Replaces: isFile(d.oldMode)})
			paths = append(paths, d.path)
		} else if isFile(d.oldMode) {
			edits = append(edits, swap.Edit{Path: d.path})
		}
	}
	indexed, discard, err := w.User.withScratchIndex()
	if err != nil {
		return nil, err
	}
	defer discard()
	indexed.dense = true
	// Filters expect to run in the checkout, but there git would go by the attributes from before the change.
	if slices.ContainsFunc(edits, func(e swap.Edit) bool { return filepath.Base(e.Path) == ".gitattributes" }) {
		indexed.Dir = dir
	}
	if err := indexed.run(ctx, "read-tree", m.tree); err != nil {
		return nil, err
	}
	if err := indexed.feed(ctx, paths, "checkout-index", "--prefix="+dir+"/", "-z", "--stdin"); err != nil {
		// Git does not say why it could not write a file.
		return nil, fmt.Errorf("%w; if the disk is full, free some space and apply again", err)
	}
	for _, d := range differences {
		if !isRegular(d.newMode) {
			continue
		}
		if err := w.finishFile(ctx, m, d, filepath.Join(dir, d.path)); err != nil {
			return nil, err
		}
	}
	return edits, nil
}

func isRegular(mode string) bool { return mode == modeFile || mode == modeExecutable }

// finishFile gives an exported file its conflict labels, and what git does not keep of the user's file: line endings, mode and owner.
func (w *Worktree) finishFile(ctx context.Context, m merge, d difference, exported string) error {
	users := filepath.Join(w.User.Dir, d.path)
	present, err := exists(users)
	if err != nil {
		return err
	}
	if present && isRegular(d.oldMode) {
		if err := w.User.keepLineEndings(ctx, d, exported); err != nil {
			return err
		}
	}
	if slices.Contains(m.marked, d.path) {
		content, err := files.Read(exported)
		if err != nil {
			return err
		}
		// Git labels each side with its commit.
		labelled := strings.NewReplacer(m.ours, "your files", m.theirs, "apx run "+w.Name).Replace(string(content))
		if err := os.WriteFile(exported, []byte(labelled), files.PrivateFile); err != nil {
			return err
		}
	}
	if !present || !isRegular(d.oldMode) {
		return nil
	}
	return keepMode(d, users, exported)
}

func (c checkout) keepLineEndings(ctx context.Context, d difference, exported string) error {
	old, err := files.Read(filepath.Join(c.Dir, d.path))
	if err != nil {
		return err
	}
	content, err := files.Read(exported)
	if err != nil {
		return err
	}
	crlf := []byte("\r\n")
	hadCRLF := bytes.Contains(old, crlf)
	if bytes.Contains(content, crlf) == hadCRLF {
		return nil
	}
	content = bytes.ReplaceAll(content, crlf, []byte("\n"))
	if hadCRLF {
		content = bytes.ReplaceAll(content, []byte("\n"), crlf)
	}
	// If git stores both the same, the new endings were its doing and not the run's.
	var object strings.Builder
	if _, err := c.pipe(ctx, bytes.NewReader(content), &object, "hash-object", "--stdin", "--path", d.path); err != nil {
		return err
	}
	if strings.TrimSpace(object.String()) != d.newObject {
		return nil
	}
	return os.WriteFile(exported, content, files.PrivateFile)
}

func keepMode(d difference, users, exported string) error {
	info, err := os.Lstat(users)
	if err != nil {
		return err
	}
	mode := info.Mode().Perm()
	if d.newMode != d.oldMode {
		mode &^= 0o111
		if d.newMode == modeExecutable {
			mode |= mode & 0o444 >> 2 // whoever may read it may run it
		}
	}
	owner := info.Sys().(*syscall.Stat_t)
	_ = os.Lchown(exported, int(owner.Uid), int(owner.Gid)) // only root can give a file away
	return os.Chmod(exported, mode)
}
