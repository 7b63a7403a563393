package request

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/sandbox"
	"github.com/apx-runtimes/apx/host/internal/schema"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/sdk"
)

// A job's limits, which hold whether it was made from arguments or has come from a pool.

const (
	maxAllow   = 100
	maxTurns   = 1_000_000
	maxRetries = 100
)

// checkJob also compacts the schema.
func checkJob(job *run.Job) error {
	budget := job.Options.Budget
	if err := home.CheckModel(job.Options.Model); err != nil {
		return fault.Usage.Errorf("--model: %w", err)
	}
	switch {
	case len(job.Options.Allow) > maxAllow:
		return fault.Usage.Errorf("there are %d patterns for --allow, and the limit is %d; use fewer, wider ones", len(job.Options.Allow), maxAllow)
	case budget.Turns < 0 || budget.Turns > maxTurns:
		return fault.Usage.Errorf("--max-turns must be from 1 to %d, or 0 for no limit", maxTurns)
	case budget.CostUSD < 0 || math.IsNaN(budget.CostUSD) || math.IsInf(budget.CostUSD, 0):
		return fault.Usage.Errorf("--max-cost must be a number of dollars such as 0.50, or 0 for no limit")
	}
	for _, pattern := range job.Options.Allow {
		if _, err := run.ParseAllow(pattern); err != nil {
			return err
		}
	}
	if job.Schema == nil {
		return nil
	}
	if _, err := schema.Compile(job.Schema); err != nil {
		return fault.Usage.Errorf("the schema cannot be used, because %w", err)
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, job.Schema)
	job.Schema = compact.Bytes()
	return err
}

func checkRetries(retries int) error {
	if retries < 0 || retries > maxRetries {
		return fault.Usage.Errorf("retries must be from 0 to %d, and is %d", maxRetries, retries)
	}
	return nil
}

// takeSent gives a spec the job of a pool's task. Of the sandbox it takes only whether to have one.
func (r Request) takeSent(spec *run.Spec) error {
	job := *r.Sent
	if err := cmp.Or(checkSent(job), checkRetries(job.Retries)); err != nil {
		return err
	}
	job.Ceiling, job.AnswerCeiling = spec.Ceiling.Lowest(job.Ceiling), spec.AnswerCeiling.Lowest(job.AnswerCeiling)
	job.Prompt, job.Timeout = spec.Prompt, cmp.Or(max(job.Timeout, 0), spec.Timeout)
	job.Options.ModelOn, job.Options.Sandbox = "", run.Sandbox{On: job.Options.Sandbox.On}
	if r.From != nil && !r.Again {
		job.Setup = "" // It is for another worker, which would have to make the worktree anew.
	}
	if r.From != nil && job.Permission == sdk.ReadOnly { // A session's commands lapse there, where new ones are refused.
		job.Options.MCP, job.Options.Allow = nil, nil
	}
	// The submitter has said which level to keep.
	spec.Job, spec.Inherited, spec.NewCommands = job, "", job.Options.RunsCommands()
	return nil
}

// checkSent refuses what no arguments could have given.
func checkSent(job run.Job) error {
	for _, level := range []sdk.Permission{job.Permission, job.Ceiling.Level, job.AnswerCeiling.Level} {
		if level != "" && !slices.Contains(pluginclient.Levels, level) {
			return fault.Usage.Errorf("%q is not a permission level", plain.Line(string(level), 100))
		}
	}
	for _, image := range job.Images {
		if !slices.Contains(imageTypes, image.MediaType) || image.MediaType != http.DetectContentType(image.Data) {
			return fault.Usage.Errorf("an attachment is not the image that it says it is")
		}
	}
	for name, value := range job.Variables {
		if sandbox.CheckVariable(name) != nil || strings.HasPrefix(name, "APX_") || strings.Contains(name, "*") || strings.ContainsRune(value, 0) {
			return fault.Usage.Errorf("a task cannot set the variable %q", plain.Line(name, 100))
		}
	}
	for name, server := range job.Options.MCP {
		if err := server.Check(name); err != nil {
			return fault.Usage.Errorf("the MCP server %q: %w", plain.Line(name, 100), err)
		}
	}
	return nil
}
