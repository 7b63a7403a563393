package batch

// Checking a batch before anything starts.

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/batch/taskfile"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/sdk"
)

const (
	maxJobs       = 1000
	subjectLength = 40
)

// Request asks for a batch to be run, or to go on.
type Request struct {
	Setting
	// Name is by default that of File.
	Name string
	// Text has the tasks. File is the absolute path that it was read from, if any. Source is its name in messages, whose extension tells its format.
	Text, File, Source string
	// Jobs is how many tasks may be at work at once. By default it is 1, but pools then get theirs all at once.
	Jobs int
	// MaxTotalCost, unless it is 0, keeps tasks from starting once all of the batch's have cost this much.
	MaxTotalCost float64
	// RetryFailed also goes on with the tasks that have failed, and starts anew those whose line has changed.
	RetryFailed bool
	// Land, if set, is the branch on which the tasks land as they end.
	Land string
	// Fresh runs a batch that has ended from the start.
	Fresh bool
	// Delivered has the tasks whose work is in a pull request. A new line for one that has begun changes nothing.
	Delivered map[string]bool
	// Comparison, if set, has each line run several times.
	Comparison *Comparison
}

func (r Request) name() string {
	if r.Name == "" && r.Comparison != nil {
		return "compare-" + NameOf(r.File)
	}
	return cmp.Or(r.Name, NameOf(r.File))
}

// Plan is a request that has been found in order, with nothing started or written.
type Plan struct {
	Batch Batch
	// Tasks is how many the batch has.
	Tasks    int
	Warnings []string

	req Request
	// repository is the checkout that its first task is for, if that is in one.
	repository home.Repository
	lines      []taskfile.Line
	// details has one for each line. secretCommands has the checks and setups that hold a secret.
	details        []lineDetails
	secretCommands []string
	// sources has a spec for each kind of worktree that a task wants.
	sources map[string]worktreeSource
	// pools are those that a task goes to. hasLocal tells that one goes to none, and allAtOnce that the request has no Jobs.
	pools               []pool.Pool
	hasLocal, allAtOnce bool
	// hasNeeds tells that a task comes after another, and hasBranch that the one to land on exists.
	hasNeeds, hasBranch bool
}

// lineDetails is what resolving a line has told.
type lineDetails struct {
	subject string
	retries int
	// checkout is the repository that it is for, if any.
	checkout         string
	isInCopy, writes bool
}

// worktreeSource has the checkout and the prefix of a snapshot that has yet to be taken.
type worktreeSource struct {
	place snapshot.Snapshot
	spec  run.Spec
}

// sourceKey is the same for the specs whose worktrees start from the same files.
func sourceKey(spec run.Spec) string { return spec.Dir + "\n" + spec.Origin.Base }

// NewPlan checks every line, and names those that are wrong.
func NewPlan(ctx context.Context, s service.Service, req Request) (*Plan, error) {
	allAtOnce := req.Jobs == 0
	req.Jobs = cmp.Or(req.Jobs, 1)
	if req.Jobs < 1 || req.Jobs > maxJobs {
		return nil, fault.Usage.Errorf("jobs must be from 1 to %d, and is %d", maxJobs, req.Jobs)
	}
	if req.MaxTotalCost < 0 || math.IsNaN(req.MaxTotalCost) || math.IsInf(req.MaxTotalCost, 0) {
		return nil, fault.Usage.Errorf("--max-total-cost must be a number of dollars such as 20, or 0 for no limit")
	}
	if req.Name == "" && NameOf(req.File) == "" {
		return nil, fault.Usage.Errorf("this batch has no file to be named after; give it a name, with --name")
	}
	folder, err := Named(s.Home, req.Project.ID, req.name())
	if err != nil {
		return nil, err
	}
	p := &Plan{Batch: Batch{Name: folder.Name(), service: s, folder: folder}, req: req, sources: map[string]worktreeSource{}, allAtOnce: allAtOnce}
	problems := &taskfile.Problems{File: req.Source}
	p.lines, err = taskfile.Parse(req.Text, keyTypes(), problems)
	if err != nil {
		return nil, err
	}
	p.req.Text = ""
	if problems.Err() == nil { // A line that is wrong has no name yet.
		checkAfter(p.lines, problems)
	}
	p.warnOnce(problems.Warnings...)
	if req.Comparison != nil {
		var leftOut []string
		if p.lines, leftOut, err = req.Comparison.expand(p.lines); err != nil {
			return nil, err
		}
		if len(leftOut) > 0 {
			p.warnOnce("a comparison gives every runtime the same task, so it leaves out these keys of the lines: " + strings.Join(leftOut, ", "))
		}
	}
	p.Tasks = len(p.lines)
	if err := p.checkLines(ctx, problems); err != nil {
		return nil, err
	}
	if problems.Err() == nil {
		p.checkPlaces(problems)
	}
	if err := cmp.Or(problems.Err(), p.checkBranch(ctx)); err != nil {
		return nil, err
	}
	return p, p.checkPools(ctx)
}

func (p *Plan) warnOnce(warnings ...string) {
	const most = 20
	for _, warning := range warnings {
		if len(p.Warnings) < most && !slices.Contains(p.Warnings, warning) {
			p.Warnings = append(p.Warnings, warning)
		}
	}
}

// checkLines asks git and the plugins once for all the lines that are alike in what matters to them.
func (p *Plan) checkLines(ctx context.Context, problems *taskfile.Problems) error {
	s := p.Batch.service
	rehearsals := map[string]rehearsal{}
	writersInPlace := 0
	var asksForRetries, hasCheck bool
	redact := s.Redactor()
	settings, err := s.Home.Settings()
	if err != nil {
		return err
	}
	for i, line := range p.lines {
		if ctx.Err() != nil || problems.Enough() {
			return ctx.Err()
		}
		req, err := p.req.requestFor(s.Home, line.Name, line.Fields)
		var spec run.Spec
		if err == nil {
			spec, err = s.Resolve(ctx, req)
		}
		if err != nil {
			problems.Add(line.Number, err)
			continue
		}
		spec.NeedsCost = p.req.MaxTotalCost > 0
		if len(p.details) == 0 {
			if root := git.RootOf(paths.Real(spec.Dir)); root != "" {
				if p.repository, err = s.Home.RepositoryAt(root); err != nil {
					return err
				}
			}
		}
		p.notePool(spec)
		for _, command := range []string{spec.Check, spec.Setup} {
			if redact(command) != command && !slices.Contains(p.secretCommands, command) {
				p.secretCommands = append(p.secretCommands, command)
			}
		}
		asksForRetries = asksForRetries || req.AsksForRetries()
		hasCheck = hasCheck || spec.Check != ""
		key := rehearsalKey(spec)
		if _, known := rehearsals[key]; !known {
			rehearsals[key] = p.rehearse(ctx, spec)
		}
		if err := rehearsals[key].err; err != nil {
			problems.Add(line.Number, err)
		}
		if p.req.Comparison != nil {
			p.lines[i].Conditions = conditionsOf(spec, settings, rehearsals[key].plugin)
		}
		details := lineDetails{
			subject: strings.Clone(plain.Line(redact(req.Prompt), subjectLength)), retries: *cmp.Or(req.Retries, &spec.Retries),
			checkout: rehearsals[key].checkout, isInCopy: spec.Worktree, writes: rehearsals[key].level != sdk.ReadOnly,
		}
		if p.details = append(p.details, details); details.writes && !details.isInCopy {
			writersInPlace++
		}
	}
	if p.req.Land != "" && !hasCheck {
		p.warnOnce("no task has a check, so nothing shows that the branch works; name one with --check")
	} else if asksForRetries && !hasCheck {
		p.warnOnce("no task has a check, so --retries has no effect; name one with --check")
	}
	if !hasCheck && p.req.Comparison != nil {
		p.warnOnce("no task has a check, so each run that completes counts as passed; name one with --check")
	}
	if writersInPlace > 1 && p.req.Jobs > 1 {
		p.warnOnce("tasks that can write will share your files at the same time; in a git repository, each can have a worktree of its own")
	}
	return ctx.Err()
}

type rehearsal struct {
	level    sdk.Permission
	checkout string
	// plugin is the path of its binary, which differs between installed versions. It is only set in a comparison.
	plugin string
	err    error
}

func rehearsalKey(spec run.Spec) string {
	spec.Options.Forge = nil                 // Each task has another issue, which means nothing to a runtime.
	options, _ := json.Marshal(spec.Options) // plain data
	return fmt.Sprint(sourceKey(spec), spec.Project.ID, spec.Worktree, spec.Pool, spec.Runtime, spec.Agent, spec.Permission, spec.Args, len(spec.Images) > 0, string(options))
}

func (p *Plan) rehearse(ctx context.Context, spec run.Spec) rehearsal {
	key := sourceKey(spec)
	place, err := plan.LocateWorktree(ctx, &spec)
	if err != nil && spec.Pool == "" && spec.Origin.Base == "" {
		err = fmt.Errorf("%w; or pass --no-worktree to have the tasks work in your own files", err)
	}
	if err != nil {
		return rehearsal{err: err}
	}
	if spec.Worktree {
		p.sources[key] = worktreeSource{place: place, spec: spec}
	}
	spec.Worktree = false // which would add a dry run's warning
	preview, err := p.Batch.service.Backend(spec.Pool).Preview(ctx, spec)
	if err != nil {
		return rehearsal{err: err}
	}
	if preview.Obstacle != nil && len(preview.Spares) == 0 {
		return rehearsal{err: fmt.Errorf("%s; %s", preview.Obstacle.Message, preview.Obstacle.Hint)}
	}
	p.warnOnce(preview.Warnings...)
	found := rehearsal{level: preview.Permission, checkout: git.RootOf(paths.Real(spec.Dir))}
	if p.req.Comparison != nil && spec.Pool == "" {
		found.plugin, found.err = p.pluginOf(ctx, spec)
	}
	return found
}
