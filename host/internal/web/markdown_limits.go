package web

import (
	"bytes"
	"errors"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
	"github.com/yuin/goldmark/v2/util"
)

// The limits on what contrived Markdown can cost. Text that passes one is shown as it is.
const (
	maxMarkdown = 128 << 10
	// maxCells is for all of a text's tables. Short rows are filled up, so a few bytes can stand for many cells.
	maxCells = 20_000
	// maxDepth is for blocks within blocks, where a list and its item count as two. Each line is tried against every open one.
	maxDepth = 64
)

// maxHTML bounds what is rendered from so many bytes. A long address can be defined once and used any number of times.
func maxHTML(markdown int) int { return 64<<10 + 16*markdown }

// parseLimits watches one parse. It has to act during the parse, because a tree that is too large has had its cost already.
type parseLimits struct {
	cells int
	// passed means that the tree has been cut short, and must not be rendered.
	passed bool
}

// options puts the checks ahead of the parsers that they guard; a lower number comes first, and tables have 200.
func (l *parseLimits) options() []parser.Option {
	return []parser.Option{
		parser.WithParagraphTransformers(util.Prioritized[parser.ParagraphTransformer](cellCounter{l}, 199)),
		parser.WithBlockParsers(util.Prioritized[parser.BlockParser](depthStop{l}, 0)),
	}
}

// cellCounter sees each paragraph before it can become a table, and cuts it short if there would be too many cells.
type cellCounter struct{ limits *parseLimits }

func (c cellCounter) Transform(paragraph *ast.Paragraph, reader text.Reader, _ parser.Context) {
	lines := paragraph.Source()
	most := 0
	for i, line := range lines {
		most = max(most, columnsOf(line.Bytes(reader.Source()))*(len(lines)-i))
	}
	c.limits.cells += most
	if most > 0 && c.limits.cells > maxCells {
		c.limits.passed = true
		paragraph.SetSource(lines[:1])
	}
}

// columnsOf counts the columns of a line that may be the one under a table's header, such as |---|:-:|. Any other has none.
func columnsOf(line []byte) int {
	if len(bytes.Trim(line, "|-: \t\n\v\f\r")) > 0 || !bytes.ContainsAny(line, "|:") {
		return 0
	}
	return len(bytes.FieldsFunc(line, func(r rune) bool { return r != '-' }))
}

// depthStop is a block parser that takes the rest of a line which would open a quote or a list too deep.
type depthStop struct{ limits *parseLimits }

func (depthStop) Trigger() []byte { return []byte(">-+*0123456789") }

func (d depthStop) Open(parent ast.Node, reader text.Reader, _ parser.Context) (ast.Node, parser.State) {
	depth := 0
	for node := parent; node != nil; node = node.Parent() {
		depth++
	}
	// The list parser relies on a list's children being items.
	if depth <= maxDepth || parent.Kind() == ast.KindList {
		return nil, parser.NoChildren
	}
	d.limits.passed = true
	reader.AdvanceToEOL()
	return ast.NewThematicBreak(), parser.NoChildren
}

func (depthStop) Continue(ast.Node, text.Reader, parser.Context) parser.State { return parser.Close }
func (depthStop) Close(ast.Node, text.Reader, parser.Context)                 {}
func (depthStop) CanInterruptParagraph() bool                                 { return true }
func (depthStop) CanAcceptIndentedLine() bool                                 { return false }

var errTooMuchHTML = errors.New("the HTML is too long")

// limitedWriter fails a write that would take it past its limit, which ends the rendering.
type limitedWriter struct {
	written []byte
	limit   int
}

func (w *limitedWriter) Write(p []byte) (int, error) {
	if len(w.written)+len(p) > w.limit {
		return 0, errTooMuchHTML
	}
	w.written = append(w.written, p...)
	return len(p), nil
}
