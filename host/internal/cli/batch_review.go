package cli

// A person's decisions on the tasks of a batch.

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/cli/term"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// decideArgs are for accept and reject.
type decideArgs struct {
	batchArg
	Tasks []string `arg:"" name:"task" help:"The tasks' names."`
}

func (args decideArgs) decide(a *app, b batch.Batch, decision batch.Decision) error {
	tasks, err := b.Decide(context.Background(), decision, args.Tasks, nil)
	if err != nil {
		return err
	}
	err = printList(a.console, args.JSON, tasks, "", []string{"TASK", "OUTCOME", "SESSION"}, func(task batch.TaskStatus) []string {
		return []string{task.Name, task.Describe(), task.Session}
	})
	return cmp.Or(err, adviseOnBatch(a, b))
}

func adviseOnBatch(a *app, b batch.Batch) error {
	status, err := b.Status(context.Background())
	if err == nil {
		adviseOn(a, status)
	}
	return err
}

type batchAcceptCmd struct{ decideArgs }

func (batchAcceptCmd) Help() string {
	return "Tasks that come after it can then start. It holds for the files as they were checked, and not after a follow-up." + example("apx batch accept tasks login")
}

func (cmd *batchAcceptCmd) Run(a *app, b batch.Batch) error { return cmd.decide(a, b, batch.Accepted) }

type batchRejectCmd struct{ decideArgs }

func (batchRejectCmd) Help() string {
	return "Its session and its change stay. It is not retried, and the tasks that need it are left out." + example("apx batch reject tasks login")
}

func (cmd *batchRejectCmd) Run(a *app, b batch.Batch) error { return cmd.decide(a, b, batch.Rejected) }

type batchReviewCmd struct {
	Name string `arg:"" help:"The batch's name."`
	projectFlag
	All bool `help:"Also show the tasks that you have accepted or rejected."`
}

func (batchReviewCmd) Help() string {
	return "The tasks that need a person come first. Feedback goes to the task's session while you look at the next, and that task comes again once it has been checked." +
		example("apx batch review tasks")
}

func (cmd *batchReviewCmd) Run(a *app) error {
	ctx := context.Background()
	b, err := batchArg{Name: cmd.Name, projectFlag: cmd.projectFlag}.ProvideBatch(a)
	if err != nil {
		return err
	}
	status, err := b.Status(ctx)
	if err != nil {
		return err
	}
	r := review{app: a, batch: b, answers: bufio.NewReader(a.stdin)}
	for _, task := range status.InReviewOrder() {
		if task.Session != "" && task.State != batch.Running && (task.Decision == "" || task.NeedsPerson() || cmd.All) {
			r.left = append(r.left, reviewed{name: task.Name})
		}
	}
	if len(r.left) == 0 {
		a.say("No task is left to review.")
	}
	if err := r.walk(ctx); err != nil {
		return err
	}
	return adviseOnBatch(a, b)
}

// review is one walk through a batch.
type review struct {
	*app
	batch   batch.Batch
	answers *bufio.Reader
	left    []reviewed
	// hasAnswer tells that stdin has had one.
	hasAnswer bool
}

// reviewed is a task to show. feedback is the follow-up to wait for first, if any.
type reviewed struct {
	name     string
	feedback *service.Run
}

// diffShown is how much of a diff is printed unasked.
const diffShown = 16 << 10

var errQuit = errors.New("the user has quit")

func (r *review) walk(ctx context.Context) error {
	for len(r.left) > 0 {
		next := r.left[0]
		if r.left = r.left[1:]; next.feedback != nil {
			r.say("• waiting for %s, which is at work on your feedback; Ctrl-C leaves it going", next.name)
			if _, err := next.feedback.Wait(ctx); err != nil {
				return err
			}
		}
		task, err := r.batch.Task(ctx, next.name)
		if err == nil {
			r.show(ctx, task)
			err = r.ask(ctx, task)
		}
		switch {
		case errors.Is(err, io.EOF) && !r.hasAnswer && !term.Is(r.stdin):
			return fault.Usage.Errorf("a review reads your answers, and stdin has none; a script can use `apx batch export`, `accept` and `reject`")
		case errors.Is(err, errQuit) || errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
	return nil
}

func (r *review) show(ctx context.Context, task batch.ReportedTask) {
	r.printf("\n== %s: %s (%d more after it)", task.Name, task.Describe(), len(r.left))
	why := task.LeftOut
	if task.State != batch.Passed {
		why = cmp.Or(why, task.Detail)
	}
	r.printFields("asked", task.Subject, "session", task.Session, "after", strings.Join(task.After, ", "), "why", why,
		"reply", task.Reply, "check", task.CheckOutput, "warnings", strings.Join(task.Warnings, "\n"), "lines", task.Lines.String())
	r.showDiff(ctx, task, diffShown)
}

// showDiff only warns of a change that cannot be read, so that the task can still be rejected.
func (r *review) showDiff(ctx context.Context, task batch.ReportedTask, most int64) {
	record, err := r.service.Get(ctx, task.Session, "")
	if err == nil && record.Worktree == "" {
		r.printf("It has no worktree, so there is no diff.")
		return
	}
	var change worktree.Change
	var patch []byte
	if err == nil {
		change, err = r.service.Change(ctx, record)
	}
	if err == nil {
		patch, err = change.SkippingHuge().PatchStart(ctx, most)
	}
	if err != nil {
		r.warn("its diff cannot be read: " + err.Error())
		return
	}
	r.warn(change.Notes...)
	r.printText(cmp.Or(plain.Text(string(patch)), "It has changed nothing."))
	if int64(len(patch)) == most {
		r.printf("… The diff goes on, in %d files; d shows all of it.", len(task.Files))
	}
}

// ask returns once the task is decided on, answered or skipped. What is refused is said, and asked again, below the task's new work if it has any.
func (r *review) ask(ctx context.Context, task batch.ReportedTask) error {
	for {
		answer, err := r.read(task.Name + ": (a)ccept, (r)eject, (f)eedback, (d)iff, (s)kip or (q)uit? ")
		if err != nil {
			return err
		}
		word, text, _ := strings.Cut(answer, " ")
		is := func(whole string) bool { return slices.Contains([]string{whole, whole[:1]}, strings.ToLower(word)) }
		// A sentence such as "a test is missing" must not accept.
		switch isAlone := text == ""; {
		case is("accept") && isAlone:
			_, err = r.batch.Decide(ctx, batch.Accepted, []string{task.Name}, map[string]string{task.Name: task.Version})
		case is("reject") && isAlone:
			_, err = r.batch.Decide(ctx, batch.Rejected, []string{task.Name}, map[string]string{task.Name: task.Version})
		case is("feedback"):
			err = r.giveFeedback(ctx, task, text)
		case is("diff") && isAlone:
			r.showDiff(ctx, task, math.MaxInt64)
			continue
		case is("quit") && isAlone:
			return errQuit
		case !is("skip") || !isAlone:
			err = errors.New("answer with one of those letters")
		}
		if err == nil || errors.Is(err, io.EOF) {
			return err
		}
		r.say("apx: %v", err)
		if now, err := r.batch.Task(ctx, task.Name); err == nil && now.Version != task.Version {
			task = now
			r.show(ctx, task)
		}
	}
}

func (r *review) read(question string) (string, error) {
	if err := r.stdout.Flush(); err != nil { // Nobody should answer before they have seen the task.
		return "", err
	}
	fmt.Fprint(r.stderr, plain.Text(question))
	line, err := r.answers.ReadString('\n')
	if !term.Is(r.stdin) || err != nil {
		fmt.Fprintln(r.stderr)
	}
	if line == "" {
		return "", err
	}
	r.hasAnswer = true
	return strings.TrimSpace(line), nil
}

func (r *review) giveFeedback(ctx context.Context, task batch.ReportedTask, text string) error {
	record, err := r.service.Get(ctx, task.Session, "")
	if err == nil && strings.TrimSpace(text) == "" {
		text, err = r.read("What should it do? ")
	}
	if err != nil {
		return err
	}
	started, err := r.service.Start(ctx, request.Request{Caller: r.service.Caller, From: &record, Prompt: text, Background: true})
	if err != nil {
		return err
	}
	r.warn(started.Warnings...)
	r.say("• %s goes on as %s", task.Name, started.Record.ID)
	r.left = append(r.left, reviewed{name: task.Name, feedback: started})
	return nil
}
