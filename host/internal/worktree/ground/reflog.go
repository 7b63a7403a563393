package ground

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
)

// move is one line of a reflog.
type move struct {
	from, to string
	// command is what git has written before the colon, such as "commit (amend)", and detail the rest.
	command, detail string
}

// kind says what a move does to the files.
type kind int

const (
	// reset may or may not have taken the files along. So may any move that the reflog does not explain.
	reset kind = iota
	// switched has taken them along to a commit that was there already.
	switched
	// committed has made a commit of them.
	committed
	rebaseBegun
	rebaseFinished
	rebaseAborted
)

func (m move) kind() kind {
	verb, _, _ := strings.Cut(m.command, " ")
	switch {
	case strings.HasSuffix(m.command, "(start)"):
		return rebaseBegun
	case strings.HasSuffix(m.command, "(finish)"):
		return rebaseFinished
	case strings.HasSuffix(m.command, "(abort)"):
		return rebaseAborted
	case verb == "checkout", strings.HasSuffix(m.command, "(reset)"), verb != "commit" && strings.HasPrefix(strings.ToLower(m.detail), "fast-forward"):
		return switched
	case slices.Contains([]string{"commit", "cherry-pick", "revert", "am", "merge", "pull", "rebase"}, verb) && m.from != m.to:
		return committed
	}
	return reset
}

func readReflog(gitDir, ref string) []move {
	text, _ := files.Read(filepath.Join(gitDir, "logs", ref)) // Without it, all is one unexplained move.
	var moves []move
	for line := range strings.SplitSeq(string(text), "\n") {
		about, message, _ := strings.Cut(line, "\t")
		words := strings.Fields(about)
		if len(words) < 2 || !git.IsObjectName(words[1]) || strings.Trim(words[1], "0") == "" {
			continue
		}
		command, detail, _ := strings.Cut(message, ": ")
		moves = append(moves, move{from: words[0], to: words[1], command: command, detail: detail})
	}
	return moves
}

// movesSince returns the moves that lead from start to head with no gap. It makes up a reset for each gap in the reflog.
func movesSince(gitDir, start, head string) []move {
	logged := readReflog(gitDir, "HEAD")
	logged = logged[slices.IndexFunc(logged, func(m move) bool { return m.to == start })+1:]
	var moves []move
	at := start
	for _, m := range append(logged, move{from: head, to: head, command: "checkout"}) {
		if m.from != at && strings.Trim(m.from, "0") != "" {
			moves = append(moves, move{from: at, to: m.from})
			at = m.from
		}
		m.from, at = at, m.to
		if m.from != m.to || m.kind() != switched {
			moves = append(moves, m)
		}
	}
	return moves
}
