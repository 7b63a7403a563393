package superagent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
)

// The values of permission_mode, as the Node APX spells them.
const (
	modeTotal     = "total"      // never ask
	modeAutomatic = "automatico" // ask before a tool that acts
	modeAsk       = "permiso"    // ask before any tool that allowed_tools does not list
)

// policy is what config.json lets the super-agent do.
type policy struct {
	mode    string
	allowed []string
}

func policyOf(h home.Home, config home.SuperAgentConfig) (policy, error) {
	p := policy{mode: strings.ReplaceAll(strings.ToLower(strings.TrimSpace(config.PermissionMode)), "á", "a"), allowed: config.AllowedTools}
	if config.Enabled != nil && !*config.Enabled {
		return p, fault.Usage.Errorf("the super-agent is turned off; set super_agent.enabled to true in %s", home.Abbreviate(h.ConfigPath()))
	}
	if !slices.Contains([]string{"", modeTotal, modeAutomatic, modeAsk}, p.mode) {
		return p, fault.Usage.Errorf("%s: super_agent.permission_mode is %q; use total, automatico or permiso", h.ConfigPath(), config.PermissionMode)
	}
	return p, nil
}

// Listed returns the tools that allowed_tools leaves, for a client that does its own asking.
func Listed(h home.Home) ([]Tool, error) {
	services, err := h.Services()
	p := policy{allowed: services.SuperAgent.AllowedTools}
	return slices.DeleteFunc(Tools(), func(tool Tool) bool { return !p.offers(tool) }), err
}

func (p policy) lists(tool Tool) bool {
	return slices.ContainsFunc(p.allowed, func(name string) bool { return name == "*" || strings.EqualFold(name, tool.Name) })
}

func (p policy) offers(tool Tool) bool {
	return len(p.allowed) == 0 || p.lists(tool) || p.mode == modeAsk
}

func (p policy) permit(ctx context.Context, tool Tool, arguments json.RawMessage, confirm func(context.Context, string) bool) error {
	mustAsk := p.mode == modeAutomatic && tool.Acts || p.mode == modeAsk && !p.lists(tool)
	switch {
	case !p.offers(tool):
		return fmt.Errorf("%s is not in super_agent.allowed_tools, so it was refused; tell the user", tool.Name)
	case mustAsk && confirm == nil:
		return fmt.Errorf("super_agent.permission_mode is %q, so %s needs the user's confirmation, which cannot be asked for here; it was refused, so tell the user", p.mode, tool.Name)
	case mustAsk && !confirm(ctx, question(tool, arguments)):
		return errors.New("the user refused this call, or did not answer in time; do not try it again unasked")
	}
	return nil
}

// question shows every argument, because the user is agreeing to all of them.
func question(tool Tool, arguments json.RawMessage) string {
	var values map[string]any
	_ = json.Unmarshal(arguments, &values) // the tool refuses anything but an object
	lines := []string{"The super-agent wants to use " + tool.Name + ":"}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		lines = append(lines, fmt.Sprintf("  %s: %s", plain.Line(name, 100), Encode(values[name])))
	}
	return strings.Join(lines, "\n") + "\nAllow it?"
}
