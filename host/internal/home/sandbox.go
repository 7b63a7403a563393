package home

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/sandbox"
)

// SandboxSettings are at the top of runtimes.toml, and in a runtime's table.
type SandboxSettings struct {
	Sandbox    *bool    `toml:"sandbox"`
	AllowHost  []string `toml:"allow_host"`
	AllowRead  []string `toml:"allow_read"`
	AllowWrite []string `toml:"allow_write"`
	AllowEnv   []string `toml:"allow_env"`
}

// IsOn tells whether the settings ask for the sandbox.
func (s SandboxSettings) IsOn() bool { return s.Sandbox != nil && *s.Sandbox }

// Over adds its lists to those of more general settings.
func (s SandboxSettings) Over(general SandboxSettings) SandboxSettings {
	return SandboxSettings{
		Sandbox:    cmp.Or(s.Sandbox, general.Sandbox),
		AllowHost:  slices.Concat(general.AllowHost, s.AllowHost),
		AllowRead:  slices.Concat(general.AllowRead, s.AllowRead),
		AllowWrite: slices.Concat(general.AllowWrite, s.AllowWrite),
		AllowEnv:   slices.Concat(general.AllowEnv, s.AllowEnv),
	}
}

// checkSandbox also expands the ~ of the paths, in place.
func (s SandboxSettings) checkSandbox() error {
	for _, host := range s.AllowHost {
		if _, err := sandbox.ParseHost(host); err != nil {
			return fmt.Errorf("allow_host: %w", err)
		}
	}
	for _, name := range s.AllowEnv {
		if err := sandbox.CheckVariable(name); err != nil {
			return fmt.Errorf("allow_env: %w", err)
		}
	}
	for _, paths := range [][]string{s.AllowRead, s.AllowWrite} {
		for i, path := range paths {
			paths[i] = Expand(path)
			if !filepath.IsAbs(paths[i]) {
				return fmt.Errorf("a path in allow_read or allow_write must start with / or ~/, unlike %q", path)
			}
		}
	}
	return nil
}
