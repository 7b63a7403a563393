package apply

import (
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// underlined has the extensions of the files in which a line of seven equals signs is the usual way to mark a heading.
var underlined = []string{".md", ".markdown", ".rst", ".txt", ".adoc", ""}

// Markers returns, for each of some changes that have been taken, the files to which it adds a conflict marker.
func (s *Stack) Markers(ctx context.Context, worktrees []*worktree.Worktree) ([][]string, error) {
	var pairs []string
	for _, w := range worktrees {
		pairs = append(pairs, w.Saved.From+" "+w.Saved.To+"\n")
	}
	if len(pairs) == 0 {
		return nil, nil
	}
	patches, err := s.target.plain.Answer(ctx, strings.Join(pairs, ""), "diff-tree", "--stdin", "-r", "--patch", "--unified=0", "--find-renames", "--no-prefix", "-G", "^(<{7} |>{7} |={7}\r?$)")
	marked := make([][]string, len(worktrees))
	// Git repeats each pair on a line, before that pair's patch.
	i, file := -1, ""
	for line := range strings.Lines(patches + "\n") {
		switch {
		case i+1 < len(pairs) && line == pairs[i+1]:
			i++
		case strings.HasPrefix(line, "+++ "):
			file = strings.TrimRight(line[len("+++ "):], "\t\n")
			if unquoted, err := strconv.Unquote(file); err == nil {
				file = unquoted
			}
		case i >= 0 && isMarker(line, file, worktrees[i]) && !slices.Contains(marked[i], file):
			marked[i] = append(marked[i], file)
		}
	}
	return marked, err
}

// MarkersIn is Markers for one change, which it takes first.
func (s *Stack) MarkersIn(ctx context.Context, w *worktree.Worktree) ([]string, error) {
	if err := s.Take(ctx, w); err != nil {
		return nil, err
	}
	marked, err := s.Markers(ctx, []*worktree.Worktree{w})
	return marked[0], err
}

// isMarker takes a line of a patch. The middle marker alone counts only where apx has put one.
func isMarker(line, file string, w *worktree.Worktree) bool {
	if strings.TrimSpace(line) == "+=======" {
		hasConflicted := slices.ContainsFunc(w.Given.Conflicts, func(f worktree.SavedFile) bool { return string(f.Path) == file })
		return hasConflicted && !slices.Contains(underlined, path.Ext(file))
	}
	return strings.HasPrefix(line, "+<<<<<<< ") || strings.HasPrefix(line, "+>>>>>>> ")
}
