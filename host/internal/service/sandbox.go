package service

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/sandbox"
	"github.com/apx-runtimes/apx/sdk"
)

const maxAllowances = 100

// SandboxArguments are the sandbox as a user asks for it. In a follow-up, each list adds to the session's, and an empty entry clears that.
type SandboxArguments struct {
	Sandbox    *bool    `json:"sandbox,omitempty"`
	AllowHost  []string `json:"allow_host,omitempty"`
	AllowRead  []string `json:"allow_read,omitempty"`
	AllowWrite []string `json:"allow_write,omitempty"`
	AllowEnv   []string `json:"allow_env,omitempty"`
}

// Widens tells whether the arguments ask for more than the user's settings may give a run.
func (a SandboxArguments) Widens() bool { return a.allows() || a.leaves() }

func (a SandboxArguments) allows() bool {
	return len(withoutEmpty(slices.Concat(a.AllowHost, a.AllowRead, a.AllowWrite, a.AllowEnv))) > 0
}

func (a SandboxArguments) leaves() bool { return a.Sandbox != nil && !*a.Sandbox }

// From returns the arguments with their relative paths taken from a folder, if there is one.
func (a SandboxArguments) From(dir string) SandboxArguments {
	locate := func(typed []string) (paths []string) {
		for _, path := range typed {
			paths = append(paths, locateFrom(dir, path))
		}
		return paths
	}
	a.AllowRead = locate(a.AllowRead)
	a.AllowWrite = locate(a.AllowWrite)
	return a
}

func locateFrom(dir, path string) string {
	path = home.Expand(path)
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// addSandbox puts a request's sandbox over the one that the spec has from its parent.
func (s Service) addSandbox(spec *run.Spec, a SandboxArguments) error {
	isConfined := !run.Ceiling{Level: enclosing.Permission()}.Allows(sdk.Full)
	if a.Widens() && (spec.Delegated || isConfined) {
		return fault.Usage.Errorf("only the user can widen the sandbox or do without it; leave that out, and tell them what is needed")
	}
	if a.allows() && a.leaves() {
		return fault.Usage.Errorf("--allow-host, --allow-read, --allow-write and --allow-env are for the sandbox; leave them out, or --no-sandbox")
	}
	kept := &spec.Options.Sandbox
	if a.allows() && spec.Pool == "" { // in a pool, --allow-env says what travels
		kept.On = new(true)
	} else if a.Sandbox != nil {
		kept.On = a.Sandbox
	}
	for _, list := range []struct {
		flag  string
		kept  *[]string
		typed []string
		clean func(string) (string, error)
	}{
		{"--allow-host", &kept.Hosts, a.AllowHost, cleanHost},
		{"--allow-read", &kept.Read, a.AllowRead, s.cleanPath},
		{"--allow-write", &kept.Write, a.AllowWrite, s.cleanPath},
		{"--allow-env", &kept.Variables, a.AllowEnv, func(name string) (string, error) { return name, sandbox.CheckVariable(name) }},
	} {
		if err := extend(list.kept, list.typed, list.clean); err != nil {
			return fault.Usage.Errorf("%s: %w", list.flag, err)
		}
	}
	return nil
}

func extend(kept *[]string, typed []string, clean func(string) (string, error)) error {
	if slices.Contains(typed, "") {
		*kept = nil
	}
	for _, entry := range withoutEmpty(typed) {
		entry, err := clean(entry)
		if err != nil {
			return err
		}
		if !slices.Contains(*kept, entry) {
			*kept = append(*kept, entry)
		}
		if len(*kept) > maxAllowances {
			return fault.Usage.Errorf("the limit is %d; use fewer, wider ones", maxAllowances)
		}
	}
	return nil
}

// cleanHost keeps no more of a URL than its host and port.
func cleanHost(typed string) (string, error) {
	host, err := sandbox.ParseHost(typed)
	return host.String(), err
}

func (s Service) cleanPath(path string) (string, error) {
	if !filepath.IsAbs(path) {
		return "", fault.Usage.Errorf("%s is relative, and there is no folder to take it from", path)
	}
	return filepath.Clean(path), sandbox.Box{Home: os.Getenv("HOME"), Secret: string(s.Home)}.CheckAllowed(path)
}
