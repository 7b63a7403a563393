package batch

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/internal/paths"
)

// From a line and the batch's defaults to a request.

// Arguments are a line of a batch: the long flags of `apx run`.
type Arguments struct {
	Prompt  string       `json:"prompt,omitempty"`
	Project request.Text `json:"project,omitempty"`
	After   Names        `json:"after,omitempty"`
	request.Args
	request.Naming
	// Label is the flag's name for Labels.
	Label request.Labels `json:"label,omitempty"`
}

// Setting is what all the tasks of a batch share. It is part of the order to a runner.
type Setting struct {
	Caller  request.Caller `json:"caller"`
	Project apc.Project    `json:"project"`
	// Dir is where relative paths start, and where a task outside any project runs.
	Dir string `json:"dir"`
	// Defaults is a line that has the keys which the others lack; see DefaultsOf. It may be nil.
	Defaults json.RawMessage `json:"defaults,omitempty"`
	// Forge is set if the tasks come from a forge or are for one. Issues then has the issue of each task that has one, by its name.
	Forge  *run.Forge     `json:"forge,omitempty"`
	Issues map[string]int `json:"issues,omitempty"`
	// The rest are as in a request.
	Ceiling    run.Ceiling `json:"ceiling"`
	WantsCheck bool        `json:"wants_check"`
}

// DefaultsOf returns arguments as a line would have them.
func DefaultsOf(args request.Args) (json.RawMessage, error) {
	line, err := json.Marshal(args)
	if err != nil {
		return nil, fault.Usage.Errorf("--max-cost must be a number of dollars such as 0.50: %w", err)
	}
	return line, nil
}

// requestFor adds a line's labels to the default ones. Any other key of it replaces the default.
// Resolving reads the files that the line names, so a task has them as they are when it starts.
func (s Setting) requestFor(h home.Home, name string, line json.RawMessage) (req request.Request, err error) {
	var a Arguments
	if _, err := a.read(s.Defaults); err != nil {
		return req, err
	}
	shared := slices.Concat(a.Label, a.Labels)
	a.Label, a.Labels = nil, nil
	own, err := a.read(line)
	if err != nil {
		return req, err
	}
	a.Labels = slices.Concat(shared, a.Label, a.Labels)
	req = request.Request{
		Caller: s.Caller, Args: a.Args, Naming: a.Naming, Prompt: a.Prompt, Project: s.Project, Folder: s.Dir,
		Ceiling: s.Ceiling, Background: true, WantsCheck: s.WantsCheck, RetriesAreDefault: own["retries"] == nil,
	}
	if s.Forge != nil {
		req.Forge = new(*s.Forge)
		req.Forge.Issue = s.Issues[name]
	}
	if a.Project != "" {
		req.Project, err = apc.Select(h, string(a.Project), s.Dir)
	}
	// Nobody watches a batch, so it keeps out of the user's own files wherever it can.
	req.Worktree = cmp.Or(req.Worktree, new(git.RootOf(paths.Real(req.Dir())) != ""))
	return req, err
}

// keyTypes has the type of each key of a line.
var keyTypes = sync.OnceValue(func() map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Arguments]()) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" {
			types[key] = field.Type
		}
	}
	return types
})

// read puts the keys of a line over the arguments, and returns them. A list may be one value, as its flag may.
func (a *Arguments) read(line json.RawMessage) (keys files.Object, err error) {
	if len(line) == 0 {
		return nil, nil
	}
	if err := json.Unmarshal(line, &keys); err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		keyType := keyTypes()[strings.ToLower(key)]
		if keyType == nil {
			return nil, fmt.Errorf("unknown key %q (keys: %s)", key, fault.Choices(slices.Sorted(maps.Keys(keyTypes()))))
		}
		if keyType.Kind() == reflect.Slice && bytes.HasPrefix(keys[key], []byte(`"`)) {
			keys[key] = slices.Concat([]byte("["), keys[key], []byte("]"))
		}
	}
	if line, err = json.Marshal(keys); err == nil {
		err = json.Unmarshal(line, a)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		key := wrong.Field[strings.LastIndex(wrong.Field, ".")+1:]
		return nil, fmt.Errorf("%q must hold %s, but has a JSON %s", key, files.JSONName(wrong.Type), wrong.Value)
	}
	return keys, err
}
