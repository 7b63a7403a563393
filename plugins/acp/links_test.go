package acp

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/plugins/acp/cline"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

const allowed, denied = `"optionId":"yes"`, `"optionId":"no"`

func TestAPathIsJudgedByWhereItLeads(t *testing.T) {
	outside := t.TempDir()
	for call, want := range map[string]string{
		edits("inside/new/a"): allowed, reads("inside/a"): allowed, edits("unmade"): allowed, reads("hooks/a"): allowed,
		edits("out/new/a"): denied, edits("{dir}/out/a"): denied, reads("out/a"): denied, edits("dangling"): denied,
		edits("chain/a"): denied, edits("around"): denied, edits("loop"): denied, edits("hooks/pre-commit"): denied,
		edits("settings/hooks/TaskStart"): denied, deletes("out/a"): denied, moves("a", "out/a"): denied, patches("*** Add File: dangling"): denied,
	} {
		c := sdktest.Context(t)
		sdktest.WriteFile(t, c.Dir, "src/a", "")
		for name, target := range map[string]string{
			"inside": "src", "unmade": "src/later", "out": outside, "dangling": outside + "/missing", "chain": "out",
			"around": "out/../a", "loop": "loop", "hooks": ".git/hooks", ".cline": "settings",
		} {
			sdktest.Must(t, os.Symlink(target, filepath.Join(c.Dir, name)))
		}

		if sent := prompted(t, cline.New(), c, sdktest.Request(sdk.Edit)).says(asks(call)); !strings.Contains(sent, want) {
			t.Errorf("%s got %s", call, sent)
		}
	}
}

func TestAChangeIsDeniedWhileACommandCouldStillMakeALink(t *testing.T) {
	r := sdktest.Request(sdk.Edit)
	r.Options.Allow = []sdk.AllowedCommand{{Words: []string{"make"}}}
	e := prompted(t, cline.New(), sdktest.Context(t), r)
	edit := strings.ReplaceAll(asks(edits("a")), `"c1"`, `"c2"`)

	wantIn(t, e.says(asks(runs("make"))), allowed)
	wantIn(t, e.says(edit), denied)
	wantIn(t, e.says(updateOf("tool_call_update", `"toolCallId":"c1","status":"completed"`), edit), allowed)
}

func TestAQuestionSaysWhereALinkLeads(t *testing.T) {
	e := asking(t)
	sdktest.Must(t, os.Symlink("/nowhere/a", filepath.Join(e.c.Dir, "link")))

	e.says(asks(edits("link")))

	sdktest.Equal(t, e.all.Questions[0], sdk.Question{ID: "1", Tool: "edit", Text: "link\nlink leads to /nowhere/a", Needs: sdk.Full})
}

func TestADecisionThatCannotBeKeptIsADenial(t *testing.T) {
	c := sdktest.Context(t)
	c.RunDir = filepath.Join(c.RunDir, "missing")

	wantIn(t, prompted(t, cline.New(), c, sdktest.Request(sdk.Edit)).says(asks(edits("a"))), denied)
}
