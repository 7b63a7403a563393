package taskfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
)

// problemsShown keeps a file that is wrong in every line from filling the screen.
const problemsShown = 20

// Problems collects what is wrong with a file's lines.
type Problems struct {
	File string
	// Warnings are about what does not keep the batch from starting.
	Warnings []string
	found    []problem
}

type problem struct {
	line int
	text string
}

// Add notes one, unless it has been noted or there are enough.
func (p *Problems) Add(line int, err error) {
	if found := (problem{line, err.Error()}); !p.Enough() && !slices.Contains(p.found, found) {
		p.found = append(p.found, found)
	}
}

// Enough tells that more would not be shown.
func (p *Problems) Enough() bool { return len(p.found) > problemsShown }

// Err returns them all as one error, or nil.
func (p *Problems) Err() error {
	if len(p.found) == 0 {
		return nil
	}
	slices.SortStableFunc(p.found, func(a, b problem) int { return a.line - b.line })
	var list strings.Builder
	for _, found := range p.found[:min(len(p.found), problemsShown)] {
		fmt.Fprintf(&list, "\n%s:%d: %s", p.File, found.line, found.text)
	}
	if p.Enough() {
		list.WriteString("\n…and more")
	}
	return fault.Usage.Errorf("nothing was started; correct these, and run the batch again:%s", list.String())
}
