package taskfile

// Deciding which blocks of a Markdown file are its tasks.

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/yuin/goldmark/v2/ast"

	"github.com/apx-runtimes/apx/host/internal/fault"
)

// entry is an item or a section that is a task, unless it is ticked.
type entry struct {
	block
	prompt string
}

// readMarkdown takes the items with boxes if there are any, or else the sections, or else the items of a plain list.
func readMarkdown(text string, keys Keys, tasks *collector) error {
	if before, _, isBinary := strings.Cut(text, "\x00"); isBinary {
		tasks.refuse(1+strings.Count(before, "\n"), notText)
		return nil
	}
	text = strings.ReplaceAll(text, "\n\uFEFF", "\n") // Files that were joined have this mark in the middle.
	d := parseDocument(blankFrontMatter(text, keys, tasks), tasks)
	if len(tasks.problems.found) > 0 {
		return nil
	}
	var entries []entry
	switch intro, sections := d.sections(); {
	case slices.ContainsFunc(d.blocks, hasBox):
		entries = d.boxedItems(sections)
	case len(sections) > 0:
		entries = d.wholeSections(intro, sections)
	default:
		entries = d.plainItems(intro)
	}
	addEntries(entries, tasks)
	if len(tasks.lines) == 0 && len(tasks.problems.found) == 0 && slices.ContainsFunc(entries, func(e entry) bool { return e.box == tickedBox }) {
		return fault.Usage.Errorf("every task in %s is ticked, so there is nothing to run", tasks.problems.File)
	}
	return nil
}

func hasBox(b block) bool { return b.kind == itemBlock && (b.box != noBox || b.innerBox > 0) }

func isKind(kind blockKind) func(block) bool { return func(b block) bool { return b.kind == kind } }

func isText(b block) bool { return b.kind == proseBlock || b.kind == codeBlock || b.kind == tableBlock }

// sections splits the blocks at the highest headings below the title. Each section starts with its heading.
func (d *document) sections() (intro []block, sections [][]block) {
	var headings []block
	for _, b := range d.blocks {
		if b.kind == headingBlock {
			headings = append(headings, b)
		}
	}
	if len(headings) > 0 && d.startsWithTitle(headings) {
		headings = headings[1:]
	}
	level := 0
	for _, b := range d.blocks {
		if len(headings) > 0 && b.first >= headings[0].first && b.kind == headingBlock && (level == 0 || b.level() <= level) {
			level = b.level()
			sections = append(sections, nil)
		}
		if len(sections) == 0 {
			intro = append(intro, b)
		} else {
			sections[len(sections)-1] = append(sections[len(sections)-1], b)
		}
	}
	return intro, sections
}

// startsWithTitle tells that the first heading is above all the others. An only heading is a title too, unless it is a ## or lower over text.
func (d *document) startsWithTitle(headings []block) bool {
	first := headings[0]
	if len(headings) == 1 {
		return first.level() == 1 || isUnderlined(first) || slices.ContainsFunc(d.blocks, isKind(itemBlock))
	}
	return !slices.ContainsFunc(headings[1:], func(b block) bool { return b.level() <= first.level() })
}

func isUnderlined(heading block) bool {
	return heading.node.(*ast.Heading).HeadingKind == ast.HeadingKindSetext
}

func (d *document) boxedItems(sections [][]block) []entry {
	for _, section := range sections {
		open := slices.IndexFunc(section, func(b block) bool { return b.kind == itemBlock && b.box == openBox })
		if len(sections) > 1 && open > 0 && slices.ContainsFunc(section[:open], isText) {
			d.tasks.refuse(section[open].first, "this box may be a task, or a step of what the section at line %d describes; "+
				"move the section's text into its items, or take the file's boxes off to make each section a task", section[0].first)
		}
	}
	boxedLists := map[ast.Node]bool{}
	for _, b := range d.blocks {
		if hasBox(b) {
			boxedLists[b.node.Parent()] = true
		}
	}
	var entries []entry
	var unused []block
	var previous block
	for _, b := range d.blocks {
		switch isItem := b.kind == itemBlock; {
		case isItem && b.box == tickedBox && b.innerOpen > 0:
			d.tasks.refuse(b.innerOpen, "this box is open, but its item at line %d is ticked; tick both, or neither", b.first)
		case isItem && b.box != noBox:
			entries = append(entries, d.item(b))
		case isItem && b.innerOpen > 0:
			d.tasks.refuse(b.first, "this item has no box, but has boxes under it; give it one to make it a single task, or make it a heading over several")
		case isItem && b.innerBox > 0:
			b.box = tickedBox
			entries = append(entries, entry{block: b})
		case isItem && boxedLists[b.node.Parent()] && b.node.HasChildren():
			d.tasks.refuse(b.first, "this item has no box, but others in its list have; give it one, or indent it under the task that it belongs to")
		case b.kind == codeBlock && previous.kind == itemBlock && previous.box == openBox:
			d.tasks.refuse(b.first, "this code is not part of the item at line %d; indent it as far as that item's text", previous.first)
		case isItem && b.node.HasChildren() || isText(b):
			unused = append(unused, b)
		}
		previous = b
	}
	d.warnOfUnused(unused)
	return entries
}

func (d *document) plainItems(blocks []block) []entry {
	if table := slices.IndexFunc(blocks, isKind(tableBlock)); table >= 0 {
		d.refuseTable(blocks[table])
		return nil
	}
	if text := slices.IndexFunc(blocks, isText); text >= 0 {
		advice := "put `- [ ]` before each task or a `##` heading over it, or name the file .txt for one prompt a line"
		if slices.ContainsFunc(blocks, isKind(itemBlock)) {
			advice = "put `- [ ]` before each task, or a title and a `##` heading over text that the list only adds details to"
		}
		d.tasks.refuse(blocks[text].first, "this text is in no item and no section, so it is unclear what the tasks are; %s", advice)
		return nil
	}
	var entries []entry
	for _, b := range blocks {
		if b.kind == itemBlock {
			entries = append(entries, d.item(b))
		}
	}
	return entries
}

func (d *document) refuseTable(table block) {
	d.tasks.refuse(table.first, "this is a table, which apx does not read; %s", insteadOfTable)
}

// item returns an item's text without its marker, its box and its indentation.
func (d *document) item(b block) entry {
	indent := b.node.(*ast.ListItem).Offset()
	var prompt strings.Builder
	prompt.WriteString(strings.TrimLeft(strings.TrimLeft(d.lines[b.first], " \t"), "0123456789")[1:])
	for _, line := range d.lines[b.first+1 : b.end] {
		for column := 0; column < indent && line != "" && (line[0] == ' ' || line[0] == '\t'); line = line[1:] {
			if column++; line[0] == '\t' {
				column = (column + 3) / 4 * 4
			}
		}
		prompt.WriteString(line)
	}
	_, text := cutBox(strings.TrimSpace(prompt.String()))
	if strings.HasPrefix(text, "<!--") && strings.Index(text, "-->") == len(text)-len("-->") {
		text = ""
	}
	return entry{b, text}
}

func (d *document) wholeSections(intro []block, sections [][]block) []entry {
	if item := slices.IndexFunc(intro, isKind(itemBlock)); item >= 0 {
		d.tasks.refuse(intro[item].first, "this list is above the sections, so either may be the tasks; put `- [ ]` before each task, or move the list into a section")
		return nil
	}
	d.warnOfUnused(slices.DeleteFunc(intro, func(b block) bool { return !isText(b) }))
	var entries []entry
	for _, section := range sections {
		heading := section[0]
		body := slices.DeleteFunc(section[1:], isKind(ruleBlock))
		switch {
		case heading.box == tickedBox:
			entries = append(entries, entry{block: heading})
		case heading.level() != sections[0][0].level():
			d.tasks.refuse(heading.first, "this heading is higher than that at line %d; give the heading of every task the same level", sections[0][0].first)
		case len(body) == 0:
			d.tasks.refuse(heading.first, "this heading has nothing under it; describe its task, or take it out")
		case body[0].kind == headingBlock:
			d.tasks.refuse(heading.first, "this heading may be one task, or a group of those below it; add a sentence under it to make it one, or take it out")
		case !slices.ContainsFunc(body, func(b block) bool { return b.kind != tableBlock }):
			d.refuseTable(body[0])
		case !slices.ContainsFunc(body, isText):
			d.tasks.refuse(body[0].first, "these items may be tasks, or details of their heading; put `- [ ]` before each task, or a sentence under the heading to make it one")
		default:
			text := strings.TrimLeft(d.text(body[0].first, body[len(body)-1].end), "\n")
			entries = append(entries, entry{heading, strings.TrimSpace(heading.title + "\n\n" + text)})
		}
	}
	return entries
}

func (d *document) warnOfUnused(blocks []block) {
	const most = 5
	var numbers []string
	for _, b := range blocks[:min(len(blocks), most)] {
		numbers = append(numbers, strconv.Itoa(b.first))
	}
	if len(blocks) > most {
		numbers = append(numbers, "…")
	}
	if problems := d.tasks.problems; len(blocks) > 0 {
		problems.Warnings = append(problems.Warnings, fmt.Sprintf("%s:%s: this text is part of no task, so no runtime gets it", problems.File, strings.Join(numbers, ",")))
	}
}

// addEntries names every task. One without a name would take the place of another that has been ticked, and pass for an edit of it.
func addEntries(entries []entry, tasks *collector) {
	named := map[string]block{}
	for _, e := range entries {
		if tasks.isFull() {
			return
		}
		if e.prompt == "" && (e.title == "" || e.box != tickedBox) {
			continue
		}
		name := nameOf(cmp.Or(e.title, e.prompt))
		earlier, isTaken := named[name]
		named[name] = e.block
		switch {
		case isTaken && (e.box != tickedBox || earlier.box != tickedBox):
			tasks.refuse(e.first, "this starts with the same words as line %d, and a task is known by them; reword or remove one", earlier.first)
		case e.box == tickedBox:
		case e.box == unclearBox || looksDone(e.title):
			tasks.refuse(e.first, "it is unclear whether this is done; mark it with [x] to skip it, or with [ ] alone to run it")
		default:
			tasks.addPrompt(e.first, name, e.prompt)
		}
	}
}
