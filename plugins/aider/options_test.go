package aider

import (
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestModelWinsOverTheUsersArguments(t *testing.T) {
	r := sdktest.Request(sdk.Edit)
	r.ExtraArgs = []string{"--model", "old", "--verbose"}
	r.Options.Model = "new"
	sdktest.Build(t, Runtime{}, sdktest.Context(t), r, "--model=new --verbose")
}

func TestTheBannerNamesTheModel(t *testing.T) {
	sdktest.Equal(t, sdktest.Parse(t, Runtime{}, started(t, ""), sdktest.ReadCapture(t, "ok")).Model, "sonnet")
	o := sdktest.Output{Stdout: "Aider v0.86.2\nModel: a/b with whole edit format\n\nModel: the reply\n"}
	sdktest.Equal(t, sdktest.Parse(t, Runtime{}, started(t, ""), o).Model, "a/b")
}

func TestTheGuardIsToldOfImagesAndLimits(t *testing.T) {
	for told, options := range map[string]sdk.Options{
		`"images":true`:  {Images: []sdk.Image{{Path: "/run/a.png"}}},
		`"max_turns":2`:  {MaxTurns: 2},
		`"max_cost":0.5`: {MaxCostUSD: 0.5},
	} {
		c := sdktest.Context(t)
		r := sdktest.Request(sdk.Edit)
		r.Options = options
		sdktest.Equal(t, strings.Contains(sdktest.Build(t, Runtime{}, c, r).SetEnv[guardVariable], told), true)
	}
}

func TestTheGuardsLines(t *testing.T) {
	o := sdktest.Output{Exit: 1, Stderr: "apx: cost 0.5\napx: turn\napx: the run's budget is spent\n"}
	sdktest.CheckOutput(t, Runtime{}, started(t, ""), o, sdktest.Want{Kind: sdk.KindBudget, Message: "budget", Events: "cost turn"})
	o.Stderr = "apx: aider cannot send images to a/b\n"
	sdktest.CheckOutput(t, Runtime{}, started(t, ""), o, sdktest.Want{Kind: sdk.KindInvalidRequest, Message: "images"})
}

func TestOutcomesOfEdits(t *testing.T) {
	const want = `edit: ../b failed(0) "apx refused the edit to ../b"
edit: a ok(0) "Applied edit to a"`
	o := sdktest.Output{Stdout: "Aider v0.86.2\n\napx refused the edit to ../b\nApplied edit to a\n"}
	sdktest.Equal(t, sdktest.ToolResults(t, Runtime{}, started(t, ""), o), want)
	history := sdktest.WriteFile(t, t.TempDir(), "history.md", "Applied edit to c\n> apx refused the edit to ../b  \n> Applied edit to a  \n")
	sdktest.Equal(t, sdktest.TranscriptToolResults(t, Runtime{}, history), want)
}
