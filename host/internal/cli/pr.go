package cli

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/forge/pulls"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/service"
)

type prCmd struct {
	Open   prOpenCmd   `cmd:"" help:"Push work that has passed, and open a draft pull request."`
	Follow prFollowCmd `cmd:"" help:"Send failed CI and review comments to the session, until it is green."`
	List   prListCmd   `cmd:"" aliases:"ls" help:"List the pull requests that apx has opened."`
}

func (prCmd) Help() string {
	return "The forge is the one behind the remote origin: GitHub, Gitea or Forgejo." + example(`apx run --issue 12 --check "make test" --pr`, "apx pr follow last")
}

type prOpenCmd struct {
	ID    string `arg:"" help:"A session with a worktree, a batch that has landed, or BATCH/TASK."`
	Ready bool   `help:"Open it ready for review, not as a draft."`
	Base  string `placeholder:"BRANCH" help:"The branch of origin that it goes into. By default it is the one that the work started from."`
	service.CheckChoice
	projectFlag
	jsonFlag
}

func (prOpenCmd) Help() string {
	return "It prints the address. If there is a pull request already, it pushes what has passed since, and opens no other." + example("apx pr open last")
}

func (cmd *prOpenCmd) Run(a *app, project apc.Project) error {
	ctx, stop := interruptible()
	defer stop()
	subject, err := pulls.FindSubject(ctx, a.service, project.ID, cmd.ID)
	if err := cmp.Or(err, cmd.Authorize(a.service.Caller)); err != nil {
		return err
	}
	reply, err := pulls.Call{Open: &pulls.Opening{Subject: subject, Ready: cmd.Ready, Base: cmd.Base, CheckChoice: cmd.CheckChoice}}.Run(ctx, a.service, a.stderr)
	for _, pull := range reply.Pulls {
		if cmd.JSON {
			err = cmp.Or(err, a.printJSON(pull))
		} else {
			a.printf("%s", pull.URL)
		}
	}
	sayHowToFollow(a, reply.Pulls)
	return err
}

func sayHowToFollow(a *app, opened []pulls.Summary) {
	if len(opened) > 1 {
		a.say("apx: next: `apx pr follow NUMBER` sends failed CI and review comments back to a pull request's session")
	} else if len(opened) == 1 && !opened[0].IsFollowed {
		a.say("apx: next: `apx pr follow %d` sends failed CI and review comments back to its session", opened[0].Number)
	}
}

type prFollowCmd struct {
	ID         string `arg:"" help:"The pull request's number or address, its session, or its batch."`
	Once       bool   `xor:"wait" help:"Take one look and at most one round, and do not wait for CI."`
	Rounds     int    `default:"3" placeholder:"N" help:"Go back to the session up to this often in all, earlier rounds included. The default is 3."`
	Background bool   `short:"b" xor:"wait" help:"Print its address and return at once; see 'apx pr list'."`
	service.CheckChoice
	projectFlag
	jsonFlag
}

func (prFollowCmd) Help() string {
	return "It ends when the pull request is green, merged or closed, is out of rounds, or needs a person, and exits 0 only for the first two. It never merges. " +
		"Rounds run in the sandbox unless you pass --no-sandbox. After Ctrl-C or a crash, the same command goes on where it was." + example("apx pr follow 12 --background")
}

func (cmd *prFollowCmd) Run(a *app, project apc.Project) error {
	const mostRounds = 100
	if cmd.Rounds < 0 || cmd.Rounds > mostRounds {
		return fault.Usage.Errorf("--rounds must be from 0 to %d", mostRounds)
	}
	ctx, stop := interruptible()
	defer stop()
	r, err := pulls.Find(ctx, a.service, project.ID, cmd.ID)
	if err := cmp.Or(err, cmd.Authorize(a.service.Caller)); err != nil {
		return err
	}
	asked := pulls.Following{ID: r.ID, Rounds: cmd.Rounds, Once: cmd.Once, OnlyTries: cmd.Background, CheckChoice: cmd.CheckChoice}
	reply, err := pulls.Call{Follow: &asked}.Run(ctx, a.service, a.stderr)
	if ctx.Err() != nil {
		a.say("apx: a round that is under way goes on, and `apx pr follow %d` pushes it", r.Number)
	}
	if err != nil {
		return err
	}
	pull := reply.Pulls[0]
	if asked.OnlyTries = false; cmd.Background {
		if err := followInBackground(ctx, a, r, asked); err != nil {
			return err
		}
		pull.IsFollowed = true
	}
	switch {
	case cmd.JSON:
		err = a.printJSON(pull)
	case cmd.Background:
		a.printf("%s", pull.URL)
	default:
		a.printf("%s %s", pull.URL, pull.Describe())
	}
	if err == nil && !cmd.Background && !pull.Standing.IsSuccess() {
		return exitStatus(fault.ExitFailed)
	}
	return err
}

// followInBackground returns once `pr list` shows the follower, or that has ended.
func followInBackground(ctx context.Context, a *app, r *pulls.Record, asked pulls.Following) error {
	store := pulls.Store{Home: a.home}
	child, gate, err := pulls.Call{Follow: &asked}.Start(a.service, store.Log(r.Subject))
	if err != nil {
		return err
	}
	gate.Close()
	a.say("• it is followed by process %d, whose log is %s", child.ID.PID, home.Abbreviate(store.Log(r.Subject)))
	return poll.Until(ctx, func() (bool, error) {
		select {
		case <-child.Ended():
			return true, nil
		default:
			return files.Held(store.FollowLock(r.ID))
		}
	})
}

type prListCmd struct {
	projectFlag
	jsonFlag
}

func (prListCmd) Help() string {
	return "It asks the forge which are still open. Their checks and comments are as `apx pr follow` last saw them." + example("apx pr list")
}

func (cmd *prListCmd) Run(a *app, project apc.Project) error {
	ctx, stop := interruptible()
	defer stop()
	all, err := pulls.Current(ctx, a.service, project.ID)
	if err != nil {
		return err
	}
	header := []string{"PR", "STANDING", "OF", "ROUNDS", "SEEN", "TITLE", "URL"}
	err = printList(a.console, cmd.JSON, all, "apx has opened no pull request for this project; `apx pr open ID` does", header, func(pull pulls.Summary) []string {
		standing, number := string(pull.Standing), ""
		if pull.IsFollowed {
			standing += " (followed)"
		}
		if pull.Number != 0 {
			number = "#" + strconv.Itoa(pull.Number)
		}
		return []string{number, standing, pull.Name(), strconv.Itoa(pull.Rounds), localMinute(pull.Seen), plain.Line(strings.ReplaceAll(pull.Title, "\u2060", ""), 50), pull.URL}
	})
	for _, pull := range all {
		if !cmd.JSON && pull.Detail != "" && !pull.Standing.IsSuccess() {
			a.say("apx: %s: %s", cmp.Or(pull.URL, pull.Name()), pull.Describe())
		}
	}
	return err
}
