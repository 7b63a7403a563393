package cursoragent

import (
	"testing"

	"github.com/apx-runtimes/apx/plugins/internal/plugintest"
	"github.com/apx-runtimes/apx/sdk"
)

func TestTheModelIsChosenAndReported(t *testing.T) {
	c := plugintest.Context(t)
	r := plugintest.Resume(sdk.ModeFollowUp)
	r.Options.Model = "b"
	r.ExtraArgs = []string{"--model", "a", "--approve-mcps"}
	plugintest.Build(t, Runtime{}, c, r, "--model b --approve-mcps")
	plugintest.Equal(t, plugintest.Parse(t, Runtime{}, c, plugintest.ReadCapture(t, "ok")).Model, "Auto")
}

func TestToolOutcomes(t *testing.T) {
	for result, want := range map[string]string{
		`{"success":{"exitCode":0,"stdout":"a"},"isBackground":false}`: `shell: make ok(0) "a"`,
		`{"success":{"exitCode":3,"stderr":"b"}}`:                      `shell: make failed(3) "b"`,
		`{"failure":{"exitCode":3,"stderr":"b"}}`:                      `shell: make failed(3) "b"`,
		`{"rejected":{"reason":"no"}}`:                                 `shell: make failed(0) "no"`,
	} {
		line := `{"type":"tool_call","subtype":"completed","tool_call":{"shellToolCall":{"args":{"command":"make"},"result":` + result + `}}}`
		plugintest.Equal(t, plugintest.ToolResults(t, Runtime{}, plugintest.Context(t), plugintest.Output{Stdout: line}), want)
	}
}
