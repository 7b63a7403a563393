package cli

// The line that ends a run on a terminal.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// tally gives the time and the cost of a whole chain, and its files as far as they are known.
func tally(outcome run.Outcome) string {
	whole := outcome.Whole()
	parts := []string{elapsed(whole), "cost " + dollars(whole.CostUSD)}
	// Without git, a command's edits would be missing, so none proves nothing.
	if len(whole.Files) > 0 || whole.Commit != "" && !slices.Contains(whole.Warnings, session.FilesGuessed) {
		parts = append(parts, describeFiles(whole.Files))
	}
	return strings.Join(parts, " | ")
}

func describeFiles(paths []string) string {
	const shown = 5
	switch {
	case len(paths) == 0:
		return "no file changed"
	case len(paths) > shown:
		return fmt.Sprintf("changed %s and %d more", strings.Join(paths[:shown], ", "), len(paths)-shown)
	}
	return "changed " + strings.Join(paths, ", ")
}
