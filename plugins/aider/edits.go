package aider

import "strings"

// edits follows whether the edits in the model's replies were applied. aider drops them in silence when a reply also names
// a file that is not in the chat.
type edits struct {
	// format is the edit format in aider's banner.
	format       string
	previousLine string
	inFence      bool
	// proposed tells that the reply so far has an edit, and waiting that a finished reply's edits are not yet applied.
	proposed bool
	waiting  bool
}

// readBanner notes the format in a line such as "Main model: sonnet with diff edit format, infinite output".
func (e *edits) readBanner(line string) {
	before, _, found := strings.Cut(line, " edit format")
	if found { // an architect's editor is named last, and it is the one that edits
		e.format = before[strings.LastIndexByte(before, ' ')+1:]
	}
}

// readReply takes a line that may be the model's.
func (e *edits) readReply(line string) {
	if strings.HasPrefix(line, "► **ANSWER**") { // what came before was reasoning
		e.forgetReply()
	}
	isFence := strings.HasPrefix(line, "```")
	switch strings.TrimPrefix(e.format, "editor-") {
	case "diff", "diff-fenced":
		e.proposed = e.proposed || strings.HasPrefix(line, "<<<<<") && strings.Contains(line, "< SEARCH")
	case "udiff", "udiff-simple":
		e.proposed = e.proposed || strings.HasPrefix(line, "```diff")
	case "patch":
		e.proposed = e.proposed || strings.HasPrefix(line, "*** Begin Patch")
	case "whole":
		afterName := len(strings.Fields(e.previousLine)) == 1
		e.proposed = e.proposed || isFence && !e.inFence && afterName
	}
	if isFence {
		e.inFence = !e.inFence
	}
	e.previousLine = line
}

func (e *edits) endReply() {
	e.waiting = e.waiting || e.proposed
	e.forgetReply()
}

func (e *edits) forgetReply() {
	e.proposed = false
	e.inFence = false
	e.previousLine = ""
}
