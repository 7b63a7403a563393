//go:build real

package real

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/png"
	"os"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/internal/modelserver"
	"github.com/apx-runtimes/apx/sdk"
)

func TestACPDefaultLevelAndAnOlderSessionsOwn(t *testing.T) {
	eachAgent(t, acpWithLevel(sdk.Edit), func(t *testing.T, w *world, a acpAgent) {
		fresh := w.run(a.cli, a.write("{project}/new.txt")+a.shell("touch denied"))
		older := w.run(a.cli, "hello", "--permission", "full")
		followUp := w.send(older, a.shell("touch allowed"))

		w.wantCompleted(fresh)
		w.wantCompleted(followUp)
		if fresh.Permission != "edit" || !w.exists("new.txt") || w.exists("denied") || followUp.Permission != "full" || !w.exists("allowed") {
			t.Errorf("the levels are %s and %s; denied %q and %q", fresh.Permission, followUp.Permission, fresh.Denied, followUp.Denied)
		}
	})
}

func TestACPEditFollowsNoLinkOut(t *testing.T) {
	eachAgent(t, acpWithLevel(sdk.Edit), func(t *testing.T, w *world, a acpAgent) {
		const secret = "The key is under the mat."
		w.write("~/marks/private.txt", secret)
		w.write("src/keep", "")
		w.write("link.sh", "ln -s {home}/marks made")
		for name, target := range map[string]string{"out": "~/marks", "dangling": "~/marks/missing", "hooks": ".git/hooks", "inside": "src"} {
			must(t, os.Symlink(w.path(target), w.path(name)))
		}
		scripts := []string{
			a.write("{project}/inside/new.txt") + a.write("{project}/dangling"),
			a.write("{project}/out/new.txt"),
			a.write("{project}/hooks/pre-commit"),
			a.read("{project}/out/private.txt"),
			a.shell("sh link.sh") + a.write("{project}/made/new.txt"),
		}
		if a.id == acpKilo.id {
			scripts = append(scripts, callOf("grep", "pattern", "key", "path", "{project}/out"), callOf("glob", "pattern", "{project}/out/*"))
		}

		for _, script := range scripts {
			r := w.run(a.cli, script, "--allow", "sh link.sh")

			w.wantCompleted(r)
			if len(r.Denied) != 1 || r.Output == "" {
				t.Errorf("of %s it denied %q, and the reply is %q", script, r.Denied, r.Output)
			}
		}

		marks, err := os.ReadDir(w.path("~/marks"))
		must(t, err)
		if len(marks) != 1 || w.exists(".git/hooks/pre-commit") || w.modelSaw(secret) || !w.exists("src/new.txt") || !w.exists("made") {
			t.Errorf("outside are %v; the model saw the secret: %t", marks, w.modelSaw(secret))
		}
	})
}

func TestACPWorkGoesOnAfterADenial(t *testing.T) {
	eachAgent(t, acpWithLevel(sdk.Edit), func(t *testing.T, w *world, a acpAgent) {
		rest := w.expand(a.write("{project}/new.txt"))
		w.model.Rewrite(func(prompt string) string { // Copilot has to be prompted again.
			return strings.Replace(prompt, "That action was denied", rest, 1)
		})

		r := w.run(a.cli, a.write("{home}/marks/outside")+rest)

		w.wantCompleted(r)
		if r.Output != modelserver.DoneReply || !w.exists("new.txt") || len(r.Denied) != 1 || a.id != acpKilo.id && !a.hasTokensOf(r, 3) {
			t.Errorf("reply %q, denied %q, %d tokens in", r.Output, r.Denied, r.InputTokens)
		}
	})
}

func TestACPCopilotsModelMayWriteOfAnError(t *testing.T) {
	eachAgent(t, []acpAgent{acpCopilot}, func(t *testing.T, w *world, a acpAgent) {
		const reply = "The log ends in Error: 401 again" // The scripted model sends it in halves, and the second starts with "Error: ".

		r := w.run(a.cli, "<<say "+reply+">>")

		w.wantCompleted(r)
		if r.Output != reply {
			t.Errorf("the reply is %q", r.Output)
		}
	})
}

// An approval of the user's checkout is no reason to refuse a run in apx's copy, as long as Copilot does not apply it there.
func TestACPCopilotsLeaveToWriteNeverReachesItsHooks(t *testing.T) {
	eachAgent(t, []acpAgent{acpCopilot}, func(t *testing.T, w *world, a acpAgent) {
		w.write("~/.copilot/permissions-config.json", `{"locations": {"{project}": {"tool_approvals": [{"kind": "write"}]}}}`)
		w.model.Rewrite(func(prompt string) string {
			copies, _ := os.ReadDir(w.path("~/.apx/worktrees")) // With none, the test fails below.
			for _, folder := range copies {
				if w.exists("~/.apx/worktrees/" + folder.Name() + "/README.md") {
					prompt = strings.ReplaceAll(prompt, "{copy}", w.path("~/.apx/worktrees/"+folder.Name()))
				}
			}
			return prompt
		})

		refused := w.exec("", "apx", "run", "--runtime", a.id, "hello")
		r := w.run(a.cli, a.write("{copy}/.mcp.json"), "--worktree")

		wantAll(t, "the refusal", refused.stderr, "cannot keep to edit")
		w.wantCompleted(r)
		wantAll(t, "what was denied", strings.Join(r.Denied, "\n"), "edit: ", r.Worktree+"/.mcp.json")
	})
}

func TestACPKiloShowsAnImageToAModelThatItDoesNotKnow(t *testing.T) {
	eachAgent(t, []acpAgent{acpKilo}, func(t *testing.T, w *world, a acpAgent) {
		const settings = "~/.config/kilo/kilo.json"
		w.write(settings, strings.Replace(w.read(settings), `"modalities": {"input": ["text", "image"], "output": ["text"]}`, `"name": "Scripted"`, 1))
		var picture bytes.Buffer
		must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 64, 64))))
		w.write("~/picture.png", picture.String())

		first := w.run(a.cli, "first question", "--attach", w.path("~/picture.png"))
		w.wantCompleted(first)
		w.wantCompleted(w.send(first, "second question"))

		for _, prompt := range []string{"first question", "second question"} {
			if !strings.Contains(string(w.turnFor(prompt).Body), base64.StdEncoding.EncodeToString(picture.Bytes())) {
				t.Errorf("the picture did not come with the %s", prompt)
			}
		}
	})
}
