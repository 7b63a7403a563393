// Package batch runs a file of tasks through the service, and keeps which run each of them has become.
package batch

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
)

const (
	// MaxTasks is how many one batch may have.
	MaxTasks    = 100_000
	maxTaskName = 100
	// problemsShown keeps a file that is wrong in every line from filling the screen.
	problemsShown = 20
)

// Line is one task of a file.
type Line struct {
	Number int
	// Name is empty unless the line has one.
	Name string
	// Entrant is the runtime that it is for, in a comparison.
	Entrant string
	// Fields is a JSON object, with its keys in lower case, with _ for -, and in order.
	Fields json.RawMessage
}

// hash stands for what the line asks, however it is spaced.
func (l Line) hash() string {
	sum := sha256.Sum256(l.Fields)
	return hex.EncodeToString(sum[:12])
}

// Problems collects what is wrong with a file's lines.
type Problems struct {
	File  string
	found []problem
}

type problem struct {
	line int
	text string
}

// Add notes one, unless it has been.
func (p *Problems) Add(line int, err error) {
	if found := (problem{line, err.Error()}); !slices.Contains(p.found, found) {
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

// Parse reads JSON lines, or else plain text with one prompt a line. It returns the lines that are in order, and adds the others to problems.
func Parse(text string, problems *Problems) ([]Line, error) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	if strings.HasPrefix(strings.TrimSpace(text), "[") && json.Valid([]byte(text)) {
		return nil, fault.Usage.Errorf("%s is one JSON list, and a batch has one task a line; convert it with `jq -c '.[]'`", problems.File)
	}
	p := parser{names: map[string]int{}, isJSON: slices.Contains([]string{".jsonl", ".ndjson", ".json"}, strings.ToLower(filepath.Ext(problems.File)))}
	var lines []Line
	number := 0
	for typed := range strings.Lines(text) {
		number++
		typed = strings.TrimSpace(strings.TrimPrefix(typed, "\uFEFF")) // which files that were joined have
		if typed == "" || strings.HasPrefix(typed+" ", "# ") {
			continue
		}
		if len(lines) == MaxTasks {
			return nil, fault.Usage.Errorf("%s has more than %d tasks, which is the limit; split it", problems.File, MaxTasks)
		}
		line, err := p.line(number, typed)
		if err != nil {
			problems.Add(number, err)
		} else {
			lines = append(lines, line)
		}
		if problems.Enough() {
			break
		}
	}
	if len(lines) == 0 && len(problems.found) == 0 {
		return nil, fault.Usage.Errorf("%s has no task; write one prompt, or one JSON object, a line", problems.File)
	}
	return lines, nil
}

type parser struct {
	// isJSON is settled by the file's extension or else by its first task.
	isJSON, begun bool
	// names has the line of each.
	names map[string]int
}

func (p *parser) line(number int, typed string) (Line, error) {
	isObject := strings.HasPrefix(typed, "{")
	if !p.begun && isObject {
		p.isJSON = true
	}
	p.begun = true
	switch {
	case p.isJSON:
		return p.object(number, typed)
	case isObject && json.Valid([]byte(typed)):
		return Line{}, errors.New("this line is JSON, but the first task is plain text; make them all one or the other, or put # before a title")
	case strings.HasPrefix(typed, "```"):
		return Line{}, errors.New("this is a Markdown fence, and would be run as a prompt; take it out")
	case strings.ContainsRune(typed, 0):
		return Line{}, errors.New("this is not text; save the file as UTF-8")
	}
	fields, err := json.Marshal(map[string]string{"prompt": typed})
	return Line{Number: number, Fields: fields}, err
}

func (p *parser) object(number int, typed string) (Line, error) {
	var asTyped files.Object
	if err := json.Unmarshal([]byte(typed), &asTyped); err != nil || asTyped == nil {
		cause := "it is no JSON object"
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			cause = "not valid JSON: " + syntax.Error()
		}
		return Line{}, fmt.Errorf(`%s; write each task on one line, as {"name": "…", "prompt": "…"}`, cause)
	}
	fields := files.Object{}
	for key, value := range asTyped {
		key = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(key)), "-", "_")
		if _, twice := fields[key]; twice {
			return Line{}, fmt.Errorf("%q is there twice; keep one", key)
		}
		if string(value) != "null" {
			fields[key] = value
		}
	}
	line := Line{Number: number}
	var err error
	if name, named := fields["name"]; named {
		line.Name, err = p.claim(name, number)
		if err != nil {
			return Line{}, err
		}
		delete(fields, "name")
	}
	line.Fields, err = json.Marshal(fields)
	return line, err
}

// claim takes a name as text or as a number, such as a ticket's.
func (p *parser) claim(typed json.RawMessage, number int) (string, error) {
	var name string
	if json.Unmarshal(typed, &name) != nil {
		var digits json.Number
		if json.Unmarshal(typed, &digits) != nil {
			return "", errors.New(`"name" must be text in quotes`)
		}
		name = digits.String()
	}
	if len(name) > maxTaskName {
		return "", fmt.Errorf("the name has %d bytes, and the limit is %d; shorten it", len(name), maxTaskName)
	}
	name = plain.Line(name, maxTaskName)
	if earlier, taken := p.names[name]; taken && name != "" {
		return "", fmt.Errorf("line %d has the name %q already; give each task its own", earlier, name)
	}
	p.names[name] = number
	return name, nil
}
