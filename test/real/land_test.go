//go:build real

package real

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// landingScripts are what the scripted model has the CLIs do to minimist.
// The two notes conflict, and the export needs the name that the rename takes away.
var landingScripts = map[string]string{
	"rename": `sed -i s/isNumber/looksNumeric/ index.js; sed -i '1a Numbers are told by looksNumeric.' README.md`,
	"note":   `sed -i '1a It has no dependencies.' README.md`,
	"export": `echo 'module.exports.isNumber = isNumber;' >>index.js
echo "require('tape')('isNumber is exported', function (t) { t.ok(require('../').isNumber('0x1f')); t.end(); });" >test/export.js`,
	"example":     `grep -q '= looksNumeric;' index.js && echo "console.log(require('../').isNumber('12'));" >example/number.js`,
	"mend-note":   `sed -i '/^[<=>]\{7\}/d' README.md`,
	"mend-export": `sed -i 's/= isNumber;/= looksNumeric;/' index.js`,
}

func TestBatchOfSeveralCLIsLandsOnABranchThatPassesItsTests(t *testing.T) {
	t.Parallel()
	const check, sentBack = "node_modules/.bin/tape 'test/*.js'", "Other tasks have landed"
	w := newWorld(t)
	w.succeed("", "cp", "-a", filepath.Join(os.Getenv("APX_REAL_PROJECTS"), "node")+"/.", w.project)
	w.succeed("", "sh", "-c", "git add -A && git commit -qm Project")
	for name, script := range landingScripts {
		w.write("~/"+name+".sh", script+"\n")
	}
	do := func(script string) string { return w.expand("<<shell sh {home}/" + script + ".sh>>") }
	// The model mends only what the prompt tells it of.
	w.model.Rewrite(func(prompt string) string {
		switch _, news, isBack := strings.Cut(prompt, sentBack); {
		case !isBack:
			return prompt
		case strings.Contains(news, "isNumber is not defined"):
			return do("mend-export")
		case strings.Contains(news, "README.md"):
			return do("mend-note")
		}
		return "<<say I see nothing to mend.>>"
	})
	// A task with this setup has its copy from before the rename, and ends after that has landed. So it is the one to go back.
	afterRename := w.expand("timeout 120 sh -c 'until git -C {project} rev-parse -q --verify night; do sleep 0.1; done'")
	tasks := []struct {
		Name    string `json:"name"`
		Runtime string `json:"runtime"`
		Prompt  string `json:"prompt"`
		Setup   string `json:"setup,omitempty"`
		After   string `json:"after,omitempty"`
	}{
		{Name: "note", Runtime: claudeCode.id, Prompt: "Say that it needs nothing. " + do("note"), Setup: afterRename},
		{Name: "export", Runtime: codex.id, Prompt: "Export the test for numbers. " + do("export"), Setup: afterRename},
		{Name: "rename", Runtime: qwenCode.id, Prompt: "Rename the test for numbers. " + do("rename")},
		{Name: "example", Runtime: claudeCode.id, Prompt: "Show how the export is used. " + do("example"), After: "export"},
	}
	var lines strings.Builder
	for _, task := range tasks {
		must(t, json.NewEncoder(&lines).Encode(task))
	}
	w.write("~/night.jsonl", lines.String())

	w.succeed("", "apx", "batch", "run", w.path("~/night.jsonl"), "-j", "3", "--permission", "full",
		"--copy", "node_modules", "--check", check, "--land", "night", "--retries", "1")

	attempts := w.attempts()
	for _, task := range tasks {
		trailers := w.succeed("", "git", "log", "--format=%(trailers)", "--grep", "^Apx-Task: night/"+task.Name+"$", "main..night").stdout
		last := w.record("", "session", "get", "night/"+task.Name, "--json")
		wantAll(t, "the commit of "+task.Name, trailers, "Apx-Session: "+last.ID, "Apx-Runtime: "+task.Runtime)
		if task.Setup == "" {
			continue
		}
		isFirstTurn := func(r record) bool { return r.ID != last.ID && r.SessionID == last.SessionID }
		if last.Relation != "follow_up" || last.SessionID == "" || !slices.ContainsFunc(attempts, isFirstTurn) {
			t.Errorf("%s ended with a %q in the native session %q, which had no turn before", task.Name, last.Relation, last.SessionID)
		}
	}
	if len(attempts) != len(tasks)+2 {
		t.Errorf("there are %d attempts, want one for each task and two that went back", len(attempts))
	}
	// Only the CLI's own session can have brought the first turn to the model again.
	wantAll(t, "the request about the conflict", w.requestFor("conflicts with theirs").Text(), "Say that it needs nothing.")
	wantAll(t, "the request about the failure", w.requestFor("fails on both together").Text(), "Export the test for numbers.")

	fresh := w.succeed("", "sh", "-ec", fmt.Sprintf(`git status --porcelain; git rev-list --count main..night
		git clone -q -b night . ~/fresh; cp -a node_modules ~/fresh; cd ~/fresh
		node example/number.js; sed -n 2,3p README.md; %s`, check)).stdout
	if want := "4\ntrue\nNumbers are told by looksNumeric.\nIt has no dependencies.\n"; !strings.HasPrefix(fresh, want) {
		t.Errorf("a fresh clone says %.300q, want %q", fresh, want)
	}
	wantAll(t, "the tests in a fresh clone", fresh, "# isNumber is exported", "# ok")
}
