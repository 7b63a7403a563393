package git

import (
	"context"
	"slices"
	"strconv"
	"strings"
)

// Merge is the result of a merge of three trees. It exists only in git's objects.
type Merge struct {
	Tree string
	// Conflicts has the files that git could not merge.
	Conflicts []string
	// Structural has the paths of every conflict that is not one of lines: binary, deleted, renamed and the like.
	Structural []string
	// OursLabel and TheirsLabel are what git has called the sides in conflict markers.
	OursLabel, TheirsLabel string
}

// Merge brings the difference between base and theirs into ours. All three are trees.
// Only an isolated repository is safe from a merge driver such as the common "ours", which drops a side in silence.
func (r Repo) Merge(ctx context.Context, base, ours, theirs string) (m Merge, err error) {
	switch {
	case theirs == base || theirs == ours:
		return Merge{Tree: ours}, nil
	case ours == base:
		return Merge{Tree: theirs}, nil
	}
	// Git before 2.40 merges only commits.
	parent, err := r.frame(ctx, base, "")
	if err != nil {
		return Merge{}, err
	}
	if m.OursLabel, err = r.frame(ctx, ours, parent); err != nil {
		return Merge{}, err
	}
	if m.TheirsLabel, err = r.frame(ctx, theirs, parent); err != nil {
		return Merge{}, err
	}
	output, err := r.Output(ctx, "merge-tree", "--write-tree", "--name-only", "-z", m.OursLabel, m.TheirsLabel)
	if err != nil && (!ExitedWith(err, 1) || output == "") {
		return Merge{}, err
	}
	head, messages, _ := strings.Cut(output, "\x00\x00")
	fields := SplitNUL(head)
	m.Tree = fields[0]
	if err == nil {
		return m, nil
	}
	m.Structural = structuralPaths(SplitNUL(messages))
	for _, path := range fields[1:] {
		// Git moves a file that a folder is in the way of to a name with its commit.
		m.Conflicts = append(m.Conflicts, strings.TrimSuffix(strings.TrimSuffix(path, "~"+m.OursLabel), "~"+m.TheirsLabel))
	}
	if len(m.Conflicts) == 0 {
		m.Conflicts = m.Structural
	}
	m.Conflicts = slices.Compact(m.Conflicts)
	if len(m.Conflicts) == 0 {
		return Merge{}, err
	}
	return m, nil
}

// frame makes a commit of a tree. Unlike Commit it looks for no object, which takes time when many folders are borrowed.
func (r Repo) frame(ctx context.Context, tree, parent string) (string, error) {
	text := "tree " + tree + "\n"
	if parent != "" {
		text += "parent " + parent + "\n"
	}
	r.borrowed = nil
	return r.Answer(ctx, text+"author apx <apx@localhost> 0 +0000\ncommitter apx <apx@localhost> 0 +0000\n\n", "hash-object", "-w", "-t", "commit", "--stdin")
}

// structuralPaths reads merge-tree's messages. Each is a count, that many paths, a kind and a text.
func structuralPaths(fields []string) []string {
	var paths []string
	for len(fields) > 0 {
		count, err := strconv.Atoi(fields[0])
		if err != nil || len(fields) < count+3 {
			break // Advice on submodules follows as plain text.
		}
		kind := fields[count+1]
		if strings.HasPrefix(kind, "CONFLICT") && kind != "CONFLICT (contents)" {
			paths = append(paths, fields[1:count+1]...)
		}
		fields = fields[count+3:]
	}
	return paths
}
