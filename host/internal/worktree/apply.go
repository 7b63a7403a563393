package worktree

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// ConflictError means that a change does not fit the checkout, which is as it was.
type ConflictError struct {
	Details  []string
	InTheWay bool
}

func (e *ConflictError) Error() string {
	return "nothing was applied, because the change conflicts with your files:\n  " + strings.Join(e.Details, "\n  ")
}

// Apply merges what has not been applied yet into the user's files, and returns those that it changed.
// It stages nothing. The caller has the claim.
func (w *Worktree) Apply(ctx context.Context, _ ApplyOptions) (Applied, error) {
	changed, err := w.apply(ctx)
	return Applied{Files: changed}, err
}

// ApplyOptions says how to apply.
type ApplyOptions struct{ Conflicts bool }

// Applied is what Apply did.
type Applied struct {
	Files      []File
	Conflicted []string
	Notes      []string
}

func (w *Worktree) apply(ctx context.Context) ([]File, error) {
	change, err := w.Change(ctx)
	if err != nil {
		return nil, err
	}
	current, err := w.User.snapshot(w.realHome())
	if err != nil {
		return nil, err
	}
	// As children of the last applied state, the two have that as their merge base.
	theirs, theirsErr := w.User.commit(change.to, w.applied(), "Files of apx run "+w.Name)
	ours, oursErr := w.User.commit(current, w.applied(), "The checkout")
	if err := errors.Join(theirsErr, oursErr); err != nil {
		return nil, err
	}
	output, err := w.User.git("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
	merged := splitNUL(output)
	if failed, ok := errors.AsType[*gitError](err); ok && failed.status == 1 && len(merged) > 0 {
		return nil, &ConflictError{Details: merged[1:]}
	} else if ok {
		return nil, errors.Join(err, errors.New("applying needs git 2.38 or later"))
	} else if err != nil {
		return nil, err
	}
	needed := Change{in: w.User, from: current, to: merged[0]}
	if needed.from != needed.to {
		if err := needed.write(); err != nil {
			return nil, err
		}
	}
	if _, err := w.User.git("update-ref", w.applied(), theirs); err != nil {
		return nil, err
	}
	return needed.Files(ctx)
}

// write uses git apply, which checks every file before it writes any, and overwrites no ignored one.
func (c Change) write() error {
	patch, err := os.CreateTemp("", "apx-patch")
	if err != nil {
		return err
	}
	defer os.Remove(patch.Name())
	defer patch.Close()
	if err := c.Patch(context.Background(), patch, true); err != nil {
		return err
	}
	if _, err := c.in.git("apply", "--whitespace=nowarn", "--check", patch.Name()); err != nil {
		_, reasons, _ := strings.Cut(err.Error(), "error: ")
		return &ConflictError{Details: strings.Split(reasons, " error: ")}
	}
	kept, err := c.survey()
	if err != nil {
		return err
	}
	if _, err := c.in.git("apply", "--whitespace=nowarn", patch.Name()); err != nil {
		return fmt.Errorf("the change may be half applied; mend the cause and apply again: %w", err)
	}
	for _, k := range kept {
		err = errors.Join(err, c.restore(k))
	}
	return err
}

// keepsake is what git apply would not keep of a file: its exact mode, and line endings that git converts.
type keepsake struct {
	path string
	mode fs.FileMode
	crlf bool
}

// survey looks at the files that the change touches. It finds the one obstacle that git apply meets only half way.
func (c Change) survey() (kept []keepsake, err error) {
	changed, err := c.Files(context.Background())
	for _, file := range changed {
		info, statErr := os.Lstat(filepath.Join(c.in.Dir, file.Path))
		if statErr == nil && info.IsDir() {
			if ignored, _ := c.in.git("ls-files", "--others", "--ignored", "--exclude-standard", "--", ":(literal)"+file.Path); ignored != "" {
				return nil, &ConflictError{Details: []string{file.Path + ": a folder with ignored files is in the way"}}
			}
		} else if statErr == nil && info.Mode().IsRegular() {
			content, _ := os.ReadFile(filepath.Join(c.in.Dir, file.Path))
			kept = append(kept, keepsake{file.Path, info.Mode().Perm(), bytes.Contains(content, []byte("\r\n"))})
		}
	}
	return kept, err
}

func (c Change) restore(k keepsake) error {
	path := filepath.Join(c.in.Dir, k.path)
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	content, err := os.ReadFile(path)
	if err == nil && bytes.Contains(content, []byte("\r\n")) != k.crlf {
		if content = bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")); k.crlf {
			content = bytes.ReplaceAll(content, []byte("\n"), []byte("\r\n"))
		}
		// If git stores both the same, the new endings were its doing and not the run's.
		var asBefore strings.Builder
		stored, _ := c.in.git("rev-parse", c.to+":"+k.path)
		if c.in.pipe(bytes.NewReader(content), &asBefore, "hash-object", "--stdin", "--path", k.path) == nil && strings.TrimSpace(asBefore.String()) == stored {
			err = os.WriteFile(path, content, k.mode)
		}
	}
	if executable := info.Mode()&0o100 != 0; !executable {
		k.mode &^= 0o111
	} else if k.mode&0o100 == 0 {
		k.mode |= k.mode & 0o444 >> 2
	}
	return cmp.Or(err, os.Chmod(path, k.mode))
}
