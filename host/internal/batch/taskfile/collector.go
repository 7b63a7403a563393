package taskfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
)

const maxTaskName = 100

// collector turns what the readers find into lines, so that a task is the same in every format.
type collector struct {
	problems *Problems
	lines    []Line
	// names has the line of each.
	names map[string]int
}

// isFull tells a reader to stop, because the file will be refused whatever follows.
func (c *collector) isFull() bool { return len(c.lines) > MaxTasks || c.problems.Enough() }

func (c *collector) refuse(number int, format string, args ...any) {
	c.problems.Add(number, fmt.Errorf(format, args...))
}

func (c *collector) addPrompt(number int, name, prompt string) {
	fields, _ := json.Marshal(map[string]string{"prompt": prompt}) // A string always can be.
	c.lines = append(c.lines, Line{Number: number, Name: name, Fields: fields})
}

func (c *collector) addObject(number int, asTyped files.Object) {
	line, err := c.lineOf(number, asTyped)
	if err != nil {
		c.problems.Add(number, err)
		return
	}
	c.lines = append(c.lines, line)
}

func normalKey(key string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(key)), "-", "_")
}

func (c *collector) lineOf(number int, asTyped files.Object) (Line, error) {
	fields := files.Object{}
	for key, value := range asTyped {
		key = normalKey(key)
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
		line.Name, err = c.claim(name, number)
		if err != nil {
			return Line{}, err
		}
		delete(fields, "name")
	}
	line.Fields, err = json.Marshal(fields)
	return line, err
}

// claim takes a name as text or as a number, such as a ticket's.
func (c *collector) claim(typed json.RawMessage, number int) (string, error) {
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
	if earlier, taken := c.names[name]; taken && name != "" {
		return "", fmt.Errorf("line %d has the name %q already; give each task its own", earlier, name)
	}
	c.names[name] = number
	return name, nil
}
