// Package doctor tries an installed CLI through its plugin, against a scripted model, to find a break before real work does.
package doctor

import (
	"cmp"
	"context"
	"errors"

	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/plugin"
)

// Status is how a check came out.
type Status string

// The statuses of a finding.
const (
	Passed Status = "passed"
	Failed Status = "failed"
	// Skipped is a check that could not be made. It says nothing about the CLI.
	Skipped Status = "skipped"
)

// Finding is the result of one check of one runtime.
type Finding struct {
	Runtime string `json:"runtime"`
	// Version is the CLI's.
	Version string `json:"version"`
	Check   string `json:"check"`
	Status  Status `json:"status"`
	Detail  string `json:"detail"`
}

// Installed is the first check of every runtime. Unless it passes there are no others.
const Installed = "installed"

// Machine is the second check, for a runtime whose plugin has a preflight. Unless it passes there are no others.
const Machine = "machine"

// skip is the error of a check that could not be made.
type skip string

func (s skip) Error() string { return string(s) }

// Examine passes report each finding about a runtime as it is made. When ctx is done it stops, and reports no more.
// A CLI that is not there is a failure only if it is required.
func Examine(ctx context.Context, catalog *plugin.Catalog, name string, required bool, report func(Finding)) {
	finding := Finding{Runtime: name}
	note := func(check string, err error) {
		if ctx.Err() == nil {
			report(finding.of(check, err))
		}
	}
	runtime, err := catalog.Resolve(ctx, name)
	if err != nil {
		note(Installed, err)
		return
	}
	defer runtime.Close()
	finding.Runtime = runtime.Name
	finding.Version, err = detect(ctx, runtime, required)
	note(Installed, err)
	if err != nil {
		return
	}
	if runtime.Info.Preflight {
		err := checkMachine(ctx, runtime)
		note(Machine, err)
		if err != nil {
			return
		}
	}
	e, err := newExamination(ctx, runtime)
	if err != nil {
		for _, c := range checks {
			note(c.name, err)
		}
		return
	}
	defer e.close()
	for _, c := range checks {
		note(c.name, c.run(e, ctx))
	}
}

func (f Finding) of(check string, err error) Finding {
	f.Check = check
	f.Status = Passed
	if err == nil {
		return f
	}
	f.Status = Failed
	f.Detail = plain.Line(err.Error(), 1000)
	if _, skipped := errors.AsType[skip](err); skipped {
		f.Status = Skipped
	}
	return f
}

func detect(ctx context.Context, runtime *plugin.Runtime, required bool) (version string, err error) {
	found, err := runtime.Detect(ctx)
	if err != nil || found.Found {
		return found.Version, err
	}
	binary := cmp.Or(runtime.Settings.Binary, runtime.Info.Binary)
	if found.Path != "" { // it is there, and broken
		return "", errors.New(binary + ": " + found.Reason)
	}
	reason := binary + " is not installed"
	if runtime.Settings.Binary != "" {
		reason += "; " + runtime.BinaryHint()
	} else if found.InstallHint != "" {
		reason += "; install it: " + found.InstallHint
	}
	if required {
		return "", errors.New(reason)
	}
	return "", skip(reason)
}

func checkMachine(ctx context.Context, runtime *plugin.Runtime) error {
	obstacle, err := runtime.Obstacle(ctx)
	if obstacle != "" {
		return errors.New(obstacle)
	}
	return err
}
