package batch

// Checking that the changes of a batch can get to where they are needed.

import (
	"context"
	"errors"
	"fmt"

	"github.com/apx-runtimes/apx/host/internal/batch/taskfile"
	"github.com/apx-runtimes/apx/host/internal/worktree/apply"
)

// checkPlaces refuses the lines whose changes could not reach a task that needs them, or the branch.
func (p *Plan) checkPlaces(problems *taskfile.Problems) {
	byName := map[string]lineDetails{}
	for i, line := range p.lines {
		byName[line.Name] = p.details[i]
	}
	for i, line := range p.lines {
		own := p.details[i]
		if p.req.Land != "" && own.writes && !own.isInCopy && !problems.Enough() {
			problems.Add(line.Number, errors.New("it would work in your own files, and --land takes only a worktree's change; run it in a git repository, with a worktree"))
		}
		for _, name := range afterOf(line) {
			p.hasNeeds = true
			if need := byName[name]; need.writes && need.checkout == own.checkout && need.isInCopy != own.isInCopy && !problems.Enough() {
				problems.Add(line.Number, fmt.Errorf("only one of it and %s has a worktree, so it would not see that task's changes; give both one, or neither", name))
			}
		}
	}
}

// checkBranch refuses a branch that could not be moved.
func (p *Plan) checkBranch(ctx context.Context) error {
	if p.req.Land == "" {
		return nil
	}
	err := refuseLanding(p.req.Caller)
	for _, source := range p.sources {
		if err == nil {
			var tip string
			tip, err = apply.Branch{Name: p.req.Land}.FreeTipIn(ctx, source.place.Checkout)
			p.hasBranch = p.hasBranch || tip != ""
		}
	}
	return err
}
