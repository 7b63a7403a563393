//go:build real

package real

import (
	"bytes"
	"image"
	"image/png"
	"os"
	"strings"
	"testing"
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
