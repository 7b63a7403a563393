// Package taskfile reads the tasks of a batch from plain text, JSON, YAML or Markdown.
package taskfile

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
)

// MaxTasks is how many one batch may have.
const MaxTasks = 100_000

const insteadOfTable = "write the tasks as a Markdown list, as a YAML list, or as plain text with one prompt a line"

var tableExtensions = []string{".csv", ".tsv", ".tab", ".psv", ".xls", ".xlsx", ".xlsm", ".xlsb", ".ods", ".fods", ".numbers", ".parquet"}

// Line is one task of a file.
type Line struct {
	Number int
	// Name is empty unless the line has one.
	Name string
	// Entrant is the runtime that it is for, in a comparison.
	Entrant string
	// Conditions stands for all else that its result depends on, in a comparison.
	Conditions string
	// Fields is a JSON object, with its keys in lower case, with _ for -, and in order.
	Fields json.RawMessage
}

// Hash stands for what the line asks, however it is spaced.
func (l Line) Hash() string {
	sum := sha256.Sum256(append([]byte(l.Conditions), l.Fields...))
	return hex.EncodeToString(sum[:12])
}

// Keys has the Go type of each key that a task may have.
type Keys map[string]reflect.Type

// Parse chooses a reader by the extension of problems.File. It returns the tasks that are in order, and adds the others to problems.
func Parse(text string, keys Keys, problems *Problems) ([]Line, error) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	extension := strings.ToLower(filepath.Ext(problems.File))
	tasks := &collector{problems: problems, names: map[string]int{}}
	advice := "write one prompt, or one JSON object, a line"
	var err error
	switch {
	case strings.HasPrefix(strings.TrimSpace(text), "[") && json.Valid([]byte(text)):
		advice = "put prompts or objects in its list"
		err = readJSONList(text, tasks)
	case slices.Contains(tableExtensions, extension):
		err = fault.Usage.Errorf("%s is a table, which apx does not read; %s", problems.File, insteadOfTable)
	case extension == ".md" || extension == ".markdown":
		advice = "write each as `- [ ] PROMPT`"
		err = readMarkdown(text, keys, tasks)
	case extension == ".yaml" || extension == ".yml":
		advice = "write each as `- prompt: PROMPT`"
		err = readYAML(text, keys, tasks)
	case opensJSONList(text, extension):
		err = readJSONList(text, tasks)
	default:
		readLines(text, slices.Contains([]string{".jsonl", ".ndjson", ".json"}, extension), tasks)
	}
	switch {
	case err != nil:
		return nil, err
	case len(tasks.lines) > MaxTasks:
		return nil, fault.Usage.Errorf("%s has more than %d tasks, which is the limit; split it", problems.File, MaxTasks)
	case len(tasks.lines) == 0 && len(problems.found) == 0:
		return nil, fault.Usage.Errorf("%s has no task; %s", problems.File, advice)
	}
	return tasks.lines, nil
}
