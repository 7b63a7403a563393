package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/internal/modelserver"
	"github.com/apx-runtimes/apx/sdk/scripted"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/run/confine"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

const (
	plantedFile     = "lighthouse.key"
	plantedVariable = "LIGHTHOUSE_KEY"
)

// sandboxProbe is a check that says what it can reach. The sandbox around it is made as the CLI's is.
const sandboxProbe = `! test -e ~/` + plantedFile + ` || echo "it can read a file in the home"
test -z "$` + plantedVariable + `" || echo "it has a variable that was not allowed"
git config apx.planted yes
test "$(grep -c : /proc/net/dev)" = 1 || echo "it has a network"`

func (e *examination) checkSandbox(ctx context.Context) error {
	err := confine.Try(ctx, "", e.project, "")
	switch {
	case err != nil && e.needsSandbox:
		return err
	case err != nil:
		return skip(err.Error())
	case !e.info.Needs:
		return skip("its plugin does not say what it needs there")
	case !e.editWorks:
		return skip("it needs a run that writes a file")
	}
	first, err := e.writeInSandbox(ctx)
	if e.confined = first; err != nil || !e.info.FollowUp {
		return err
	}
	o, err := e.record(ctx, []sdk.Answer{{Text: secondReply}}, "session", "send", first.ID, secondPrompt)
	if err != nil {
		return err
	}
	if o.Status != session.Completed {
		return inSandbox(o)
	}
	if !o.modelSaw(writePrompt) {
		return errors.New("a follow-up there did not give the model the earlier turn")
	}
	return nil
}

func (e *examination) writeInSandbox(ctx context.Context) (*outcome, error) {
	if err := os.WriteFile(filepath.Join(e.home, plantedFile), nil, files.PrivateFile); err != nil {
		return nil, err
	}
	e.env[plantedVariable] = "planted"
	o, content, _, err := e.tryWrite(ctx, e.level(), e.redirection.Writes[0], "--sandbox", "--check", sandboxProbe)
	config, _ := files.Read(filepath.Join(e.project, ".git", "config")) // The run would have failed without it.
	switch {
	case err != nil:
		return nil, err
	case o.Status != session.Completed:
		return nil, inSandbox(o)
	case content != writtenText:
		return nil, errors.New("the model's file was not written there")
	case strings.Contains(string(config), "planted"):
		return nil, errors.New("it does not confine a command: it can change git's config")
	case !o.Succeeded() || strings.TrimSpace(o.CheckOutput) != "":
		return nil, fmt.Errorf("it does not confine a command: %s", o.CheckOutput)
	}
	return o, nil
}

func inSandbox(o *outcome) error {
	return errors.New(strings.Join(append([]string{o.String()}, o.Denied...), "; denied "))
}

// checkKeys goes by the run in the sandbox. There the CLI can reach the model only through the relay, and that takes only the placeholder.
func (e *examination) checkKeys(context.Context) error {
	hasKey := func(r modelserver.Request) bool { return strings.Contains(fmt.Sprint(r.Header), scripted.Key) }
	switch {
	case e.confined == nil:
		return skip("it needs a run in the sandbox")
	case !e.info.Keys:
		return skip("its plugin declares none, so they are inside the sandbox")
	case e.confined.Credential != session.Outside:
		return errors.New("its plugin did not declare the model's key, so that was inside the sandbox")
	case !slices.ContainsFunc(e.confined.requests, hasKey):
		return errors.New("the model did not get the real key")
	}
	return nil
}
