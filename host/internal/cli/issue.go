package cli

// The flags by which a run or a batch starts from a forge's issues, and ends as a pull request.

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/forge/pulls"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// prepareForge asks the forge, and gives the arguments what work for it needs: a worktree and, for issues, the remote's commit and the sandbox.
func prepareForge(ctx context.Context, a *app, asked pulls.Preparation, args *request.Args) (pulls.Prepared, error) {
	switch {
	case args.Worktree != nil && !*args.Worktree:
		return pulls.Prepared{}, fault.Usage.Errorf("issues and pull requests need a worktree; leave --no-worktree out")
	case asked.Opens && args.Permission == request.Level(sdk.ReadOnly):
		return pulls.Prepared{}, fault.Usage.Errorf("a read-only run changes nothing, so there would be no pull request; leave --pr out")
	}
	asked.Base = *cmp.Or(args.Base, new(""))
	reply, err := pulls.Call{Prepare: &asked}.Run(ctx, a.service, a.stderr)
	if err != nil {
		return pulls.Prepared{}, err
	}
	reply.Prepared.Forge.IsUnconfined = args.Sandbox != nil && !*args.Sandbox
	if args.Worktree = new(true); asked.Issue+asked.Label != "" {
		args.Base, args.Sandbox = &reply.Prepared.Commit, cmp.Or(args.Sandbox, new(true))
	}
	return reply.Prepared, os.Setenv(run.ForgeTokenVariable, reply.Prepared.Token)
}

// promptOfIssue starts with the title, which so becomes that of the commit and of the pull request.
func promptOfIssue(issue forge.Issue) string {
	text := strings.TrimSpace(plain.Line(issue.Title, 1000) + "\n\n" + plain.Text(issue.Text))
	return text + "\n\n(That is issue " + strconv.Itoa(issue.Number) + " of this repository. Make the change that it calls for, and do not push.)"
}

// addForge gives a run its issue, if it has one. The user's own words follow that.
func (cmd *runCmd) addForge(a *app, req *request.Request) error {
	ctx, stop := interruptible()
	defer stop()
	req.Folder, _ = os.Getwd() // Without it, a relative path is refused.
	prepared, err := prepareForge(ctx, a, pulls.Preparation{Dir: req.Dir(), Issue: *cmp.Or(cmd.Issue, new("")), Opens: cmd.PR}, &req.Args)
	if req.Forge = &prepared.Forge; err != nil || cmd.Issue == nil {
		return err
	}
	issue := prepared.Issues[0]
	if other := prepared.Taken[issue.Number]; other != "" {
		a.warn(other + " is open, and says that it closes this issue")
	}
	a.say("• issue %s, from %s at %.12s", issue.URL, prepared.Forge.Base, prepared.Commit)
	req.Prompt = strings.TrimSpace(promptOfIssue(issue) + "\n\n" + req.Prompt)
	req.Name = cmp.Or(req.Name, new(plain.Line(fmt.Sprintf("#%d %s", issue.Number, issue.Title), 150)))
	return nil
}

// openLater leaves a subject's pull request to a process that begins when this one ends, and waits for the subject. callOff ends that.
// isLeft tells that the user may well leave before the end.
func openLater(a *app, asked pulls.Opening, isLeft bool) (callOff func(), err error) {
	asked.IsAutomatic = true
	log := pulls.Store{Home: a.home}.Log(asked.Subject)
	child, gate, err := pulls.Call{Open: &asked}.Start(a.service, log)
	if err != nil {
		return nil, fmt.Errorf("nothing will be pushed by itself: %w", err)
	}
	if isLeft {
		a.say("• what passes is pushed at the end, also once this command has gone; see `apx pr list`, and %s", home.Abbreviate(log))
	}
	return func() {
		child.Signal(os.Kill)
		<-child.Ended()
		gate.Close()
	}, nil
}

// openable is what `apx pr open` takes to go on.
func openable(asked pulls.Opening) string {
	if asked.Each {
		return asked.Batch + "/TASK"
	}
	return asked.Name()
}

// startForPull starts a run, and opens its pull request if it passes.
func (cmd *runCmd) startForPull(a *app, req request.Request) error {
	req.UUID = uuid.NewString()
	asked := pulls.Opening{Subject: pulls.Subject{Project: req.Project.ID, Session: session.IDOf(req.UUID)}, CheckChoice: secretsOf(a, req.Args)}
	callOff, err := openLater(a, asked, cmd.Background)
	if err != nil {
		return err
	}
	if err = cmd.start(a, req); err == nil && cmd.Background {
		runtime.KeepAlive(callOff) // Its gate must stay shut until the run has a record.
		return nil
	}
	defer callOff()
	if _, hasEnded := errors.AsType[exitStatus](err); hasEnded {
		a.say("apx: nothing was pushed; once the work has passed, `apx pr open %s` does that", asked.Session)
	}
	if err != nil {
		return err
	}
	return openNow(a, asked)
}

// openNow says on stderr which pull requests a subject has, since stdout is its own.
func openNow(a *app, asked pulls.Opening) error {
	ctx, stop := interruptible()
	defer stop()
	asked.IsAutomatic = true
	reply, err := pulls.Call{Open: &asked}.Run(ctx, a.service, a.stderr)
	for _, pull := range reply.Pulls {
		a.say("apx: pull request: %s", pull.URL)
	}
	sayHowToFollow(a, reply.Pulls)
	if err != nil && ctx.Err() == nil {
		a.say("apx: %v", err)
		a.say("apx: next: the work is kept, and `apx pr open %s` goes on with no model", openable(asked))
		return exitStatus(fault.ExitFailed) // The command itself was in order, so this is no error of usage.
	}
	return err
}

// addForge makes the batch's tasks from issues, if it is to. It leaves Text empty if there are none.
func (cmd *batchRunCmd) addForge(ctx context.Context, a *app, req *batch.Request) error {
	asked := pulls.Preparation{Label: *cmp.Or(cmd.Issues, new("")), Opens: cmd.PR, Land: cmd.Land, IsDryRun: cmd.DryRun}
	asked.Dir = request.Request{Args: cmd.Args, Project: req.Project, Folder: req.Dir}.Dir()
	prepared, err := prepareForge(ctx, a, asked, &cmd.Args)
	if err != nil {
		return err
	}
	req.Forge = &prepared.Forge
	if req.Defaults, err = batch.DefaultsOf(cmd.Args); err != nil || cmd.Issues == nil {
		return err
	}
	req.Name = cmp.Or(req.Name, batch.NameOf("issues-"+strings.ReplaceAll(asked.Label, "/", "-")+".json"))
	var known []string
	if b, err := batch.Find(a.service, req.Project.ID, req.Name); err == nil && !req.Fresh {
		known, _ = b.TaskNames() // The plan says if the batch cannot be read.
	}
	slices.Sort(known)
	var lines []map[string]string
	req.Source, req.Issues, req.Delivered = "the list of issues", map[string]int{}, map[string]bool{}
	for _, issue := range prepared.Issues {
		name := "issue-" + strconv.Itoa(issue.Number)
		if url := prepared.Settled[issue.Number]; url != "" && !req.Fresh {
			a.say("• issue %d is left out, since it was in %s; --fresh takes it again", issue.Number, url)
			continue
		}
		req.Delivered[name] = prepared.Taken[issue.Number] != ""
		if _, isKnown := slices.BinarySearch(known, name); !isKnown && prepared.Taken[issue.Number] != "" {
			a.say("• issue %d is left out, since %s closes it", issue.Number, prepared.Taken[issue.Number])
			continue
		}
		lines, req.Issues[name] = append(lines, map[string]string{"name": name, "prompt": promptOfIssue(issue)}), issue.Number
	}
	if len(lines) > 0 {
		text, _ := json.Marshal(lines) // They are plain data.
		req.Text = string(text)
	}
	return nil
}

// secretsOf passes on the commands of some arguments, for a check whose secret the records have only blanked.
func secretsOf(a *app, args request.Args) (choice service.CheckChoice) {
	for _, command := range []*string{args.Check, args.Setup} {
		if command != nil && a.service.Redactor()(*command) != *command {
			choice.Secret = append(choice.Secret, *command)
		}
	}
	return choice
}

// seeToEnd follows a batch for a forge, and opens its pull requests. Those come also if this command is ended, as the batch goes on.
func (cmd *batchRunCmd) seeToEnd(ctx context.Context, a *app, plan *batch.Plan) (err error) {
	asked := pulls.Opening{Subject: pulls.Subject{Project: plan.Batch.ProjectID(), Batch: plan.Batch.Name}, Each: cmd.Land == "", CheckChoice: secretsOf(a, cmd.Args)}
	var callOff func()
	if cmd.PR {
		if callOff, err = openLater(a, asked, true); err != nil {
			return err
		}
	}
	if cmd.Background {
		return printStarted(ctx, a, plan.Batch, cmd.JSON)
	}
	err = followBatch(ctx, a, plan.Batch, cmd.JSON)
	if _, hasEnded := errors.AsType[exitStatus](err); cmd.PR && (err == nil || hasEnded) {
		defer callOff()
		return cmp.Or(openNow(a, asked), err)
	}
	return err
}
