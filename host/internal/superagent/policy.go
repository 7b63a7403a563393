package superagent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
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

// mustAsk tells whether a call of the tool needs the user's consent. It refuses one that cannot get it.
func (p policy) mustAsk(tool Tool, canAsk bool) (bool, error) {
	if !p.offers(tool) {
		return false, fmt.Errorf("%s is not in super_agent.allowed_tools, so it was refused; tell the user", tool.Name)
	}
	must := p.mode == modeAutomatic && tool.Acts || p.mode == modeAsk && !p.lists(tool)
	if must && !canAsk {
		return false, fmt.Errorf("super_agent.permission_mode is %q, so %s needs the user's confirmation, which cannot be asked for here; it was refused, so tell the user", p.mode, tool.Name)
	}
	return must, nil
}
