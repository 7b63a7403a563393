package cli

import (
	"cmp"
	"context"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// sessionArgs is for the commands that act on one session or more.
type sessionArgs struct {
	IDs []string `arg:"" name:"id" help:"Each session: its id or the start of it, its native id, its file's name, or 'last'."`
	projectFlag
}

// findAll fails before anything is done if one of them is unknown.
func (args sessionArgs) findAll(ctx context.Context, a *app) ([]session.Record, error) {
	var records []session.Record
	for _, id := range args.IDs {
		r, err := sessionArg{ID: id, projectFlag: args.projectFlag}.find(ctx, a)
		if err != nil {
			return nil, err
		}
		records = append(records, r)
	}
	return records, nil
}

type sessionWaitCmd struct {
	sessionArgs
	watchFlags
}

func (sessionWaitCmd) Help() string {
	return "It prints and exits as `apx run` would have. Ctrl-C stops waiting, not the run. With several, it waits for them all, " +
		"--json is a list, and the exit status is that of the first that failed." +
		example(`id=$(apx run reviewer --runtime codex --background "Review src/")`, `apx session wait "$id"`)
}

func (cmd *sessionWaitCmd) Run(a *app) error {
	ctx := context.Background()
	records, err := cmd.findAll(ctx, a)
	if err != nil {
		return err
	}
	for _, r := range records {
		if r.ID == a.service.Caller.Inside {
			return fault.Usage.Errorf("%s is the run that this command is inside, so it would wait for itself", r.ID)
		}
		if r.WaitingReason != "" {
			a.say("• %s is waiting for %s", r.ID, describeWait(r))
		}
	}
	if len(records) > 1 {
		return cmd.waitForAll(ctx, a, records)
	}
	if err := cmd.show(a, records[0]); err != nil {
		return err
	}
	chain, err := a.service.WaitForVerdict(ctx, records[0])
	if err != nil {
		return err
	}
	return cmd.report(a, chain)
}

func (cmd *sessionWaitCmd) waitForAll(ctx context.Context, a *app, records []session.Record) error {
	var firstFailure error
	ended := []session.Record{}
	for _, r := range records {
		if err := cmd.show(a, r); err != nil {
			return err
		}
		chain, err := a.service.WaitForVerdict(ctx, r)
		switch {
		case err != nil:
			a.say("apx: %v", err)
			err = exitStatus(fault.ExitFailed)
		case cmd.JSON:
			ended = append(ended, chain.Record)
			explain(a, chain)
			err = statusOf(chain.Record)
		default:
			a.say("• %s %s", r.Name(), r.Subject(60))
			err = cmd.report(a, chain)
		}
		firstFailure = cmp.Or(firstFailure, err)
	}
	if cmd.JSON {
		if err := a.printJSON(ended); err != nil {
			return err
		}
	}
	return firstFailure
}
