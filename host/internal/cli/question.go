package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/apx-runtimes/apx/host/internal/cli/term"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
)

type sessionAnswerCmd struct {
	sessionArg
	Answer   string `arg:"" help:"allow or deny."`
	Question string `placeholder:"QID" help:"The question. It can be left out while only one is open."`
	jsonFlag
}

func (sessionAnswerCmd) Help() string {
	return "A run with --ask waits for this. 'apx session get' shows what it asks." + example("apx session answer last allow")
}

func (cmd *sessionAnswerCmd) Run(a *app, r session.Record) error {
	q, err := a.service.Answer(context.Background(), r, service.Reply{Question: cmd.Question, Answer: cmd.Answer, By: userName() + " (command line)"})
	if err != nil {
		return err
	}
	if cmd.JSON {
		return a.printJSON(q)
	}
	a.printf("%s", describeQuestion(q))
	return nil
}

func userName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return "user " + strconv.Itoa(os.Getuid())
}

// describeQuestion sets the command apart, so that it cannot pass for apx's own words.
func describeQuestion(q session.Question) string {
	return fmt.Sprintf("%s (%s), %s:\n%s", q.Tool, q.ID, q.Standing(), strings.TrimSuffix(indent(strings.Split(q.Text, "\n")), "\n"))
}

func answerCommand(id string, q session.Question) string {
	return fmt.Sprintf("apx session answer %s allow|deny --question %s", id, q.ID)
}

func printQuestions(a *app, r session.Record) {
	if len(r.Questions) > 0 {
		a.printf("\n## Questions\n")
	}
	for _, q := range r.Questions {
		a.printf("%s", describeQuestion(q))
		if q.IsOpen() {
			a.printf("%s", answerCommand(r.ID, q))
		}
	}
}

const noLongerOpen = "It no longer waits for your answer."

// asker shows a run's questions on stderr, one at a time where there is a keyboard to answer on.
type asker struct {
	service service.Service
	stderr  *os.File
	// progress and keyboard may be nil.
	progress *term.Live
	keyboard *term.Keyboard

	// resumed is signalled when this process goes on after Ctrl-Z.
	resumed chan os.Signal

	// shown has the ids of the open questions that have been. current is the one that the keyboard is for.
	shown   []string
	current string
}

// relayQuestions shows them until the chain has ended or ctx is done, which wait waits for.
func relayQuestions(ctx context.Context, a *app, r session.Record, progress *term.Live) (wait func()) {
	k := &asker{service: a.service, stderr: a.stderr, progress: progress, resumed: make(chan os.Signal, 1)}
	signal.Notify(k.resumed, syscall.SIGCONT)
	var running sync.WaitGroup
	running.Go(func() {
		defer signal.Stop(k.resumed)
		defer func() { k.keyboard.Close() }()
		err := a.service.WatchQuestions(ctx, r, func(attempt session.Record, open []session.Question) {
			if len(open) > 0 && k.keyboard == nil && term.Is(a.stderr) {
				k.keyboard = term.OpenKeyboard()
			}
			k.update(ctx, attempt, open)
		})
		if err != nil && ctx.Err() == nil {
			k.say("apx: warning: its questions cannot be shown: %v", err)
		}
		k.endPrompt(noLongerOpen)
	})
	return running.Wait
}

func (k *asker) say(format string, args ...any) {
	fmt.Fprintln(k.stderr, plain.Text(fmt.Sprintf(format, args...)))
}

func (k *asker) update(ctx context.Context, attempt session.Record, open []session.Question) {
	isOpen := func(id string) bool {
		return slices.ContainsFunc(open, func(q session.Question) bool { return q.ID == id })
	}
	k.shown = slices.DeleteFunc(k.shown, func(id string) bool { return !isOpen(id) })
	if k.current != "" && !isOpen(k.current) {
		k.endPrompt(noLongerOpen)
	}
	select {
	case <-k.resumed: // the question may have left the screen, so it is put again
		k.endPrompt("")
	default:
	}
	if k.current != "" {
		k.takeTyped(ctx, attempt)
		return
	}
	// One that was shown while this job was in the background gets its prompt now.
	if len(open) > 0 && k.keyboard.Begin() {
		k.show(attempt, open[0])
		k.current = open[0].ID
		fmt.Fprint(k.stderr, "Allow it? [y/n] ")
		return
	}
	for _, q := range open {
		if !slices.Contains(k.shown, q.ID) {
			k.show(attempt, q)
			k.progress.Release()
		}
	}
}

// show leaves the progress held.
func (k *asker) show(attempt session.Record, q session.Question) {
	k.shown = append(k.shown, q.ID)
	k.progress.Hold()
	k.say("apx: %s asks to use %s:\n%s", attempt.Runtime, q.Tool, indent(strings.Split(q.Text, "\n"))+"apx: from any terminal: "+answerCommand(attempt.ID, q))
}

func (k *asker) takeTyped(ctx context.Context, attempt session.Record) {
	line, typed := k.keyboard.Line()
	if !typed {
		return
	}
	answers := map[string]session.Answer{"y": session.Allow, "yes": session.Allow, "allow": session.Allow, "n": session.Deny, "no": session.Deny, "deny": session.Deny}
	answer, known := answers[strings.ToLower(strings.TrimSpace(line))]
	if !known {
		fmt.Fprint(k.stderr, "Type y or n, and Enter: ")
		return
	}
	_, err := k.service.Answer(ctx, attempt, service.Reply{Question: k.current, Answer: string(answer), By: userName() + " (terminal)"})
	if err != nil {
		k.say("apx: %v", err)
	}
	k.current = ""
	k.progress.Release()
}

// endPrompt ends the line of one that was not answered here.
func (k *asker) endPrompt(why string) {
	if k.current != "" {
		k.say("%s", why)
		k.current = ""
		k.progress.Release()
	}
}
