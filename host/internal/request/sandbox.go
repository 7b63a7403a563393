package request

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/sandbox"
)

const maxAllowances = 100

func (a Confinement) allows() bool {
	return len(withoutEmpty(slices.Concat(a.AllowHost, a.AllowRead, a.AllowWrite, a.AllowEnv))) > 0
}

func (a Confinement) leaves() bool { return a.Sandbox != nil && !*a.Sandbox }

// addSandbox puts a request's sandbox over the one that the spec has from its parent.
func (v Resolver) addSandbox(spec *run.Spec, req Request) error {
	a := req.Confinement
	cleanPath := func(path string) (string, error) { return v.checkPath(req.locate(path)) }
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
		{"--allow-read", &kept.Read, a.AllowRead, cleanPath},
		{"--allow-write", &kept.Write, a.AllowWrite, cleanPath},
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

func (v Resolver) checkPath(path string) (string, error) {
	if !filepath.IsAbs(path) {
		return "", fault.Usage.Errorf("%s is relative, and there is no folder to take it from", path)
	}
	return path, sandbox.Box{Home: os.Getenv("HOME"), Secret: string(v.Store.Home)}.CheckAllowed(path)
}
