package worktree

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// merge is the run's files merged with the user's. It exists only in git's objects.
type merge struct {
	// base is the commit that the applied ref is at. ours and theirs are its children, with the user's files and the run's.
	// If there is nothing to apply, theirs is base.
	base, ours, theirs string
	// current is the tree of ours, and tree is the result.
	current, tree string
	// marked has the files of tree that have conflict markers.
	marked []string
	// withheld has the files whose change was left out of theirs, because their conflict cannot be shown in them.
	withheld []string
}

// conflicts is what git could not merge.
type conflicts struct {
	files []string
	// structural has the paths of every conflict that is not one of lines: binary, deleted, renamed and the like.
	structural []string
}

// merge merges the tree wanted into the user's files.
func (w *Worktree) merge(ctx context.Context, wanted string, options ApplyOptions) (merge, error) {
	var m merge
	var err error
	m.base, err = w.User.git(ctx, "rev-parse", "--verify", w.appliedRef())
	if err != nil {
		return m, err
	}
	m.current, err = w.userFiles(ctx)
	if err != nil {
		return m, err
	}
	m.ours, err = w.User.commit(ctx, m.current, "The checkout", m.base)
	if err != nil {
		return m, err
	}
	// A submodule's commit cannot be applied, so it must not cause a conflict either.
	wanted, _, err = w.User.revert(ctx, m.base, wanted, func(d difference) bool { return d.newMode == modeSubmodule })
	if err != nil {
		return m, err
	}
	// Each round takes more out of the run's side, until all that is left either merges or can be marked.
	// The applied ref then moves to just that, so the rest stays unapplied.
	for {
		found, err := w.mergeOnce(ctx, &m, wanted)
		if err != nil || found == nil {
			return m, err
		}
		if !options.Conflicts {
			return m, &ConflictError{Details: found.files}
		}
		unmarked, err := w.User.unmarked(ctx, m, *found)
		if err != nil {
			return m, err
		}
		if len(unmarked) == 0 && len(found.files) > 0 {
			m.marked = found.files
			return m, nil
		}
		reduced, withheld, err := w.User.withhold(ctx, m, unmarked)
		if err != nil {
			return m, err
		}
		if len(withheld) == 0 {
			return m, &ConflictError{Details: found.files, InTheWay: true}
		}
		wanted = reduced
		m.withheld = append(m.withheld, withheld...)
	}
}

// mergeOnce sets theirs and tree. It returns nil for a clean merge.
func (w *Worktree) mergeOnce(ctx context.Context, m *merge, wanted string) (*conflicts, error) {
	applied, err := w.User.git(ctx, "rev-parse", m.base+"^{tree}")
	if err != nil {
		return nil, err
	}
	if wanted == applied {
		m.theirs = m.base
		m.tree = m.current
		return nil, nil
	}
	m.theirs, err = w.User.commit(ctx, wanted, "Files of apx run "+w.Name, m.base)
	if err != nil {
		return nil, err
	}
	output, err := w.User.git(ctx, "merge-tree", "--write-tree", "--name-only", "-z", m.ours, m.theirs)
	if exitedWith(err, 129) {
		return nil, fmt.Errorf("applying needs git 2.38 or later; upgrade it (%w)", err)
	}
	if err != nil && (!exitedWith(err, 1) || output == "") {
		return nil, err
	}
	head, messages, _ := strings.Cut(output, "\x00\x00")
	fields := splitNUL(head)
	m.tree = fields[0]
	if err == nil {
		return nil, nil
	}
	found := conflicts{structural: structuralPaths(splitNUL(messages))}
	for _, path := range fields[1:] {
		// Git moves a file that a folder is in the way of to a name with its commit.
		path = strings.TrimSuffix(path, "~"+m.ours)
		path = strings.TrimSuffix(path, "~"+m.theirs)
		found.files = append(found.files, path)
	}
	if len(found.files) == 0 {
		found.files = found.structural
	}
	found.files = slices.Compact(found.files)
	return &found, nil
}

// structuralPaths reads merge-tree's messages. Each is a count, that many paths, a kind and a text.
func structuralPaths(fields []string) []string {
	var paths []string
	for len(fields) > 0 {
		count, err := strconv.Atoi(fields[0])
		if err != nil || len(fields) < count+3 {
			break // advice on submodules follows as plain text
		}
		kind := fields[count+1]
		if strings.HasPrefix(kind, "CONFLICT") && kind != "CONFLICT (contents)" {
			paths = append(paths, fields[1:count+1]...)
		}
		fields = fields[count+3:]
	}
	return paths
}

// unmarked returns the paths of the conflicts for which the merged file does not show both sides.
func (c checkout) unmarked(ctx context.Context, m merge, found conflicts) ([]string, error) {
	paths := slices.Clone(found.structural)
	for _, path := range found.files {
		if slices.Contains(found.structural, path) {
			continue
		}
		// What git has merged of a filtered file is not its content, but a pointer to it or a cipher.
		filter, err := c.git(ctx, "check-attr", "filter", "--", path)
		if err != nil {
			return nil, err
		}
		filtered := !strings.HasSuffix(filter, ": unspecified") && !strings.HasSuffix(filter, ": unset")
		hasMarkers, err := c.ask(ctx, "grep", "--quiet", "--fixed-strings", "-e", "> "+m.theirs, m.tree, "--", ":(literal)"+path)
		if err != nil {
			return nil, err
		}
		if filtered || !hasMarkers {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// withhold returns the tree of theirs without its changes at or under paths, and the files that had those changes.
func (c checkout) withhold(ctx context.Context, m merge, paths []string) (tree string, withheld []string, err error) {
	// The run knows a file that the user has renamed by its old name.
	renames, err := c.list(ctx, "diff-tree", "-r", "-z", "--name-status", "--find-renames", "--diff-filter=R", m.base, m.ours)
	if err != nil {
		return "", nil, err
	}
	for rename := range slices.Chunk(renames, 3) {
		if slices.Contains(paths, rename[2]) {
			paths = append(paths, rename[1])
		}
	}
	return c.revert(ctx, m.base, m.theirs, func(d difference) bool {
		return slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(d.path+"/", path+"/") })
	})
}

// revert returns changed without those of its differences from base that match, and their paths.
func (c checkout) revert(ctx context.Context, base, changed string, matches func(difference) bool) (tree string, paths []string, err error) {
	differences, err := c.differences(ctx, base, changed)
	if err != nil {
		return "", nil, err
	}
	var entries []string
	for _, d := range differences {
		if matches(d) {
			entries = append(entries, d.oldMode+" "+d.oldObject+"\t"+d.path)
			paths = append(paths, d.path)
		}
	}
	if len(entries) == 0 {
		return changed, nil, nil
	}
	indexed, discard, err := c.withScratchIndex()
	if err != nil {
		return "", nil, err
	}
	defer discard()
	indexed.dense = true
	if err := indexed.run(ctx, "read-tree", changed); err != nil {
		return "", nil, err
	}
	if err := indexed.feed(ctx, entries, "update-index", "-z", "--index-info"); err != nil {
		return "", nil, err
	}
	tree, err = indexed.git(ctx, "write-tree")
	return tree, paths, err
}
