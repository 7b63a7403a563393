package service

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/internal/paths"
)

// TaskArguments are a Task as a user writes it in JSON.
type TaskArguments struct {
	Check        *string   `json:"check,omitempty"`
	Retries      *int      `json:"retries,omitempty"`
	Setup        *string   `json:"setup,omitempty"`
	Copy         []string  `json:"copy,omitempty"`
	Base         *string   `json:"base,omitempty"`
	WaitForQuota looseText `json:"wait_for_quota,omitempty"`
}

// Task reads them.
func (a TaskArguments) Task() (Task, error) {
	wait, err := parseDuration("wait_for_quota", string(a.WaitForQuota))
	return Task{Check: a.Check, Retries: a.Retries, Setup: a.Setup, Copy: a.Copy, Base: a.Base, WaitForQuota: wait.Duration}, err
}

func parseDuration(key, typed string) (home.Duration, error) {
	var duration home.Duration
	if typed == "" {
		return duration, nil
	}
	if err := duration.UnmarshalText([]byte(typed)); err != nil {
		return duration, fault.Usage.Errorf("%s: %w", key, err)
	}
	return duration, nil
}

// lineArguments are a line of a batch: the long flags of `apx run`.
type lineArguments struct {
	Prompt     string    `json:"prompt"`
	Project    looseText `json:"project"`
	Agent      string    `json:"agent"`
	Runtime    string    `json:"runtime"`
	Cwd        string    `json:"cwd"`
	Worktree   *bool     `json:"worktree"`
	Pool       string    `json:"pool"`
	Permission string    `json:"permission"`
	Timeout    looseText `json:"timeout"`
	RuntimeArg []string  `json:"runtime_arg"`
	Label      labelList `json:"label"`
	OptionArguments
	TaskArguments
	SandboxArguments

	hasOwnRetries bool
}

// listKeys may have one value in place of a list, as their flags have.
var listKeys = []string{"runtime_arg", "label", "labels", "attach", "allow", "copy", "allow_host", "allow_read", "allow_write", "allow_env"}

// BatchSetting is what all the tasks of a batch share. It is part of the order to a runner.
type BatchSetting struct {
	Project apc.Project `json:"project"`
	// Dir is where relative paths start, and where a task outside any project runs.
	Dir string `json:"dir"`
	// Defaults are keys of a line, for the lines that lack them.
	Defaults files.Object `json:"defaults"`
	// The rest are as in Request and Task.
	Ceiling       run.Ceiling `json:"ceiling"`
	CallersLevel  run.Ceiling `json:"callers_level"`
	Delegated     bool        `json:"delegated"`
	ProjectsCheck bool        `json:"projects_check"`
}

// requestFor reads the files that a line names, so a task has them as they are when it starts.
func (s Service) requestFor(setting BatchSetting, line json.RawMessage) (Request, error) {
	a, err := decodeLine(setting.Defaults, line)
	if err != nil {
		return Request{}, err
	}
	request := Request{
		Project: setting.Project, Agent: a.Agent, Runtime: a.Runtime, Prompt: a.Prompt, Args: a.RuntimeArg, Background: true,
		Pool: a.Pool, Ceiling: setting.Ceiling, CallersLevel: setting.CallersLevel, Delegated: setting.Delegated, Sandbox: a.From(setting.Dir),
	}
	if a.Project != "" {
		request.Project, err = apc.Select(s.Home, string(a.Project), setting.Dir)
		if err != nil {
			return Request{}, err
		}
	}
	request.Dir = setting.locate(cmp.Or(a.Cwd, request.Project.Root, setting.Dir))
	request.OnlyOwnLock = a.Cwd == ""
	// Nobody watches a batch, so it keeps out of the user's own files wherever it can.
	request.Worktree = *cmp.Or(a.Worktree, new(git.RootOf(paths.Real(request.Dir)) != ""))
	if a.Permission != "" {
		var typed home.Permission
		if err := typed.UnmarshalText([]byte(a.Permission)); err != nil {
			return Request{}, err
		}
		request.Permission = typed.Level
	}
	timeout, err := parseDuration("timeout", string(a.Timeout))
	if err != nil {
		return Request{}, err
	}
	request.Timeout = timeout.Duration
	request.Task, err = a.Task()
	if err != nil {
		return Request{}, err
	}
	request.Task.retriesAreDefault = !a.hasOwnRetries
	request.Task.ProjectsCheck = setting.ProjectsCheck
	request.Options, err = a.Options(func(path string) (io.ReadCloser, error) { return OpenFile(setting.locate(path)) })
	return request, err
}

func (b BatchSetting) locate(path string) string { return locateFrom(b.Dir, path) }

// decodeLine adds a line's labels to the default ones. Any other key of it replaces the default.
func decodeLine(defaults files.Object, line json.RawMessage) (lineArguments, error) {
	var own files.Object
	if err := json.Unmarshal(line, &own); err != nil {
		return lineArguments{}, err
	}
	if label, given := own["label"]; given && own["labels"] == nil {
		own["labels"] = label
		delete(own, "label")
	}
	fields := files.Object{}
	maps.Copy(fields, defaults)
	maps.Copy(fields, own)
	for _, key := range listKeys {
		if bytes.HasPrefix(fields[key], []byte(`"`)) {
			fields[key] = slices.Concat([]byte("["), fields[key], []byte("]"))
		}
	}
	merged, err := json.Marshal(fields)
	if err != nil {
		return lineArguments{}, err
	}
	var a lineArguments
	decoder := json.NewDecoder(bytes.NewReader(merged))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&a); err != nil {
		return lineArguments{}, explainKeyError(err)
	}
	a.hasOwnRetries = own["retries"] != nil
	a.Labels = slices.Concat(a.Label, a.Labels)
	return a, nil
}

func explainKeyError(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		key := wrong.Field[strings.LastIndex(wrong.Field, ".")+1:]
		return fmt.Errorf("%q must hold %s, but has a JSON %s", key, files.JSONName(wrong.Type), wrong.Value)
	}
	key, isUnknown := strings.CutPrefix(err.Error(), "json: unknown field ")
	if !isUnknown {
		return err
	}
	var known []string
	for _, field := range reflect.VisibleFields(reflect.TypeFor[lineArguments]()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			known = append(known, name)
		}
	}
	return fmt.Errorf("unknown key %s (keys: %s)", key, fault.Choices(known))
}
