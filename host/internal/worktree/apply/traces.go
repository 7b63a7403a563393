package apply

// Telling a user who has edited the applied lines from one who has undone the apply, and then edited those that were there before.

import (
	"context"
	"strings"
	"unicode"

	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// traces is what a file that conflicts with an apply still shows of it.
type traces int

const (
	// someLines tells that a line which the apply added is still there.
	someLines traces = iota
	// oldLines tells that none is, and that all which it removed are back.
	oldLines
	// noLines tells that neither holds, which leaves it open.
	noLines
)

func (t *target) tracesOf(ctx context.Context, file worktree.AppliedFile, now git.Entry) (traces, error) {
	// Each line has its counts before the change, after it, and now.
	counts := map[string][3]int{}
	for i, version := range []git.Entry{file.Base, file.To, now} {
		if !version.IsFile() {
			continue
		}
		text, err := t.plain.Output(ctx, "cat-file", "blob", version.Object)
		if err != nil {
			return noLines, err
		}
		for line := range strings.SplitSeq(text, "\n") {
			// A blank line or a lone bracket could be anybody's.
			if strings.ContainsFunc(line, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
				count := counts[line]
				count[i]++
				counts[line] = count
			}
		}
	}
	removed, back := 0, 0
	for _, count := range counts {
		before, after, now := count[0], count[1], count[2]
		if after > before && now > before {
			return someLines, nil
		}
		if after < before {
			if removed++; now >= before {
				back++
			}
		}
	}
	if removed > 0 && back == removed {
		return oldLines, nil
	}
	return noLines, nil
}
