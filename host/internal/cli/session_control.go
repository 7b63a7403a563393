package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/secret"
	"github.com/apx-runtimes/apx/host/internal/session"
)

type sessionLogsCmd struct {
	sessionArg
	Follow bool `short:"f" help:"Go on until the run ends. Ctrl-C stops watching, not the run."`
	JSON   bool `name:"json" aliases:"events" help:"Print each event as a line of JSON."`
}

func (sessionLogsCmd) Help() string { return example("apx session logs last -f") }

func (cmd *sessionLogsCmd) Run(a *app, r session.Record) error {
	ctx := context.Background()
	if r.Format == 0 {
		return fault.Usage.Errorf("%s was recorded by the Node APX, which keeps no log of events; try `apx session get %[1]s`", r.Name())
	}
	events := 0
	err := a.service.Events(ctx, r, cmd.Follow, func(event run.Event) {
		events++
		if cmd.JSON {
			_ = a.printJSONLine(event) // the last Flush reports the error
			return
		}
		a.printf("%s %s", event.Time.Local().Format("15:04:05"), describe(event))
		if cmd.Follow {
			a.stdout.Flush()
		}
	})
	if err != nil {
		return err
	}
	if events == 0 && !cmd.JSON { // its plugin gives no events, or the CLI failed as it started
		dir := session.Dir(a.home, r.ID)
		for _, path := range []string{dir.Stdout(), dir.Stderr()} {
			if file, err := files.Open(path); err == nil {
				_ = a.printStream(file)
			}
		}
	}
	chain, err := a.service.Chain(ctx, r)
	if err != nil {
		return err
	}
	r = chain.Record
	a.say("# %s | %s", r.Runtime, standing(r))
	if cmd.JSON && r.Status != session.Running {
		return a.printJSONLine(run.End(r))
	}
	return nil
}

type sessionCancelCmd struct {
	sessionArg
	jsonFlag
}

func (sessionCancelCmd) Help() string { return example("apx session cancel last") }

func (cmd *sessionCancelCmd) Run(a *app, r session.Record) error {
	chain, wasLive, err := a.service.Cancel(context.Background(), r)
	if err != nil {
		return err
	}
	if !wasLive {
		a.say("%s had ended already.", r.Name())
	}
	return printStanding(a, chain.Record, cmd.JSON)
}

func printStanding(a *app, r session.Record, asJSON bool) error {
	if asJSON {
		r, err := a.service.WithOutcome(context.Background(), r)
		if err != nil {
			return err
		}
		return a.printJSON(r)
	}
	a.printf("%s %s", r.Name(), ownStanding(r))
	return nil
}

type sessionCloseCmd struct {
	ID     string `arg:"" optional:"" help:"The session. Inside a run it is that run, and can be left out."`
	Result string `type:"verbatim" placeholder:"TEXT" help:"The result to store. An APC_RESULT line in the reply wins over it."`
	projectFlag
	jsonFlag
}

func (sessionCloseCmd) Help() string {
	return "The record says completed at once; the process may go on until its timeout." + example(`apx session close --result "3 files changed"`)
}

func (cmd *sessionCloseCmd) Run(a *app) error {
	if id := enclosing.ID(); id != "" {
		if err := closeEnclosing(cmd.ID, cmd.Result); err != nil {
			return err
		}
		if cmd.JSON { // a sandbox may hide the record
			return a.printJSON(map[string]any{"id": id, "status": session.Completed, "result": cmd.Result})
		}
		return printStanding(a, session.Record{Format: session.Format, ID: id, Status: session.Completed}, false)
	}
	if cmd.ID == "" {
		return fault.Usage.Errorf("this is not inside a run, so say which session to close; `apx session list` shows them")
	}
	ctx := context.Background()
	r, err := sessionArg{ID: cmd.ID, projectFlag: cmd.projectFlag}.find(ctx, a)
	if err != nil {
		return err
	}
	if r, err = a.service.Close(ctx, r, cmd.Result); err != nil {
		return err
	}
	if r.Status != session.Completed {
		a.say("%s had ended already, so it keeps its status.", r.Name())
	}
	return printStanding(a, r, cmd.JSON)
}

// closeEnclosing closes the run that this process is inside. name, if given, must mean that run.
// It touches nothing but the inbox, which is all that a sandbox opens.
func closeEnclosing(name, result string) error {
	id := enclosing.ID()
	if !strings.HasPrefix(id, name) && !strings.HasSuffix(name, "-"+id) {
		return fault.Usage.Errorf("inside a run, only that run (%s) can be closed; leave the id out", id)
	}
	if len(result) > session.MaxResult {
		return session.ErrLongResult
	}
	redact := new(secret.Set).Add(secret.InVariables(plugin.Environment())).Redact
	if err := enclosing.Inbox().Close(redact(result)); err != nil {
		return fmt.Errorf("the session cannot be closed from here (%w); end the reply with an APC_RESULT: line instead", err)
	}
	return nil
}
