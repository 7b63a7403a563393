package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
)

type checkCmd struct {
	ID string `arg:"" optional:"" help:"A session whose change is to be checked again. Without one, a fresh copy of your files is."`
	projectFlag
	request.Directory
	request.CheckCommand
	request.Origin
	Timeout request.Duration `placeholder:"600|10m" help:"Stop the setup or the check after this long. The default is an hour."`
	request.Confinement
	jsonFlag
}

func (checkCmd) Help() string {
	return "No model is asked. It says what a copy lacks, and exits 0 only if the check passes." +
		example(`apx check --setup "npm ci" --check "npm test"`, "apx check last")
}

func (cmd *checkCmd) Run(a *app) (err error) {
	ctx, stop := interruptible()
	defer stop()
	req := request.Request{Args: request.Args{
		Directory: cmd.Directory, Origin: cmd.Origin, Attempt: request.Attempt{CheckCommand: cmd.CheckCommand, Timeout: cmd.Timeout, Confinement: cmd.Confinement},
	}}
	if cmd.ID == "" {
		req.Project, err = cmd.project(a)
	} else {
		req.From = new(session.Record)
		*req.From, err = sessionArg{ID: cmd.ID, projectFlag: cmd.projectFlag}.find(ctx, a)
	}
	if err := cmp.Or(err, a.asTyped(&req)); err != nil {
		return err
	}
	checked, err := a.service.Check(ctx, req, func(notice string) { a.say("• %s", notice) })
	if err != nil {
		return err
	}
	if cmd.JSON {
		err = a.printJSON(checked)
	} else {
		printChecked(a, checked, cmd.ID == "" && (cmd.Check != nil || cmd.Setup != nil || cmd.Copy != nil))
	}
	if err == nil && !checked.Outcome.IsSuccess() {
		return exitStatus(fault.ExitFailed)
	}
	return err
}

// printChecked shows the [project] table for settings that have passed, if flags have given any.
func printChecked(a *app, checked service.Checked, hasFlags bool) {
	const linesShown = 60
	if !checked.Outcome.IsSuccess() {
		a.say("%sapx: %s; all of its output is in %s", indent(lastLines(checked.Output, linesShown)), checked.Error, home.Abbreviate(checked.Log))
	}
	a.printf("%s", strings.TrimSpace(checked.Session+" "+string(checked.Outcome)))
	switch advice := checked.Advice; {
	case advice != nil && advice.Flags() != "":
		if len(advice.Absent) > 0 {
			a.say("apx: the copy lacks what git ignores: %s", strings.Join(advice.Absent, ", "))
		}
		if checked.Setup != "" && advice.Setup != "" && advice.Setup != checked.Setup {
			advice.Setup += " && " + checked.Setup
		}
		a.say("apx: next: try again with %s, or with this in %s:", advice.Flags(), home.Abbreviate(a.home.SettingsPath()))
		checked.Setup, checked.Copy = cmp.Or(advice.Setup, checked.Setup), append(checked.Copy, advice.Copy...)
		a.say("\n%s", projectTable(checked))
	case checked.Hint != "":
		a.say("apx: next: %s", checked.Hint)
	case advice != nil:
		a.say("apx: next: the copy seems to lack nothing, so try the same command in your own files")
	case hasFlags:
		a.say("apx: next: to have every run in a worktree use these, put this in %s:\n\n%s", home.Abbreviate(a.home.SettingsPath()), projectTable(checked))
	}
}

func projectTable(checked service.Checked) string {
	type table struct {
		Copy  []string `toml:"copy,omitempty"`
		Setup string   `toml:"setup,omitempty"`
		Check string   `toml:"check"`
	}
	text, _ := toml.Marshal(table{checked.Copy, checked.Setup, checked.Check}) // It is plain data.
	return fmt.Sprintf("[project.%q]\n%s", home.Abbreviate(checked.Folder), text)
}
