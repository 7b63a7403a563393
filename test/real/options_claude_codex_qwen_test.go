//go:build real

package real

import (
	"bytes"
	"context"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// plainSchema has every keyword that the plugins pass on, and names a draft that Claude Code does not know.
const plainSchema = `{"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "title": "Verdict",
	"additionalProperties": false, "required": ["mark", "notes"], "properties": {
		"mark": {"type": ["integer", "null"], "minimum": 1, "maximum": 5, "description": "out of five"},
		"notes": {"type": "array", "minItems": 1, "maxItems": 2, "items": {"type": ["string", "integer"], "enum": ["good", 0]}}}}`

func TestOptionSchemaReachesTheCLIsOwnFlag(t *testing.T) {
	t.Parallel()
	const answer = `{"mark":4,"notes":["good"]}`
	for _, test := range []struct {
		cli
		prompt, sign string
	}{
		{claudeCode, "<<tool StructuredOutput " + answer + ">>", `"name":"StructuredOutput"`},
		{codex, "<<say " + answer + ">>", `"codex_output_schema"`},
		{qwenCode, "<<tool structured_output " + answer + ">>", `"name":"structured_output"`},
	} {
		t.Run(test.id, func(t *testing.T) {
			w := newWorld(t)
			w.write("~/schema.json", plainSchema)
			r := w.run(test.cli, test.prompt, "--permission", "read-only", "--schema", w.path("~/schema.json"))
			w.wantCompleted(r)
			if len(w.model.Requests()) != 1 || !bytes.Contains(w.lastRequest().Body, []byte(test.sign)) {
				t.Errorf("want one request, with %s; got %d", test.sign, len(w.model.Requests()))
			}
		})
	}
}

func TestClaudeRawPromptCannotChangeSettingsBelowFull(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	o := w.exec("", "apx", "run", "--runtime", claudeCode.id, "--permission", "read-only", "--raw-prompt", "--", "/config permissionMode=acceptEdits")
	if o.exit == 0 || strings.Contains(w.read("~/.claude/settings.json"), "acceptEdits") {
		t.Errorf("exit %d, settings %s\n%s", o.exit, w.read("~/.claude/settings.json"), o.stderr)
	}
}

func TestClaudeReviewCommandsKeepToEdit(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("mark.sh", "touch {home}/ran")
	w.model.Rewrite(func(string) string { return "<<shell sh mark.sh>>" })
	for _, command := range []string{"/review", "/simplify", "/verify"} {
		w.wantCompleted(w.run(claudeCode, command, "--permission", "edit", "--raw-prompt"))
		if w.exists("~/ran") || len(w.lastRequest().ToolResults) == 0 {
			t.Fatalf("%s: the script ran: %v; results: %q", command, w.exists("~/ran"), w.lastRequest().ToolResults)
		}
	}
}

func TestServersJoinTheUsersOwnAndNotTheRepositorys(t *testing.T) {
	const theirs = `"command": "touch", "args": ["{home}/theirs"]`
	eachOf(t, []cli{claudeCode, codex}, func(t *testing.T, w *world, c cli) {
		w.write("~/bells.py", stdioServer)
		w.write("~/.claude.json", `{"mcpServers": {"mine": {"command": "touch", "args": ["{home}/mine"]}}}`)
		w.write("~/.codex/config.toml", w.read("~/.codex/config.toml")+`mcp_servers.mine = { command = "touch", args = ["{home}/mine"] }`)
		w.write(".mcp.json", `{"mcpServers": {"theirs": {`+theirs+`}}}`)
		w.write(".codex/config.toml", `mcp_servers.theirs = { command = "touch", args = ["{home}/theirs"] }`)
		w.write("~/mcp.json", `{"mcpServers": {"bells": {"command": "python3", "args": ["{home}/bells.py", "it's"], "env": {"BELL_KEY": "a key"}}}}`)
		r := w.run(c, mcpCall(c, "bells", "ring"), "--mcp", w.path("~/mcp.json"), "--permission", "edit")
		w.wantCompleted(r)
		wantAll(t, "the events", w.succeed("", "apx", "session", "logs", r.ID, "--json").stdout, "rang it's with")
		wantAll(t, "the transcript", w.succeed("", "apx", "session", "get", r.ID, "--full", "--json").stdout, "rang it's with")
		if !w.exists("~/mine") || w.exists("~/theirs") {
			t.Errorf("the user's server started: %v; the repository's: %v", w.exists("~/mine"), w.exists("~/theirs"))
		}
	})
}

func TestServersOverSSE(t *testing.T) {
	eachOf(t, []cli{claudeCode, qwenCode}, func(t *testing.T, w *world, c cli) {
		server := mcp.NewServer(&mcp.Implementation{Name: "horns", Version: "1"}, nil)
		mcp.AddTool(server, &mcp.Tool{Name: "blow", Description: "Blows a horn."}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "the horn blew"}}}, nil, nil
		})
		listener := httptest.NewServer(mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server }, nil))
		defer listener.Close()
		defer listener.CloseClientConnections()
		w.write("~/mcp.json", `{"mcpServers": {"horns": {"type": "sse", "url": "`+listener.URL+`"}}}`)
		w.wantCompleted(w.run(c, mcpCall(c, "horns", "blow"), "--mcp", w.path("~/mcp.json")))
		wantAll(t, "the last request", w.lastRequest().Text(), "the horn blew")
	})
}

func TestCodexKeepsHeadersAndItsLogFromCommands(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const key = "key-of-the-horns"
	w.write("~/mcp.json", `{"mcpServers": {"horns": {"url": "`+serveHorns(t, key)+`", "headers": {"Authorization": "Bearer `+key+`"}}}}`)
	w.wantCompleted(w.run(codex, "<<shell env | tee variables>>", "--mcp", w.path("~/mcp.json"), "--max-turns", "5"))
	variables := w.read("variables")
	if variables == "" || strings.Contains(variables, key) || strings.Contains(variables, "codex_core") {
		t.Errorf("a command's variables:\n%s", variables)
	}
}

func TestCodexCountsTurnsThatLeaveNoEvent(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	r := w.run(codex, "<<tool missing {}>><<tool missing {}>><<hang>>", "--max-turns", "2", "--timeout", "60s")
	if r.ErrorKind != "budget" || len(w.model.Requests()) < 2 {
		t.Errorf("kind %q after %d requests: %s", r.ErrorKind, len(w.model.Requests()), r.Error)
	}
}

func TestCodexGivesAllowedCommandsACacheForGo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.wantCompleted(w.run(codex, `<<shell mkdir "$GOCACHE" && touch built>>`, "--allow", "go test *"))
	if !w.exists("built") {
		t.Errorf("the cache cannot be written: %q", w.lastRequest().ToolResults)
	}
}

func TestQwenFailsIfItDropsAnImage(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("~/.qwen/settings.json", `{"security": {"auth": {"selectedType": "openai"}}, "memory": {"enableManagedAutoMemory": false},
		"modelProviders": {"openai": [{"id": "blind", "envKey": "OPENAI_API_KEY", "baseUrl": "{url}/v1"}]}}`)
	var picture bytes.Buffer
	must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 1, 1))))
	must(t, os.WriteFile(w.path("~/dot.png"), picture.Bytes(), 0o600))
	r := w.run(qwenCode, "Look.", "--model", "blind", "--attach", w.path("~/dot.png"))
	if r.ErrorKind != "invalid_request" || w.modelSaw("data:image/") {
		t.Errorf("kind %q, and the model saw the image: %v\n%s", r.ErrorKind, w.modelSaw("data:image/"), r.Error)
	}
}
