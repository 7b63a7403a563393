// Package frontmatter reads the header of a Markdown file as people and the Node APX write it:
// YAML, or lines of `key: anything` that a YAML parser would refuse.
package frontmatter

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Document is a parsed file. Keys match whatever their letter case, hyphens and underscores.
type Document struct {
	Body   string
	fields map[string]*field
}

// field is a key's line and the lines that continue it.
type field struct {
	value string
	more  []string
}

// ErrUnclosed means a header with no end, so that fields cannot be told from the body.
var ErrUnclosed = errors.New("the frontmatter that opens with --- is never closed; add a --- line after its last key")

// Parse splits text into fields and body. Text without a header is all body.
func Parse(text string) (Document, error) {
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	doc := Document{Body: strings.TrimSpace(text), fields: map[string]*field{}}
	first, rest, _ := strings.Cut(strings.TrimLeft(text, " \t\n"), "\n")
	if !isFence(first) {
		return doc, nil
	}
	var current *field
	margin := -1 // the first key's indentation, which a pasted header has on every line
	for rest != "" {
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		trimmed := strings.TrimLeft(line, " \t")
		indent := len(line) - len(trimmed)
		outer := margin < 0 || indent <= margin
		key, value, isKey := strings.Cut(trimmed, ":")
		switch {
		case outer && (isFence(trimmed) || strings.TrimSpace(trimmed) == "..."):
			doc.Body = strings.TrimSpace(rest)
			return doc, nil
		case outer && strings.HasPrefix(trimmed, "#"):
		case outer && isKey && bullet(trimmed) == "":
			name := normal(key)
			if _, twice := doc.fields[name]; twice {
				return Document{}, fmt.Errorf("the frontmatter has the key %q twice; keep one", strings.TrimSpace(key))
			}
			current, margin = &field{value: strings.TrimSpace(value)}, indent
			doc.fields[name] = current
		case current != nil:
			current.more = append(current.more, line[min(indent, margin):])
		}
	}
	return Document{}, ErrUnclosed
}

func isFence(line string) bool {
	line = strings.TrimSpace(line)
	return len(line) >= 3 && strings.Trim(line, "-") == ""
}

func normal(key string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(`-_ "'`+"\t", r) {
			return -1
		}
		return r
	}, strings.ToLower(key))
}

// bullet returns the list marker that line starts with.
func bullet(line string) string {
	if word, _, _ := strings.Cut(strings.ReplaceAll(line, "\t", " "), " "); word == "-" || word == "*" || word == "+" || word == "•" {
		return word
	}
	return ""
}

// Text returns a key's value. In an unquoted one, ": " and " #" are ordinary text.
func (d Document) Text(key string) string {
	f := d.fields[normal(key)]
	if f == nil {
		return ""
	}
	if f.value != "" && strings.ContainsRune(`"'|>`, rune(f.value[0])) {
		if text, ok := f.asYAML(); ok {
			return strings.TrimSpace(text)
		}
	}
	words := []string{f.value}
	for _, line := range f.more {
		line = strings.TrimSpace(line)
		if line != "" {
			words = append(words, line)
		}
	}
	text := strings.TrimSpace(strings.Join(words, " "))
	if text == "null" || text == "~" {
		return ""
	}
	return unquote(text)
}

// asYAML reads a quoted value or a block, if it is valid YAML. It parses but does not decode:
// the lines after the value may be keys, and the decoder compares each key with every other.
func (f *field) asYAML() (text string, ok bool) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte("v: "+f.value+"\n"+strings.Join(f.more, "\n")), &document); err != nil {
		return "", false
	}
	value := document.Content[0].Content[1]
	return value.Value, value.Kind == yaml.ScalarNode
}

// List returns a key's items, whether they are a YAML list in either style or separated by commas or semicolons.
func (d Document) List(key string) []string {
	items := []string{}
	f := d.fields[normal(key)]
	if f == nil {
		return items
	}
	for _, line := range append([]string{f.value}, f.more...) {
		line, _, _ = strings.Cut(" "+line, " #")
		line = strings.TrimSpace(line)
		line = strings.Trim(strings.TrimPrefix(line, bullet(line)), "[] \t")
		for _, item := range strings.FieldsFunc(line, func(r rune) bool { return r == ',' || r == ';' }) {
			item = strings.Trim(item, " \t\"'“”‘’")
			if strings.Trim(item, "|>-~") != "" && item != "null" {
				items = append(items, item)
			}
		}
	}
	return items
}

// Bool tells whether a key is set to true, or to yes or on.
func (d Document) Bool(key string) bool {
	word := strings.ToLower(strings.Join(d.List(key), ","))
	return word == "true" || word == "yes" || word == "on"
}

// unquote removes the quotes around text that was not valid YAML, such as "C:\dir".
func unquote(text string) string {
	for _, quote := range []string{`"`, `'`} {
		if len(text) >= 2 && strings.HasPrefix(text, quote) && strings.HasSuffix(text, quote) && strings.Count(text, quote) == 2 {
			return text[1 : len(text)-1]
		}
	}
	return text
}
