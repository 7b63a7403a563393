package aider

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/apx-runtimes/apx/plugins/internal/plugintest"
	"github.com/apx-runtimes/apx/plugins/internal/settings"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

const reply = "Fixed.\n\nAPC_RESULT: done"

// started is the context after BuildArgs, with what aider logged of its exchanges.
func started(t *testing.T, exchanges string) sdk.Context {
	c := plugintest.Context(t)
	c.State = plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.Edit)).State
	plugintest.Write(t, c.RunDir, exchangeFile, exchanges)
	return c
}

func TestAFinishedRun(t *testing.T) {
	c, o := started(t, plugintest.Testdata("ok.llm")), plugintest.Capture(t, "ok")
	want := plugintest.Want{Reply: reply, Usage: "3399/1257/0.02", Events: "session text notice retry:rate_limit text text tool"}
	plugintest.Check(t, Runtime{}, c, o, want)
	o.Exit, o.End = -1, sdk.EndLost
	plugintest.Check(t, Runtime{}, c, o, want)
	plugintest.Equal(t, plugintest.Parse(t, Runtime{}, c, o).SessionID, plugintest.UUID)

	o.Stdout += "Only 3 reflections allowed, stopping.\n"
	want.Kind, want.Message = sdk.KindRuntime, "reflections"
	plugintest.Check(t, Runtime{}, c, o, want)
}

func TestFailures(t *testing.T) {
	c := started(t, plugintest.Testdata("ok.llm")+"TO LLM 2026-05-22T07:02:30\nASSISTANT Fixed.\nLLM RESPONSE 2026-05-22T07:02:31\n\n")
	plugintest.Check(t, Runtime{}, c, plugintest.Capture(t, "auth-error"), plugintest.Want{Kind: sdk.KindAuth, Message: "invalid x-api-key", Events: "session notice"})
	plugintest.Check(t, Runtime{}, c, plugintest.Capture(t, "no-model"), plugintest.Want{Kind: sdk.KindAuth, Message: "No LLM model", Events: "session done"})
	plugintest.Check(t, Runtime{}, c, plugintest.Capture(t, "ok").Until("litellm", sdk.EndLost), plugintest.Want{Kind: sdk.KindRuntime, Events: "session text"})
	plugintest.Check(t, Runtime{}, c, plugintest.Capture(t, "ok").Until("Fixed", sdk.EndTimeout),
		plugintest.Want{Kind: sdk.KindRateLimit, Message: "slow down", Events: "session text notice retry:rate_limit"})
}

func TestModes(t *testing.T) {
	c := plugintest.Context(t)
	plugintest.Write(t, c.Dir, ".git/not-a-repository", "")
	history := "--chat-history-file " + filepath.Join(c.SessionDir, "aider-"+plugintest.UUID+".md")
	plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.ReadOnly), history, "--chat-mode ask --dry-run", "--no-git")
	plugintest.Refuses(t, Runtime{}, c, plugintest.Resume(sdk.ModeFollowUp), "history")

	plugintest.Write(t, c.SessionDir, "aider-"+plugintest.UUID+".md", "")
	plugintest.Write(t, c.Dir, ".git/HEAD", "")
	request := plugintest.Resume(sdk.ModeFollowUp)
	request.Prompt = "!rm a"
	command := plugintest.Build(t, Runtime{}, c, request, "--restore-chat-history "+history)
	plugintest.Equal(t, string(command.Files[messageFile]), "Message:\n\n!rm a")
	plugintest.Equal(t, string(command.State), plugintest.UUID)
	plugintest.Equal(t, slices.Contains(command.Args, "--no-git"), false)
	plugintest.Equal(t, slices.Contains(plugintest.Build(t, Runtime{}, c, plugintest.Resume(sdk.ModeInteractive), history).Args, "--yes-always"), false)

	plugintest.Write(t, c.Dir, ".aider.conf.yml", "test-cmd: make\ntest: true\n")
	plugintest.Refuses(t, Runtime{}, c, plugintest.Request(sdk.ReadOnly), "sets test,")
}

func TestStandInThroughApx(t *testing.T) {
	s := plugintest.NewStandIn(t, Runtime{})
	edited := filepath.Join(s.Dir, "edited.txt")
	plugintest.Equal(t, s.Run("--permission", "read-only", "fix it").Status, "completed")
	plugintest.Equal(t, settings.Exists(edited), false)

	record := s.Run("fix it")
	plugintest.Equal(t, record, plugintest.Record{Status: "completed", Result: "done", Output: reply, Transcript: record.Transcript})
	plugintest.Equal(t, settings.Exists(edited), true)
	plugintest.Equal(t, plugintest.Messages(t, Runtime{}, record.Transcript), "user: Fix it.\n\nNow.\nassistant: "+reply+"\ntool: edit: main.go")

	for _, prompt := range []string{"use a bad key", "have no model"} {
		plugintest.Equal(t, s.Run(prompt), plugintest.Record{Status: "failed", ErrorKind: "auth", Exit: 1})
	}
}

func TestContract(t *testing.T) { sdktest.Run(t, "./cmd/apx-runtime-aider") }

func FuzzOutput(f *testing.F) { plugintest.Fuzz(f, Runtime{}) }
