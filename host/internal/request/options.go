package request

import (
	"cmp"
	"maps"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/sdk"
)

const (
	maxName   = 200
	maxLabels = 50
)

// addOptions puts a request's options over those that the spec has from its parent. checkJob sees to their limits.
func (r Request) addOptions(spec *run.Spec) error {
	kept := &spec.Options
	if r.Model != nil {
		kept.Model, kept.ModelOn = strings.TrimSpace(*r.Model), ""
	}
	if r.Allow != nil {
		kept.Allow = withoutEmpty(r.Allow)
	}
	if r.Files.MCP != nil {
		kept.MCP = r.Files.MCP
	}
	kept.Budget.Turns = newLimit(r.Caller, kept.Budget.Turns, r.MaxTurns)
	kept.Budget.CostUSD = newLimit(r.Caller, kept.Budget.CostUSD, r.MaxCost)
	kept.RawPrompt = *cmp.Or(r.RawPrompt, &kept.RawPrompt)
	kept.Ask = *cmp.Or(r.Ask, &kept.Ask)
	kept.Forge = cmp.Or(r.Forge, kept.Forge)

	spec.NewCommands = len(withoutEmpty(r.Allow)) > 0 || len(r.Files.MCP) > 0
	spec.Schema = r.Files.Schema
	r.Files.addAttachments(spec)
	if isSet(r.Model) && len(run.SplitRuntimes(spec.Runtime)) > 1 {
		return fault.Usage.Errorf("--model would go to every runtime of the list, and each has names of its own; set model for each in runtimes.toml")
	}
	return r.addNames(spec)
}

// newLimit lets a model only lower the limit that a session has.
func newLimit[N int | float64](caller Caller, kept N, asked *N) N {
	switch {
	case asked == nil:
		return kept
	case kept == 0 || caller.May(KeepLimits):
		return *asked
	}
	return min(kept, cmp.Or(*asked, kept))
}

func (r Request) addNames(spec *run.Spec) error {
	if r.Name != nil {
		if len(*r.Name) > maxName {
			return fault.Usage.Errorf("--name has %d bytes, and the limit is %d; shorten it", len(*r.Name), maxName)
		}
		spec.Name = plain.Line(*r.Name, maxName)
	}
	labels := map[string]string{}
	maps.Copy(labels, spec.Labels)
	for _, label := range r.Labels {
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

// holdCommandsTo applies the level of the caller itself. Any allowed command or server can do all that full can.
func holdCommandsTo(caller Caller, spec *run.Spec) error {
	if ceiling := caller.ceiling(); spec.NewCommands && !ceiling.Allows(sdk.Full) {
		return fault.Usage.Errorf("--allow and --mcp can run any program, which is more than %s, the level of %s; leave them out", ceiling.Level, ceiling.Source)
	}
	if spec.Options.RunsCommands() && !caller.May(KeepCommands) {
		spec.Options.Allow, spec.Options.MCP = nil, nil
		spec.Remarks = append(spec.Remarks, "the session's --allow and --mcp do not apply inside a run at "+string(caller.Limits.Level))
	}
	return nil
}
