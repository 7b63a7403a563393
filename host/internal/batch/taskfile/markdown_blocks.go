package taskfile

// From Markdown to a flat list of its outermost blocks.

import (
	"regexp"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
	"github.com/yuin/goldmark/v2/util"
)

// maxMarkdownDepth is for blocks within blocks. Each line is tried against every open one, so anything deeper is read as text.
const maxMarkdownDepth = 24

type blockKind int

const (
	proseBlock blockKind = iota
	codeBlock
	tableBlock
	headingBlock
	itemBlock
	ruleBlock
)

// block is an outermost block, or an item of an outermost list. Comments are none.
type block struct {
	kind blockKind
	node ast.Node
	// first is its first line, and end is the line after its last. Both count from 1.
	first, end int
	// box and title are those of an item's first line or of a heading.
	box   box
	title string
	// innerBox is the line of the first box within an item, and innerOpen that of the first open one. They are 0 if there is none.
	innerBox, innerOpen int
}

func (b block) level() int { return b.node.(*ast.Heading).Level }

type document struct {
	source []byte
	// lines[n] is line n with its line end, and starts at starts[n]. It is empty if it belongs to a comment.
	lines  []string
	starts []int
	blocks []block
	tasks  *collector
}

var (
	// strayBox matches a line that is meant as an item with a box, but is none in Markdown.
	strayBox = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\s*([-*+•–—]|\d+[.)])?[\s\p{Zs}]*\[[ xX]\]([^(\[:]|$)`)
	})
	// tableRule matches the line under a table's header.
	tableRule = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\s:-]*\|[\s:|-]*$`) })
)

// shallowParser opens no block beyond maxMarkdownDepth.
type shallowParser struct{ parser.BlockParser }

func (s shallowParser) Open(parent ast.Node, reader text.Reader, context parser.Context) (ast.Node, parser.State) {
	depth := 0
	for node := parent; node != nil; node = node.Parent() {
		depth++
	}
	// The list parser must see the line of each further item, since it keeps state about it.
	if depth > maxMarkdownDepth && parent.Kind() != ast.KindList {
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, reader, context)
}

// parseBlocks has no parsers for emphasis, links and the like, because a prompt is passed on as it was typed.
func parseBlocks(source []byte) ast.Node {
	var parsers []util.PrioritizedValue[parser.BlockParser]
	for priority, blockParser := range []parser.BlockParser{
		parser.NewSetextHeadingParser(), parser.NewThematicBreakParser(), shallowParser{parser.NewListParser()}, parser.NewListItemParser(),
		parser.NewCodeBlockParser(), parser.NewATXHeadingParser(), parser.NewFencedCodeBlockParser(), shallowParser{parser.NewBlockquoteParser()},
		parser.NewHTMLBlockParser(), parser.NewParagraphParser(),
	} {
		parsers = append(parsers, util.Prioritized(blockParser, priority))
	}
	return parser.New(parser.WithDefaultParsers(false), parser.WithBlockParsers(parsers...)).Parse(source)
}

func parseDocument(text string, tasks *collector) *document {
	d := &document{source: []byte(text), lines: []string{""}, starts: []int{0}, tasks: tasks}
	offset := 0
	for line := range strings.Lines(text) {
		d.lines, d.starts = append(d.lines, line), append(d.starts, offset)
		offset += len(line)
	}
	for node := range parseBlocks(d.source).Children() {
		if node.Kind() != ast.KindList {
			d.add(node)
			continue
		}
		for item := range node.Children() {
			d.add(item)
		}
	}
	for i := range d.blocks {
		if i+1 < len(d.blocks) {
			d.blocks[i].end = d.blocks[i+1].first
		}
		d.describe(&d.blocks[i])
	}
	d.blocks = slices.DeleteFunc(d.blocks, func(b block) bool { return d.lines[b.first] == "" })
	return d
}

func (d *document) add(node ast.Node) {
	start := node.Pos()
	if paragraph, ok := node.(*ast.Paragraph); ok {
		start = paragraph.Source()[0].Start // Pos is -1 for a paragraph of one line.
	}
	d.blocks = append(d.blocks, block{node: node, first: d.lineAt(start), end: len(d.lines)})
}

func (d *document) lineAt(offset int) int { return max(1, sort.SearchInts(d.starts, offset+1)-1) }

func (d *document) text(first, end int) string { return strings.Join(d.lines[first:end], "") }

// title returns the words of a heading, or of a paragraph's first line. Any other node has none.
func (d *document) title(node ast.Node) string {
	var segments []text.Segment
	switch node := node.(type) {
	case *ast.Heading:
		segments = node.Source()
	case *ast.Paragraph:
		segments = node.Source()[:1]
	}
	var words []string
	for _, segment := range segments {
		words = append(words, strings.Fields(string(segment.Bytes(d.source)))...)
	}
	return strings.Join(words, " ")
}

func (d *document) describe(b *block) {
	switch node := b.node.(type) {
	case *ast.Heading:
		b.kind = headingBlock
		b.box, b.title = cutBox(d.title(node))
	case *ast.ListItem:
		b.kind = itemBlock
		b.box, b.title = cutBox(d.title(node.FirstChild()))
	case *ast.ThematicBreak:
		b.kind = ruleBlock
	case *ast.CodeBlock:
		b.kind = codeBlock
		if node.CodeBlockKind == ast.CodeBlockKindFenced && b.first+len(node.Value.Segments())+1 >= len(d.lines) {
			d.tasks.refuse(b.first, "this code fence is never closed, so it would take in the rest of the file; close it")
		}
	case *ast.Paragraph:
		if slices.ContainsFunc(d.lines[b.first:b.end], func(line string) bool { return strings.Contains(line, "-") && tableRule().MatchString(line) }) {
			b.kind = tableBlock
		}
	}
	d.inspect(b, b.node)
}

// inspect hides the comments in a block, and looks for boxes in it. It leaves quotes alone.
func (d *document) inspect(b *block, node ast.Node) {
	switch node := node.(type) {
	case *ast.Blockquote:
		return
	case *ast.HTMLBlock:
		d.hideComment(node)
	case *ast.Paragraph:
		for i, segment := range node.Source() {
			startsItem := i == 0 && node.PreviousSibling() == nil && node.Parent().Kind() == ast.KindListItem
			if !startsItem && strayBox().Match(segment.Bytes(d.source)) {
				d.tasks.refuse(d.lineAt(segment.Start), "this box starts no list item; write it as `- [ ] PROMPT`, in line with the other items")
			}
		}
	case *ast.ListItem:
		if node == b.node {
			break
		}
		inner, _ := cutBox(d.title(node.FirstChild()))
		if b.innerBox == 0 && (inner == openBox || inner == tickedBox) {
			b.innerBox = d.lineAt(node.Pos())
		}
		if b.innerOpen == 0 && inner == openBox {
			b.innerOpen = d.lineAt(node.Pos())
		}
	}
	for child := range node.Children() {
		d.inspect(b, child)
	}
}

// hideComment empties the lines of an HTML comment that shares them with nothing.
func (d *document) hideComment(node *ast.HTMLBlock) {
	first := d.lineAt(node.Pos())
	if !strings.HasPrefix(strings.TrimSpace(d.lines[first]), "<!--") {
		return
	}
	comment, rest, isClosed := strings.Cut(node.Value.Str(d.source), "-->")
	if !isClosed {
		d.tasks.refuse(first, "this comment is never closed; end it with -->, indented as its start is")
	} else if strings.TrimSpace(rest) == "" {
		clear(d.lines[first : first+strings.Count(comment, "\n")+1])
	}
}
