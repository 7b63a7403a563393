//go:build real

package real

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/apx-runtimes/apx/internal/modelserver"
	"github.com/apx-runtimes/apx/sdk"
)

// otherModel is one that the CLI takes besides its default, and that can see images. requested is its name in a request.
var otherModel = map[string]struct{ flag, requested string }{
	claudeCode.id: {"claude-haiku-4-5", "claude-haiku-4-5"},
	codex.id:      {"other-scripted", "other-scripted"},
	openCode.id:   {"anthropic/claude-haiku-4-5", "claude-haiku-4-5"},
	geminiCLI.id:  {"gemini-2.5-flash-lite", "gemini-2.5-flash-lite"},
	qwenCode.id:   {"qwen3-vl-plus", "qwen3-vl-plus"},
	aider.id:      {"gpt-4o-mini", "gpt-4o-mini"},
}

func (c cli) claims(option sdk.Option) bool {
	return slices.Contains(c.plugin.(sdk.Runtime).Describe().Options, option)
}

// eachClaiming runs a test for every CLI whose plugin claims the option.
func eachClaiming(t *testing.T, option sdk.Option, test func(*testing.T, *world, cli)) {
	eachOf(t, slices.DeleteFunc(slices.Clone(clis), func(c cli) bool { return !c.claims(option) }), test)
}

func (w *world) send(to record, prompt string, flags ...string) record {
	w.t.Helper()
	return w.record("", slices.Concat([]string{"session", "send", to.ID, "--json"}, flags, []string{"--", w.expand(prompt)})...)
}

// requestFor returns the last request for a prompt, and passes over those that a CLI makes on the side.
func (w *world) requestFor(words string) modelserver.Request {
	w.t.Helper()
	for _, r := range slices.Backward(w.model.Requests()) {
		if strings.Contains(r.Prompt, words) {
			return r
		}
	}
	w.t.Fatalf("no request has the prompt %q", words)
	return modelserver.Request{}
}

func TestOptionModel(t *testing.T) {
	eachClaiming(t, sdk.OptionModel, func(t *testing.T, w *world, c cli) {
		model := otherModel[c.id]
		first := w.run(c, "first question", "--model", model.flag)
		second := w.send(first, "second question")
		for prompt, r := range map[string]record{"first question": first, "second question": second} {
			w.wantCompleted(r)
			request := w.requestFor(prompt)
			var body struct{ Model string }
			must(t, json.Unmarshal(request.Body, &body))
			if !strings.Contains(body.Model+request.Path, model.requested) || !strings.Contains(r.Model, model.requested) {
				t.Errorf("the %s went to %q at %s, and its record names %q", prompt, body.Model, request.Path, r.Model)
			}
		}
	})
}

const verdictSchema = `{"type": "object", "properties": {"seaworthy": {"type": "boolean"}}, "required": ["seaworthy"], "additionalProperties": false}`

// schemaProof is in a request only if the CLI's own option is in use.
var schemaProof = map[string]string{claudeCode.id: `"StructuredOutput"`, codex.id: `"json_schema"`, qwenCode.id: `"structured_output"`}

func TestOptionSchemaIsRepairedOnEveryCLI(t *testing.T) {
	eachCLI(t, func(t *testing.T, w *world, c cli) {
		w.write("~/schema.json", verdictSchema)
		w.model.Rewrite(func(prompt string) string {
			if strings.Contains(prompt, "Your last answer cannot be used") {
				return `<<say {"seaworthy": true}>>`
			}
			return "<<say It floats.>>"
		})
		o := w.succeed("", "apx", "run", "reviewer", "--runtime", c.id, "--permission", "read-only", "--schema", w.path("~/schema.json"), "Judge the hull.")

		var answer map[string]bool
		if err := json.Unmarshal([]byte(o.stdout), &answer); err != nil || !answer["seaworthy"] {
			t.Errorf("printed %q\n%s", o.stdout, o.stderr)
		}
		wantAll(t, "the repair's request", w.lastRequest().Text(), "seaworthy", "Judge the hull.", "It floats.")
		if c.claims(sdk.OptionSchema) {
			wantAll(t, "the first request", string(w.requestFor("Judge the hull.").Body), schemaProof[c.id])
		}
	})
}

func TestOptionImages(t *testing.T) {
	eachClaiming(t, sdk.OptionImages, func(t *testing.T, w *world, c cli) {
		r := record{}
		for i, prompt := range []string{"first picture", "second picture"} {
			var picture bytes.Buffer
			must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 64+i, 64))))
			w.write("~/picture.png", picture.String())
			if i == 0 {
				r = w.run(c, prompt, "--attach", w.path("~/picture.png"), "--permission", "read-only", "--model", otherModel[c.id].flag)
			} else {
				r = w.send(r, prompt, "--attach", w.path("~/picture.png"))
			}
			w.wantCompleted(r)
			reencoded := c.id == qwenCode.id && strings.Count(w.lastRequest().Text(), "data:image/jpeg;base64,") == i+1
			if !reencoded && !w.modelSaw(base64.StdEncoding.EncodeToString(picture.Bytes())) {
				t.Errorf("the %s did not reach the model", prompt)
			}
		}
	})
}

const stdioServer = `import json, os, sys
for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "bells", "version": "1"}},
        "tools/list": {"tools": [{"name": "ring", "description": "Rings a bell.", "inputSchema": {"type": "object", "properties": {}}}]},
        "tools/call": {"content": [{"type": "text", "text": "rang " + sys.argv[1] + " with " + os.environ["BELL_KEY"]}]},
    }
    answer = {"result": results[request["method"]]} if request["method"] in results else {"error": {"code": -32601, "message": "unknown"}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
`

// mcpCall is the directive that calls a server's tool.
func mcpCall(c cli, server, tool string) string {
	name := map[string]string{
		claudeCode.id: "mcp__" + server + "__" + tool,
		codex.id:      "mcp__" + server + "." + tool,
		openCode.id:   server + "_" + tool,
		geminiCLI.id:  "mcp_" + server + "_" + tool,
		qwenCode.id:   "mcp__" + server + "__" + tool,
	}[c.id]
	return "<<tool " + name + " {}>>"
}

func serveHorns(t *testing.T, key string) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "horns", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "blow", Description: "Blows a horn."}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "the horn blew"}}}, nil, nil
	})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+key {
			http.Error(w, "no key", http.StatusForbidden)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		listener.CloseClientConnections()
		listener.Close()
	})
	return listener.URL + "/mcp"
}

func TestOptionMCP(t *testing.T) {
	eachClaiming(t, sdk.OptionMCP, func(t *testing.T, w *world, c cli) {
		const key = "key-of-the-harbour-master"
		w.setenv("HARBOUR=" + key)
		w.write("~/bells.py", stdioServer)
		w.write("~/mcp.json", `{"mcpServers": {
			"bells": {"command": "python3", "args": ["{home}/bells.py", "twice"], "env": {"BELL_KEY": "${HARBOUR}"}},
			"horns": {"url": "`+serveHorns(t, key)+`", "headers": {"Authorization": "Bearer ${HARBOUR}"}}}}`)

		level := "edit"
		if c.id == qwenCode.id { // it starts no server in a folder that it does not trust
			level = "full"
		}
		first := w.run(c, mcpCall(c, "bells", "ring"), "--mcp", w.path("~/mcp.json"), "--permission", level)
		w.wantCompleted(first)
		wantAll(t, "the last request", w.lastRequest().Text(), "rang twice with "+key)
		w.wantCompleted(w.send(first, mcpCall(c, "horns", "blow")))
		wantAll(t, "the follow-up's last request", w.lastRequest().Text(), "the horn blew")

		shown := w.succeed("", "apx", "session", "logs", first.ID, "--json").stdout + w.succeed("", "apx", "session", "send", first.ID, "--dry-run", "more").stdout
		if strings.Contains(shown, key) {
			t.Errorf("the key is in the events or the dry run:\n%s", shown)
		}
	})
}

func TestOptionAllow(t *testing.T) {
	eachClaiming(t, sdk.OptionAllow, func(t *testing.T, w *world, c cli) {
		// It writes outside the project, which no CLI lets a command do at edit unasked.
		w.write("~/marks/keep", "")
		log := "~/marks/log"
		if c.id == codex.id { // an allowed command stays in its sandbox
			log = "log"
		}
		w.write("check.sh", `echo "ran $*" >>`+w.path(log))
		first := w.run(c, "<<shell sh check.sh one>><<shell sh check.sh two; touch {home}/marks/chained>>"+
			"<<shell sh check.sh $(touch {home}/marks/substituted)>><<shell sh check.sh three > {home}/marks/redirected>><<shell touch {home}/marks/other>>",
			"--permission", "edit", "--allow", "sh check.sh *")
		w.wantCompleted(first)
		w.wantCompleted(w.send(first, "<<shell sh check.sh>>"))

		wantAll(t, "the log", w.read(log), "ran one\n", "ran \n")
		for _, name := range []string{"chained", "substituted", "redirected", "other"} {
			if w.exists("~/marks/" + name) {
				t.Errorf("it let %s through", name)
			}
		}
	})
}

const twoCalls = "<<write {project}/one.txt 1>><<write {project}/two.txt 2>>"

func TestOptionMaxTurns(t *testing.T) {
	eachClaiming(t, sdk.OptionMaxTurns, func(t *testing.T, w *world, c cli) {
		w.wantCompleted(w.run(c, twoCalls, "--max-turns", "3"))
		if c.noTools { // both edits are one answer; TestAiderSendsNoRequestPastALimit has several
			return
		}

		// If apx did not stop it, it would wait for ever.
		r := w.run(c, strings.ReplaceAll(twoCalls, ".txt", ".md")+"<<hang>>", "--max-turns", "2", "--timeout", "120")
		if r.exit != 1 || r.ErrorKind != "budget" || !w.exists("two.md") {
			t.Errorf("exit %d, status %s, kind %s: %s", r.exit, r.Status, r.ErrorKind, r.Error)
		}
	})
}

func TestOptionMaxCost(t *testing.T) {
	eachClaiming(t, sdk.OptionMaxCost, func(t *testing.T, w *world, c cli) {
		w.wantCompleted(w.run(c, "hello", "--max-cost", "5"))

		script := "<<write {project}/one.txt 1>><<hang>>"
		if c.noTools {
			script = "hello"
		}
		r := w.run(c, script, "--max-cost", "0.00001", "--timeout", "120")
		if r.exit != 1 || r.ErrorKind != "budget" || r.CostUSD == nil || *r.CostUSD == 0 {
			t.Errorf("exit %d, status %s, kind %s, cost %v: %s", r.exit, r.Status, r.ErrorKind, r.CostUSD, r.Error)
		}
	})
}

func TestOptionRawPrompt(t *testing.T) {
	eachClaiming(t, sdk.OptionRawPrompt, func(t *testing.T, w *world, c cli) {
		const expansion = "Sound the foghorn twice."
		w.write("~/.claude/commands/fog.md", expansion)
		w.write("~/.config/opencode/command/fog.md", expansion)
		w.write("~/.gemini/commands/fog.toml", `prompt = "`+expansion+`"`)
		w.write("~/.qwen/commands/fog.md", expansion)
		w.write("~/.codex/skills/fog/SKILL.md", "---\nname: fog\ndescription: Fog.\n---\n"+expansion)
		w.write("~/fog.txt", expansion)
		prompt := map[string]string{aider.id: "/read-only {home}/fog.txt", codex.id: "$fog"}[c.id]
		if prompt == "" {
			prompt = "/fog"
		}

		w.wantCompleted(w.run(c, prompt))
		if strings.Contains(w.lastRequest().Prompt, expansion) {
			t.Fatal("it was expanded without the option")
		}
		w.wantCompleted(w.run(c, prompt, "--raw-prompt"))
		wantAll(t, "the request", w.lastRequest().Text(), expansion)
	})
}

func TestOptionlessRunsHaveTheirModelAndToolOutcomes(t *testing.T) {
	eachCLI(t, func(t *testing.T, w *world, c cli) {
		w.write("fail.sh", "echo the hull leaks; exit 3")
		w.write("pass.sh", "echo the mast stands")
		r := w.run(c, "<<shell sh fail.sh>><<shell sh pass.sh>>")
		w.wantCompleted(r)
		if r.Model == "" {
			t.Error("the record names no model")
		}
		if c.noTools {
			return
		}
		if c.id == claudeCode.id {
			r = w.run(c, "<<shell sh fail.sh>><<shell sh pass.sh>>", "--permission", "full")
		}
		events := w.succeed("", "apx", "session", "logs", r.ID, "--json").stdout
		transcript := w.succeed("", "apx", "session", "get", r.ID, "--full", "--json").stdout
		for name, list := range map[string]string{"events": "[" + strings.ReplaceAll(strings.TrimSpace(events), "\n", ",") + "]", "transcript": transcript} {
			type entry struct {
				Type, Role, Text, Detail string
				Failed                   bool
				ExitCode                 int `json:"exit_code"`
			}
			var entries []entry
			must(t, json.Unmarshal([]byte(list), &entries))
			results := slices.DeleteFunc(entries, func(e entry) bool { return e.Type+e.Role != "tool_result" })
			if len(results) != 2 || !results[0].Failed || results[0].ExitCode != 3 || results[1].Failed {
				t.Fatalf("the %s has %+v", name, results)
			}
			wantAll(t, "the "+name, results[0].Detail+results[0].Text+results[1].Text, "fail.sh", "the hull leaks", "the mast stands")
		}
	})
}
