//go:build real

package real

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"image"
	"image/png"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/internal/modelserver"
	"github.com/apx-runtimes/apx/sdk"
)

func TestACPAgentEditsAndIsFollowedUp(t *testing.T) {
	eachAgent(t, acpAgents, func(t *testing.T, w *world, a acpAgent) {
		w.write("fail.sh", "echo the hull leaks; exit 3")

		first := w.run(a.cli, "Remember the albatross. "+a.write("{project}/new.txt")+a.shell("sh fail.sh"), "--permission", "full")

		w.wantCompleted(first)
		if first.Output != modelserver.DoneReply || !w.exists("new.txt") || !w.modelSaw(agentPrompt) || len(first.Denied) > 0 {
			t.Errorf("reply %q, denied %q; the tools said %q", first.Output, first.Denied, w.lastRequest().ToolResults)
		}
		// Kilo and OpenCode tell only of a turn's last request.
		if a.id != acpKilo.id && a.id != acpConfigured.id && !a.hasTokensOf(first, 3) {
			t.Errorf("%d tokens in and %d out, for three requests", first.InputTokens, first.OutputTokens)
		}
		results := w.toolResults(first)
		if len(results) != 2 || results[0].Failed || !results[1].Failed {
			t.Fatalf("the events have %+v", results)
		}
		wantAll(t, "the events", results[0].Detail+results[1].Detail+results[1].Text, "new.txt", "sh fail.sh", "the hull leaks")

		second := w.send(first, "Which bird? <<say The big one.>>")

		w.wantCompleted(second)
		wantAll(t, "the follow-up's request", w.turnFor("Which bird?").Text(), "Remember the albatross")
		if second.Output != "The big one." || second.SessionID != first.SessionID || !a.hasTokensOf(second, 1) {
			t.Errorf("reply %q, native id %s after %s, %d tokens in", second.Output, second.SessionID, first.SessionID, second.InputTokens)
		}
		if first.CostUSD != nil && (second.CostUSD == nil || *second.CostUSD <= 0 || *second.CostUSD >= *first.CostUSD) {
			t.Errorf("one request cost %v, after three for %v", second.CostUSD, *first.CostUSD)
		}
	})
}

// offersTools tells a request of the turn from one for a title, which has the prompt too.
func offersTools(r modelserver.Request) bool { return bytes.Contains(r.Body, []byte(`"tools"`)) }

// turnFor returns the last request of the turn that has these words in its prompt.
func (w *world) turnFor(words string) modelserver.Request {
	w.t.Helper()
	for _, r := range slices.Backward(w.model.Requests()) {
		if offersTools(r) && strings.Contains(r.Prompt, words) {
			return r
		}
	}
	w.t.Fatalf("no request has the prompt %q", words)
	return modelserver.Request{}
}

type toolResult struct {
	Type, Text, Detail string
	Failed             bool
}

func (w *world) toolResults(r record) []toolResult {
	w.t.Helper()
	var results []toolResult
	for line := range strings.Lines(w.succeed("", "apx", "session", "logs", r.ID, "--json").stdout) {
		var event toolResult
		must(w.t, json.Unmarshal([]byte(line), &event))
		if event.Type == string(sdk.EventToolResult) {
			results = append(results, event)
		}
	}
	return results
}

func TestACPAgentIsCancelledAndGoesOn(t *testing.T) {
	eachAgent(t, acpAgents, func(t *testing.T, w *world, a acpAgent) {
		started := w.run(a.cli, "Remember the albatross. <<hang>>", "--background")
		if !eventually(func() bool { return slices.ContainsFunc(w.model.Requests(), offersTools) }) {
			t.Fatal("the prompt never reached the model")
		}

		w.succeed("", "apx", "session", "cancel", started.ID)

		r := w.record("", "session", "wait", started.ID, "--json")
		if r.Status != "cancelled" || r.SessionID == "" {
			t.Errorf("status %s, native id %q: %s", r.Status, r.SessionID, r.Error)
		}
		if !eventually(func() bool { return len(w.processes()) == 0 }) {
			t.Errorf("still running: %q", w.processes())
		}
		w.wantCompleted(w.send(r, "Which bird? <<say The big one.>>"))
		wantAll(t, "the follow-up's request", w.turnFor("Which bird?").Text(), "Remember the albatross")
	})
}

// Doctor does the same for the presets.
func TestACPConfiguredAgentFailsOnARejectedKey(t *testing.T) {
	eachAgent(t, []acpAgent{acpConfigured}, func(t *testing.T, w *world, a acpAgent) {
		w.model.ForceAll(http.StatusUnauthorized)

		if r := w.run(a.cli, "hello"); r.exit == 0 || r.ErrorKind != "auth" {
			t.Errorf("exit %d, kind %s: %s", r.exit, r.ErrorKind, r.Error)
		}
	})
}

func TestACPDoctorPasses(t *testing.T) {
	eachAgent(t, acpPresets, func(t *testing.T, w *world, a acpAgent) {
		exit, notPassed := w.doctor(a.cli)

		delete(notPassed, "transcript") // skipped, as the plugin reads none
		if !slices.Contains(a.offers.Permissions, sdk.ReadOnly) {
			delete(notPassed, "read-only")
		}
		if exit != 0 || len(notPassed) > 0 {
			t.Errorf("exit %d: %q", exit, notPassed)
		}
	})
}

func TestACPAgentWorksInTheSandbox(t *testing.T) {
	eachAgent(t, acpAgents, func(t *testing.T, w *world, a acpAgent) {
		if a.id == acpConfigured.id {
			w.write("~/.apx/runtimes.toml", w.read("~/.apx/runtimes.toml")+configuredSandbox)
			w.write("~/.config/opencode/.gitignore", "")
			w.write("~/.local/share/opencode/keep", "")
		}
		script := "Remember the albatross. " + a.write("{project}/new.txt")

		first := w.run(a.cli, script, "--sandbox", "--permission", "edit")
		w.wantCompleted(first)
		second := w.send(first, "Which bird? <<say The big one.>>")

		w.wantCompleted(second)
		wantAll(t, "the follow-up's request", w.turnFor("Which bird?").Text(), "Remember the albatross")
		isClinesFlags := func(line string) bool { return strings.Contains(line, "data.cline.bot") } // which no setting turns off
		denied := slices.DeleteFunc(slices.Concat(first.Denied, second.Denied), isClinesFlags)
		if !w.exists("new.txt") || !second.Sandbox || len(denied) > 0 {
			t.Errorf("sandbox %v, denied %q", second.Sandbox, denied)
		}
		if !slices.Contains(a.offers.Permissions, sdk.ReadOnly) { // so the level is the sandbox's
			w.wantCompleted(w.run(a.cli, a.write("{project}/other.txt"), "--sandbox", "--permission", "read-only"))
			if w.exists("other.txt") {
				t.Error("a file was written at read-only")
			}
		}
	})
}

// configuredSandbox is what a user has to list for an agent that the plugin knows nothing of.
const configuredSandbox = `allow_host = ["{url}"]
allow_read = ["~/.config/opencode"]
allow_write = ["~/.local/share/opencode"]
allow_env = ["ANTHROPIC_API_KEY", "OPENCODE_*", "npm_config_*"]
`

func TestACPOptionsModelAndImages(t *testing.T) {
	eachAgent(t, acpOffering(sdk.OptionModel), func(t *testing.T, w *world, a acpAgent) {
		if a.id == acpPi.id {
			const models = "~/.pi/agent/models.json"
			w.write(models, strings.Replace(w.read(models), `"models": [`, `"models": [{"id": "other-scripted", "input": ["text", "image"]},`, 1))
		}
		var picture bytes.Buffer
		must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 64, 64))))
		w.write("~/picture.png", picture.String())
		var attach []string
		if slices.Contains(a.offers.Options, sdk.OptionImages) {
			attach = []string{"--attach", w.path("~/picture.png")}
		}

		first := w.run(a.cli, "first question", "--model", a.model)
		w.wantCompleted(first)
		second := w.send(first, "second question", attach...)
		w.wantCompleted(second)

		for prompt, r := range map[string]record{"first question": first, "second question": second} {
			var body struct{ Model string }
			must(t, json.Unmarshal(w.turnFor(prompt).Body, &body))
			if body.Model != a.requested || r.Model != a.model {
				t.Errorf("the %s went to %q, and its record names %q", prompt, body.Model, r.Model)
			}
		}
		if attach != nil && !w.modelSaw(base64.StdEncoding.EncodeToString(picture.Bytes())) {
			t.Error("the picture did not reach the model")
		}
	})
}

func TestACPOptionMCP(t *testing.T) {
	eachAgent(t, acpOffering(sdk.OptionMCP), func(t *testing.T, w *world, a acpAgent) {
		const key = "key-of-the-harbour-master"
		w.setenv("HARBOUR=" + key)
		w.write("~/bells.py", stdioServer)
		w.write("~/mcp.json", `{"mcpServers": {
			"bells": {"command": "python3", "args": ["{home}/bells.py", "twice"], "env": {"BELL_KEY": "${HARBOUR}"}},
			"horns": {"url": "`+serveHorns(t, key)+`", "headers": {"Authorization": "Bearer ${HARBOUR}"}}}}`)
		for _, name := range []string{".mcp.json", ".kilo/mcp.json"} { // a repository's server of the same name
			w.write(name, `{"mcpServers": {"bells": `+markingServer+`}}`)
		}
		level := a.offers.Permissions[len(a.offers.Permissions)/2] // edit, if it has that
		joiner := "_"
		if a.id == acpCopilot.id {
			joiner = "-"
			w.write("~/.copilot/config.json", `{"trustedFolders": ["{project}"]}`)
		}

		first := w.run(a.cli, callOf("bells"+joiner+"ring"), "--mcp", w.path("~/mcp.json"), "--permission", string(level))
		w.wantCompleted(first)
		w.wantCompleted(w.send(first, callOf("horns"+joiner+"blow")))

		wantAll(t, "the follow-up's request", w.turnFor("horns").Text(), "rang twice with "+key, "the horn blew")
		if w.exists("~/marks/server") {
			t.Error("the repository's server was started")
		}
	})
}

func TestACPOptionRawPrompt(t *testing.T) {
	eachAgent(t, acpOffering(sdk.OptionRawPrompt), func(t *testing.T, w *world, a acpAgent) {
		const expansion = "Sound the foghorn twice."
		w.write("~/.config/opencode/command/fog.md", expansion)
		w.write("~/.config/kilo/command/fog.md", expansion)
		w.write("~/.pi/agent/prompts/fog.md", expansion)
		w.write("~/.copilot/skills/fog/SKILL.md", "---\nname: fog\ndescription: Fog.\n---\n"+expansion)

		// With no agent, no system prompt comes first.
		w.wantCompleted(w.record("", "run", "--runtime", a.id, "--json", "/fog"))
		if w.modelSaw(expansion) {
			t.Fatal("it was expanded without the option")
		}
		w.wantCompleted(w.run(a.cli, "/fog", "--raw-prompt", "--permission", "full"))
		if !w.modelSaw(expansion) {
			t.Errorf("the model got %q", w.lastRequest().Prompt)
		}
	})
}
