package service

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/schema"
	"github.com/apx-runtimes/apx/sdk"
)

const (
	maxName   = 200
	maxLabels = 50
	maxAllow  = 100
	maxTurns  = 1_000_000
)

// Options are the run options. In a follow-up, one that is nil stays as the session had it, and an empty one is cleared.
type Options struct {
	Model     *string
	MCP       map[string]run.MCPServer
	Allow     []string
	MaxTurns  *int
	MaxCost   *float64
	RawPrompt *bool
	Ask       *bool
	Name      *string
	// Labels are written KEY=VALUE, and added to the session's. An empty value takes one off.
	Labels []string

	// Schema and Attachments belong to one prompt.
	Schema      []byte
	Attachments []Attachment
}

// addOptions puts a request's options over those that the spec has from its parent.
func addOptions(spec *run.Spec, o Options) error {
	for _, add := range []func(*run.Spec) error{o.addModel, o.addCommands, o.addBudget, o.addNames, o.addSchema, o.addAttachments} {
		if err := add(spec); err != nil {
			return err
		}
	}
	if o.RawPrompt != nil {
		spec.Options.RawPrompt = *o.RawPrompt
	}
	if o.Ask != nil {
		spec.Options.Ask = *o.Ask
	}
	return nil
}

func (o Options) addModel(spec *run.Spec) error {
	if o.Model == nil {
		return nil
	}
	model := strings.TrimSpace(*o.Model)
	if err := home.CheckModel(model); err != nil {
		return fault.Usage.Errorf("--model: %w", err)
	}
	if model != "" && len(run.SplitRuntimes(spec.Runtime)) > 1 {
		return fault.Usage.Errorf("--model would go to every runtime of the list, and each has names of its own; set model for each in runtimes.toml")
	}
	spec.Options.Model = model
	spec.Options.ModelOn = ""
	return nil
}

func (o Options) addCommands(spec *run.Spec) error {
	allow := slices.DeleteFunc(slices.Clone(o.Allow), func(pattern string) bool { return pattern == "" })
	if len(allow) > maxAllow {
		return fault.Usage.Errorf("there are %d patterns for --allow, and the limit is %d; use fewer, wider ones", len(allow), maxAllow)
	}
	for _, pattern := range allow {
		if _, err := run.ParseAllow(pattern); err != nil {
			return err
		}
	}
	if o.Allow != nil {
		spec.Options.Allow = allow
	}
	if o.MCP != nil {
		spec.Options.MCP = o.MCP
	}
	spec.NewCommands = len(allow) > 0 || len(o.MCP) > 0
	return nil
}

func (o Options) addBudget(spec *run.Spec) error {
	budget := &spec.Options.Budget
	if o.MaxTurns != nil {
		if *o.MaxTurns < 0 || *o.MaxTurns > maxTurns {
			return fault.Usage.Errorf("--max-turns must be from 1 to %d, or 0 for no limit", maxTurns)
		}
		budget.Turns = newLimit(budget.Turns, *o.MaxTurns, spec.Delegated)
	}
	if o.MaxCost != nil {
		if *o.MaxCost < 0 || math.IsNaN(*o.MaxCost) || math.IsInf(*o.MaxCost, 0) {
			return fault.Usage.Errorf("--max-cost must be a number of dollars such as 0.50, or 0 for no limit")
		}
		budget.CostUSD = newLimit(budget.CostUSD, *o.MaxCost, spec.Delegated)
	}
	return nil
}

// newLimit lets a model only lower the limit that a session has.
func newLimit[N int | float64](kept, asked N, delegated bool) N {
	if !delegated || kept == 0 {
		return asked
	}
	return min(kept, cmp.Or(asked, kept))
}

func (o Options) addNames(spec *run.Spec) error {
	if o.Name != nil {
		if len(*o.Name) > maxName {
			return fault.Usage.Errorf("--name has %d bytes, and the limit is %d; shorten it", len(*o.Name), maxName)
		}
		spec.Name = plain.Line(*o.Name, maxName)
	}
	labels := map[string]string{}
	maps.Copy(labels, spec.Labels)
	for _, label := range o.Labels {
		key, value, found := strings.Cut(label, "=")
		key = strings.TrimSpace(key)
		const keyCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./"
		if !found || key == "" || len(key) > 64 || strings.Trim(key, keyCharacters) != "" || len(value) > maxName {
			return fault.Usage.Errorf("--label %q must be KEY=VALUE, with a key of up to 64 letters, digits, or _-./ and a value of up to %d bytes", plain.Line(label, 100), maxName)
		}
		labels[key] = plain.Line(value, maxName)
	}
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	if len(labels) > maxLabels {
		return fault.Usage.Errorf("the run would have %d labels, and the limit is %d; leave some out", len(labels), maxLabels)
	}
	spec.Labels = labels
	return nil
}

func (o Options) addSchema(spec *run.Spec) error {
	if o.Schema == nil {
		return nil
	}
	if _, err := schema.Compile(o.Schema); err != nil {
		return fault.Usage.Errorf("the schema cannot be used, because %w", err)
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, o.Schema); err != nil {
		return err
	}
	spec.Schema = compact.Bytes()
	return nil
}

// holdCommandsTo applies the level of the caller itself. Any allowed command or server can do all that full can.
func holdCommandsTo(caller run.Ceiling, spec *run.Spec) error {
	if caller.Allows(sdk.Full) || !spec.Options.RunsCommands() {
		return nil
	}
	if spec.NewCommands {
		return fault.Usage.Errorf("--allow and --mcp can run any program, which is more than %s, the level of %s; leave them out", caller.Level, caller.Source)
	}
	// The user gave them for that session, which a model may go on with. A run that is confined may not borrow them.
	if enclosing.Permission() != "" && enclosing.Permission() != sdk.Full {
		spec.Options.Allow = nil
		spec.Options.MCP = nil
		spec.Remarks = append(spec.Remarks, "the session's --allow and --mcp do not apply inside a run at "+string(enclosing.Permission()))
	}
	return nil
}
