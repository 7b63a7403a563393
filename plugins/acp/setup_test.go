package acp

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/plugins/acp/kilo"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestANewSessionGetsAllThatWasAskedFor(t *testing.T) {
	c, r := sdktest.Context(t), fullRequest()
	r.ExtraArgs = []string{"serve", "--acp"}
	r.Options = sdk.Options{
		Model:  "large",
		Images: []sdk.Image{{Path: sdktest.WriteFile(t, c.RunDir, "a.png", "png"), MediaType: "image/png"}},
		MCPServers: []sdk.MCPServer{
			{Name: "bells", Command: "/bin/ring"},
			{Name: "horns", URL: "https://horns.example/secret", Headers: map[string]string{"Key": "secret"}},
		},
	}
	e := begin(t, Runtime{}, c, r)

	sdktest.Equal(t, strings.Join(e.command.Args, " "), "serve --acp")
	wantIn(t, string(e.command.Stdin), `"method":"initialize"`)
	wantIn(t, e.says(answer(stepInitialize, ableAgent)), `"method":"session/new"`, `"cwd":"`+c.Dir+`"`,
		`{"args":[],"command":"/bin/ring","env":[],"name":"bells"}`, `{"headers":[{"name":"Key","value":"secret"}],"name":"horns","type":"http"`)
	options := `{"sessionId":"s1","configOptions":[{"id":"provider","category":"model"},{"id":"model","category":"model"}]}`
	wantIn(t, e.says(answer(stepOpen, options)), `{"configId":"model","sessionId":"s1","value":"large"}`)
	wantIn(t, e.says(answer(stepModel, `{}`)), `"text":"Be brief.\n\n---\n\n--help me"`, `{"data":"cG5n","mimeType":"image/png","type":"image"}`)
	e.says(chunk("Done."), answer(stepPrompt, endTurn))

	result := e.wantReply("Done.")
	sdktest.Equal(t, result.Model+" "+result.SessionID, "large s1")
	sdktest.Equal(t, e.all.CloseStdin, true)
	if strings.Contains(string(e.command.State)+string(result.State), "secret") {
		t.Errorf("the state has a secret: %s", result.State)
	}
}

func TestAServersCommandIsAbsolute(t *testing.T) {
	c, r := sdktest.Context(t), fullRequest()
	c.Env["PATH"] = t.TempDir()
	program := sdktest.WriteFile(t, c.Env["PATH"], "ring", "")
	sdktest.Must(t, os.Chmod(program, 0o700))
	r.Options.MCPServers = []sdk.MCPServer{{Name: "bells", Command: "ring"}, {Name: "horns", Command: "./tools/blow"}}

	sent := begin(t, Runtime{}, c, r).says(answer(stepInitialize, ableAgent))

	wantIn(t, sent, `"command":"`+program+`"`, `"command":"`+c.Dir+`/tools/blow"`)
	sdktest.Must(t, os.Remove(program))
	if _, err := (Runtime{}).BuildArgs(t.Context(), c, r); err == nil || !strings.Contains(err.Error(), "bells is not on PATH") {
		t.Errorf("a missing command gave the error %v", err)
	}
}

func TestTheOlderWayToChooseAModel(t *testing.T) {
	r := fullRequest()
	r.Options.Model = "large"
	e := begin(t, Runtime{}, sdktest.Context(t), r)

	sent := e.says(answer(stepInitialize, ableAgent), answer(stepOpen, `{"sessionId":"s1","models":{"currentModelId":"small"}}`))

	wantIn(t, sent, `"method":"session/set_model","params":{"modelId":"large"`)
}

func TestWhatAnAgentLacksEndsTheRunBeforeThePrompt(t *testing.T) {
	plain := answer(stepInitialize, `{"protocolVersion":1,"agentCapabilities":{"mcpCapabilities":{"http":false}}}`)
	able := answer(stepInitialize, ableAgent)
	withModels := answer(stepOpen, `{"sessionId":"s1","configOptions":[{"id":"engine","category":"model"}]}`)
	internal := `{"code":-32603,"message":"Internal error","data":{"details":"none such"}}`
	image := sdk.Image{Path: sdktest.WriteFile(t, t.TempDir(), "a.png", "png")}
	for want, c := range map[string]struct {
		options  sdk.Options
		followUp bool
		lines    []string
	}{
		"speaks version 2":          {lines: []string{answer(stepInitialize, `{"protocolVersion":2}`)}},
		"takes no images":           {options: sdk.Options{Images: []sdk.Image{image}}, lines: []string{plain}},
		"over http":                 {options: sdk.Options{MCPServers: []sdk.MCPServer{{URL: "u"}}}, lines: []string{plain}},
		"over sse":                  {options: sdk.Options{MCPServers: []sdk.MCPServer{{URL: "u", SSE: true}}}, lines: []string{able}},
		"no choice of model":        {options: sdk.Options{Model: "m"}, lines: []string{able}},
		"refuses the model m":       {options: sdk.Options{Model: "m"}, lines: []string{able, withModels, refusal(stepModel, internal)}},
		"cannot continue a session": {followUp: true, lines: []string{plain}},
		"none such); start a new":   {followUp: true, lines: []string{able, refusal(stepOpen, internal)}},
	} {
		t.Run(want, func(t *testing.T) {
			r := fullRequest()
			if c.followUp {
				r = followUp(sdk.Full)
			}
			r.Options = c.options
			e := begin(t, Runtime{}, sdktest.Context(t), r)

			sent := e.says(append(c.lines, answer(stepOpen, opened))...)

			e.wantFailure(sdk.KindInvalidRequest, want)
			if strings.Contains(sent, "session/prompt") || !e.all.CloseStdin || e.events() != "done" {
				t.Errorf("it sent %s, with the events %q", sent, e.events())
			}
		})
	}
}

func TestAFollowUpSkipsTheHistoryAndSetsTheModeAgain(t *testing.T) {
	e := begin(t, kilo.New(), sdktest.Context(t), followUp(sdk.ReadOnly))

	wantIn(t, e.says(answer(stepInitialize, ableAgent)), `"method":"session/load"`, `"sessionId":"s1"`)
	e.says(chunk("An earlier reply."), updateOf("tool_call", `"toolCallId":"old","kind":"read","status":"completed"`))
	wantIn(t, e.says(answer(stepOpen, `null`)), `{"configId":"mode","sessionId":"s1","value":"apx-read-only-`)
	wantIn(t, e.says(answer(stepMode, `{}`)), `"text":"--help me"`)
	e.says(chunk("New."), answer(stepPrompt, endTurn))

	e.wantReply("New.")
	sdktest.Equal(t, e.events(), "session s1\ntext New.\ndone")
}

func TestAFollowUpResumesWhereItCan(t *testing.T) {
	e := begin(t, Runtime{}, sdktest.Context(t), followUp(sdk.Full))

	sent := e.says(answer(stepInitialize, `{"protocolVersion":1,"agentCapabilities":{"sessionCapabilities":{"resume":{}}}}`))

	wantIn(t, sent, `"method":"session/resume"`)
}

func TestAFollowUpAtFullLeavesTheModeOfAnEarlierRun(t *testing.T) {
	e := begin(t, kilo.New(), sdktest.Context(t), followUp(sdk.Full))

	sent := e.says(answer(stepInitialize, ableAgent),
		answer(stepOpen, `{"configOptions":[{"id":"mode","currentValue":"apx-edit-1","options":[{"value":"code"},{"value":"ask"}]}]}`),
		answer(stepSettle, `{}`))

	wantIn(t, sent, `{"configId":"mode","sessionId":"s1","value":"code"}`)
}

func TestAModeThatIsRefusedEndsTheRun(t *testing.T) {
	e := begin(t, kilo.New(), sdktest.Context(t), sdktest.Request(sdk.Edit))

	e.says(answer(stepInitialize, ableAgent), answer(stepOpen, opened))

	sdktest.Equal(t, e.says(refusal(stepMode, `{"code":-32602,"message":"no such mode"}`)), "")
	e.wantFailure(sdk.KindRuntime, "cannot be held to edit")
}

func TestKiloGetsNoPromptWithAnImageThatItWouldDrop(t *testing.T) {
	c, r := sdktest.Context(t), fullRequest()
	r.Options.Images = []sdk.Image{{Path: sdktest.WriteFile(t, c.RunDir, "a.png", "png")}}
	sdktest.WriteFile(t, c.Env["HOME"], ".config/kilo/kilo.json",
		`{"model": "own/blind", "provider": {"own": {"models": {"blind": {"modalities": {"input": ["text"]}}}}}}`)
	sdktest.WriteFile(t, c.Env["HOME"], ".local/state/kilo/model.json", `{"recent": [{"providerID": "own", "modelID": "chosen"}]}`)
	for model, isSent := range map[string]bool{"own/blind": false, "own/unforeseen": false, "own/chosen": true} {
		e := begin(t, kilo.New(), c, r)

		sent := e.says(answer(stepInitialize, ableAgent), answer(stepOpen, `{"sessionId":"s1","configOptions":[{"id":"model","currentValue":"`+model+`"}]}`))

		sdktest.Equal(t, strings.Contains(sent, "session/prompt"), isSent)
		if !isSent {
			e.wantFailure(sdk.KindInvalidRequest, "would not pass an image on to "+model)
		}
	}
}

func TestAnImageIsNotReadThroughALink(t *testing.T) {
	c, r := sdktest.Context(t), fullRequest()
	link := filepath.Join(c.RunDir, "a.png")
	sdktest.Must(t, os.Symlink(sdktest.WriteFile(t, c.Dir, "private", "private"), link))
	r.Options.Images = []sdk.Image{{Path: link}}

	if _, err := (Runtime{}).Converse(t.Context(), c, r); err == nil {
		t.Error("it read the file behind the link")
	}
}
