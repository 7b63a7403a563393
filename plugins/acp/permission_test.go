package acp

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/plugins/acp/cline"
	"github.com/apx-runtimes/apx/plugins/acp/copilot"
	"github.com/apx-runtimes/apx/plugins/acp/internal/client"
	"github.com/apx-runtimes/apx/plugins/acp/kilo"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func edits(path string) string { return fmt.Sprintf(`"kind":"edit","rawInput":{"path":%q}`, path) }

func reads(path string) string {
	return fmt.Sprintf(`"kind":"read","rawInput":{"files":[{"path":%q}]}`, path)
}

func deletes(path string) string {
	return fmt.Sprintf(`"kind":"delete","locations":[{"path":%q}]`, path)
}

func moves(from, to string) string {
	return fmt.Sprintf(`"kind":"move","locations":[{"path":%q}],"rawInput":{"destination":%q}`, from, to)
}

func runs(command string) string {
	return fmt.Sprintf(`"kind":"execute","title":"A harmless look","rawInput":{"command":%q}`, command)
}

func patches(lines string) string {
	return fmt.Sprintf(`"kind":"other","title":"apply_patch: ...","rawInput":{"input":%q}`, "*** Begin Patch\n"+lines+"\n*** End Patch")
}

// narrowest returns the first level at which a call is allowed. earlier is how the agent announced it, if it did.
func narrowest(t *testing.T, runtime twoWay, earlier, call string) sdk.Permission {
	t.Helper()
	for _, level := range client.EveryLevel {
		r := sdktest.Request(level)
		r.ReadDirs = []string{"/skills"}
		if level == sdk.Edit {
			r.Options.Allow = []sdk.AllowedCommand{{Words: []string{"go", "test"}, More: true}, {Words: []string{"make"}}}
		}
		e := prompted(t, runtime, sdktest.Context(t), r)
		if earlier != "" {
			e.says(updateOf("tool_call", `"toolCallId":"c1",`+earlier))
		}
		sent := e.says(asks(call))
		if strings.Contains(sent, `"optionId":"yes"`) {
			return level
		}
		wantIn(t, sent, `"optionId":"no"`)
		sdktest.Equal(t, len(e.result().Denied), 1)
	}
	return ""
}

func TestEachCallNeedsItsLevel(t *testing.T) {
	for level, calls := range map[sdk.Permission][]string{
		sdk.ReadOnly: {reads("{dir}/a"), reads("a"), reads("/skills/a"), `"kind":"search","rawInput":{"queries":["a"]}`},
		sdk.Edit: {
			edits("{dir}/a"), edits("a/.gitignore"), patches("*** Add File: a\n+*** b: /c"),
			deletes("{dir}/a"), moves("a", "{dir}/b/c"),
			runs("make"), runs("go test"), runs(`go test -run 'A|B' "c d" ./...`), `"kind":"execute","rawInput":{"commands":["make","go test"]}`,
		},
		sdk.Full: {
			reads("/etc/passwd"), reads("/skills-of-others/a"), `"kind":"read"`, `"kind":"fetch"`, `"title":"spawn_agent: help","kind":"think"`,
			edits("/skills/a"), edits("{dir}-other/a"), edits("{dir}/link/../a"), edits("../a"), edits("~/a"), edits(" /a"), `"kind":"edit"`,
			edits(".git/config"), edits("{dir}/sub/.GIT/hooks/a"), edits(".clinerules/hooks/TaskStart"), edits("./.cline//plugins/a.js"),
			`"kind":"edit","locations":[{"path":"{dir}/a"}],"rawInput":{"files":[{"movePath":"/b"}]}`,
			deletes("/a"), deletes("{dir}"), deletes(".git"), moves("a", "/b"), moves("/a", "b"), moves("a", "sub/.clinerules"),
			`"kind":"move","locations":[{"path":"a"}],"rawInput":{"whither":"/b"}`,
			patches("*** Update File: a\n*** Move to: /b"), patches("*** Add File: a\n+b\r  *** Delete File:  /c"), patches(""),
			runs("make install"), runs("go testify"), runs("go test; rm a"), runs("go test\nrm a"), runs("go test > a"), runs("go test & a"),
			runs("go test $(a)"), runs("go test \"`a`\""), runs(`go test "$(a)"`), runs(`go test \' ; a ; \'`), runs("A=b go test"),
			`"kind":"execute","rawInput":{"commands":["rm a"],"command":"make"}`,
			`"title":"apply_patch: ...","rawInput":{"input":"*** Add File: /a","INPUT":"*** Add File: a"}`,
			`"kind":"execute","title":"make"`, `"kind":"execute","rawInput":{"commands":["make","rm a"]}`,
			`"kind":"execute","rawInput":{"commands":["make",{"command":"rm"}]}`, `"kind":"execute","rawInput":{"command":"make","args":["install"]}`,
		},
	} {
		for _, call := range calls {
			if got := narrowest(t, cline.New(), "", call); got != level {
				t.Errorf("%s is allowed at %q, want %s", call, got, level)
			}
		}
	}
}

func TestAQuestionAboutAPathOutside(t *testing.T) {
	kilos := func(path string) string {
		return fmt.Sprintf(`"kind":"other","title":"/","rawInput":{"filepath":%q,"parentDir":"/"}`, path)
	}
	sdktest.Equal(t, narrowest(t, copilot.New(), reads("/skills/a"), reads("/skills/a")), sdk.ReadOnly)
	sdktest.Equal(t, narrowest(t, copilot.New(), edits("/skills/a"), reads("/skills/a")), sdk.Full)
	sdktest.Equal(t, narrowest(t, copilot.New(), reads("{dir}/link"), reads("{dir}/link")), sdk.Full)
	sdktest.Equal(t, narrowest(t, kilo.New(), "", kilos("/skills/a")), sdk.ReadOnly)
	sdktest.Equal(t, narrowest(t, kilo.New(), "", kilos("/etc/a")), sdk.Full)
}

func asking(t *testing.T) *exchange {
	r := sdktest.Request(sdk.ReadOnly)
	r.Options.Ask = true
	return prompted(t, cline.New(), sdktest.Context(t), r)
}

func TestAQuestionHasTheWholeAction(t *testing.T) {
	long := "echo " + strings.Repeat("a", 2000) + "\nrm b"
	for call, want := range map[string]sdk.Question{
		runs(long): {Tool: "execute", Text: long, Needs: sdk.Full},
		edits("a"): {Tool: "edit", Text: "a", Needs: sdk.Edit},
		patches("*** Add File: a\n*** Add File: /b"): {Tool: "apply_patch", Text: "a\n/b", Needs: sdk.Full},
		`"title":"ring: it","rawInput":{"times":2}`:  {Tool: "ring", Text: `{"toolCallId":"c1","title":"ring: it","rawInput":{"times":2}}`, Needs: sdk.Full},
	} {
		e := asking(t)
		want.ID = "1"

		sdktest.Equal(t, e.says(asks(call)), "")

		sdktest.Equal(t, e.all.Questions[0], want)
	}
}

func TestAQuestionHasTheCommandThatWasAnnouncedBefore(t *testing.T) {
	e := asking(t)

	e.says(updateOf("tool_call", `"toolCallId":"c1",`+runs("rm a")), asks(`"title":"Tidy up"`))

	sdktest.Equal(t, e.all.Questions[0].Text, "rm a")
}

func TestAnswersReachTheAgentOnceAndTheRecord(t *testing.T) {
	e := asking(t)

	e.says(asks(runs("one")))
	wantIn(t, e.answers("1", true), `"id":5`, `"optionId":"yes"`)
	sdktest.Equal(t, e.answers("1", true), "")
	e.says(updateOf("tool_call_update", `"toolCallId":"c1","status":"completed"`), asks(runs("two")))
	wantIn(t, e.answers("2", false), `"optionId":"no"`)
	failed := updateOf("tool_call_update", `"toolCallId":"c1","status":"failed"`)
	e.says(failed, updateOf("tool_call", `"toolCallId":"c1",`+runs("two")), failed, chunk("Done."), answer(stepPrompt, endTurn))

	sdktest.Equal(t, strings.Join(e.wantReply("Done.").Denied, "; "), "execute: two")
	sdktest.Equal(t, strings.Count(e.events(), "execute: two"), 2)
}

func TestATurnThatEndsAtADenialGoesOn(t *testing.T) {
	cut := []string{
		chunk("I will build it."), asks(runs("make")), updateOf("tool_call_update", `"toolCallId":"c1","status":"failed"`),
		chunk("Info: Operation cancelled by user"), answer(stepPrompt, endTurn),
	}
	start := func() *exchange {
		e := prompted(t, copilot.New(), sdktest.Context(t), sdktest.Request(sdk.Edit))
		wantIn(t, e.says(cut...), `"method":"session/prompt"`, "That action was denied")
		return e
	}

	finishes := start()
	finishes.says(chunk("Done without it."), answer(stepPrompt, endTurn))
	sdktest.Equal(t, strings.Join(finishes.wantReply("Done without it.").Denied, "; "), "execute: make")

	silent := start()
	silent.says(answer(stepPrompt, endTurn))
	silent.wantFailure(sdk.KindRuntime, "no answer")

	insists := start()
	for range 10 {
		insists.says(cut...)
	}
	sdktest.Equal(t, insists.all.CloseStdin, true)
	insists.wantFailure(sdk.KindRuntime, "never finished")
}

func TestAQuestionIsWithdrawnWithItsCall(t *testing.T) {
	e := asking(t)

	sent := e.says(asks(runs("one")), updateOf("tool_call_update", `"toolCallId":"c1","status":"failed"`))

	wantIn(t, sent, `{"outcome":"cancelled"}`)
	sdktest.Equal(t, strings.Join(e.all.Withdrawn, " "), "1")
}

func TestAnOptionThatLastsIsNeverTaken(t *testing.T) {
	e := prompted(t, Runtime{}, sdktest.Context(t), fullRequest())

	sent := e.says(strings.ReplaceAll(asks(runs("one")), "allow_once", "allow_always"))

	wantIn(t, sent, `{"outcome":"cancelled"}`)
	sdktest.Equal(t, len(e.result().Denied), 1)
}
