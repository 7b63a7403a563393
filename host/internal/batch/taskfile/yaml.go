package taskfile

// Finding the tasks of a YAML file.

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
)

// readYAML reads a list of mappings and prompts, which may be under the key tasks.
func readYAML(text string, keys Keys, tasks *collector) error {
	root, err := parseYAML(text)
	var list []*yaml.Node
	if err == nil && root != nil {
		list, err = taskList(root)
	}
	if err != nil {
		at, ok := errors.AsType[yamlError](err)
		if !ok {
			return fault.Usage.Errorf("%s: %w", tasks.problems.File, err)
		}
		tasks.problems.Add(at.line, err)
	}
	values := newYAMLValues(text)
	for _, entry := range list {
		err := readYAMLTask(entry, keys, values, tasks)
		if err != nil {
			at, _ := errors.AsType[yamlError](err)
			tasks.problems.Add(cmp.Or(at.line, entry.Line), err)
		}
		if tasks.isFull() || errors.Is(err, errExpansion) {
			break
		}
	}
	return nil
}

// yamlError is a mistake at a known line.
type yamlError struct {
	line int
	error
}

func errorAt(node *yaml.Node, format string, args ...any) error {
	return yamlError{node.Line, fmt.Errorf(format, args...)}
}

// parseYAML returns the one document that is not empty, or nil.
func parseYAML(text string) (root *yaml.Node, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(err)
		case isEmpty(document.Content[0]):
		case root != nil:
			return nil, errorAt(&document, "a second YAML document starts here; take out the ---, and put all the tasks in one list")
		default:
			root = document.Content[0]
		}
	}
}

// syntaxError takes the line from the library's message, which is the only place that has it.
func syntaxError(err error) error {
	const format = "not valid YAML: %s; check the indentation, and put quotes around text that has a colon or starts with a sign"
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	var line int
	if _, err := fmt.Sscanf(cause, "line %d:", &line); err != nil {
		return fmt.Errorf(format, cause)
	}
	_, cause, _ = strings.Cut(cause, ": ")
	return yamlError{line, fmt.Errorf(format, cause)}
}

func isEmpty(node *yaml.Node) bool { return node.ShortTag() == "!!null" && node.Value == "" }

func taskList(root *yaml.Node) ([]*yaml.Node, error) {
	list := root
	if root.Kind == yaml.MappingNode {
		for i := 0; i < len(root.Content); i += 2 {
			switch key, value := root.Content[i], root.Content[i+1]; {
			case normalKey(key.Value) == "tasks" && list != root:
				return nil, errorAt(key, `"tasks" is there twice; keep one`)
			case normalKey(key.Value) == "tasks":
				list = followAlias(value)
			case value.Anchor == "" && !strings.HasPrefix(key.Value, "x-"):
				return nil, errorAt(key, "%.40q is in no task; list the tasks under `tasks:`, each after a dash, and pass what they share as flags", key.Value)
			}
		}
	}
	if list.Kind != yaml.SequenceNode && !isEmpty(list) {
		return nil, errorAt(list, "this is no list of tasks; write each as `- prompt: PROMPT`")
	}
	return list.Content, nil
}

func readYAMLTask(entry *yaml.Node, keys Keys, values *yamlValues, tasks *collector) error {
	node, err := values.visit(entry, 0)
	if err != nil {
		return err
	}
	if node.Kind == yaml.ScalarNode && !isEmpty(node) {
		tasks.addPrompt(entry.Line, "", node.Value)
		return nil
	}
	if node.Kind != yaml.MappingNode {
		return errorAt(entry, "a task is a prompt, or a mapping that has one; put quotes around text that starts with [ or #")
	}
	pairs, err := values.pairs(node, 0)
	if err != nil {
		return err
	}
	if len(pairs) == 1 && keys[normalKey(pairs[0].key)] == nil {
		return errorAt(entry, "%.40q is no key of a task; if the colon is part of a prompt, put quotes around it all", pairs[0].key)
	}
	object := files.Object{}
	for _, pair := range pairs {
		if object[pair.key], err = values.appendJSON(nil, pair.value, keys.scalarsOf(pair.key), 0); err != nil {
			return err
		}
	}
	tasks.addObject(entry.Line, object)
	return nil
}
