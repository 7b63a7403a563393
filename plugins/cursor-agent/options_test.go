package cursoragent

import (
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestTheModelIsChosenAndReported(t *testing.T) {
	c := sdktest.Context(t)
	r := sdktest.Resume(sdk.ModeFollowUp)
	r.Options.Model = "b"
	r.ExtraArgs = []string{"--model", "a", "--approve-mcps"}
	sdktest.Build(t, Runtime{}, c, r, "--model b --approve-mcps")
	sdktest.Equal(t, sdktest.Parse(t, Runtime{}, c, sdktest.ReadCapture(t, "ok")).Model, "Auto")
}

func TestToolOutcomes(t *testing.T) {
	for result, want := range map[string]string{
		`{"success":{"exitCode":0,"stdout":"a"},"isBackground":false}`: `shell: make ok(0) "a"`,
		`{"success":{"exitCode":3,"stderr":"b"}}`:                      `shell: make failed(3) "b"`,
		`{"failure":{"exitCode":3,"stderr":"b"}}`:                      `shell: make failed(3) "b"`,
		`{"rejected":{"reason":"no"}}`:                                 `shell: make failed(0) "no"`,
	} {
		line := `{"type":"tool_call","subtype":"completed","tool_call":{"shellToolCall":{"args":{"command":"make"},"result":` + result + `}}}`
		sdktest.Equal(t, sdktest.ToolResults(t, Runtime{}, sdktest.Context(t), sdktest.Output{Stdout: line}), want)
	}
}
