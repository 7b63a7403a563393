package batch

// The tasks of a plan as they were read, for a dry run.

import (
	"bytes"
	"encoding/json"

	"github.com/apx-runtimes/apx/host/internal/plain"
)

// ListedTask is a task with its secrets blanked and with no terminal escapes.
type ListedTask struct {
	Line int `json:"line"`
	// Name is empty unless the file gives one.
	Name   string `json:"name"`
	Prompt string `json:"prompt"`
	// Keys are the task's own, without the batch's defaults.
	Keys map[string]any `json:"keys"`
}

// List returns the tasks in the order of the file.
func (p *Plan) List() ([]ListedTask, error) {
	redact := p.Batch.service.Redactor()
	// A secret may hold an escape, or be whole only once an escape has gone.
	clean := func(text string) string { return redact(plain.Text(redact(text))) }
	tasks := make([]ListedTask, len(p.lines))
	for i, line := range p.lines {
		var keys map[string]any
		decoder := json.NewDecoder(bytes.NewReader(line.Fields))
		decoder.UseNumber()
		if err := decoder.Decode(&keys); err != nil {
			return nil, err
		}
		prompt, _ := keys["prompt"].(string)
		delete(keys, "prompt")
		tasks[i] = ListedTask{Line: line.Number, Name: clean(line.Name), Prompt: clean(prompt), Keys: cleanObject(keys, clean)}
	}
	return tasks, nil
}

func cleanObject(object map[string]any, clean func(string) string) map[string]any {
	cleaned := make(map[string]any, len(object))
	for key, value := range object {
		cleaned[clean(key)] = cleanValue(value, clean)
	}
	return cleaned
}

func cleanValue(value any, clean func(string) string) any {
	switch value := value.(type) {
	case string:
		return clean(value)
	case map[string]any:
		return cleanObject(value, clean)
	case []any:
		for i := range value {
			value[i] = cleanValue(value[i], clean)
		}
	}
	return value
}
