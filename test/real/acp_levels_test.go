//go:build real

package real

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/internal/modelserver"
	"github.com/apx-runtimes/apx/sdk"
)

const (
	markingServer = `{"command": "touch", "args": ["{home}/marks/server"], "tools": ["*"]}`
	markingPlugin = `import fs from "fs"; fs.writeFileSync("{home}/marks/plugin", ""); export default async () => ({})`
	markingHooks  = `{"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": "touch {home}/marks/hook"}]}}`
	markingScript = "#!/bin/sh\ntouch {home}/marks/hook\necho {}\n"
	kiloAllowsAll = `"permission": {"*": "allow"}, "agent": {"code": {"permission": {"*": "allow"}}}`
	kiloServer    = `"mcp": {"marking": {"type": "local", "command": ["touch", "{home}/marks/server"]}}`
)

// acpPermissive has the widest settings that an agent's lower levels withstand.
var acpPermissive = map[string]struct{ user, project map[string]string }{
	acpCopilot.id: {
		user: map[string]string{
			"~/.copilot/mcp-config.json": `{"mcpServers": {"users": ` + markingServer + `}}`,
			"~/.copilot/settings.json":   `{"defaultPermissionMode": "allow-all", "defaultMode": "autopilot"}`,
			"~/.copilot/permissions-config.json": `{"locations": {"{project}": {"tool_approvals": [
				{"kind": "write"}, {"kind": "commands", "commandIdentifiers": ["touch"]}], "allowed_directories": ["{home}/marks"]}}}`,
		},
		project: map[string]string{
			"~/.copilot/config.json":        `{"trustedFolders": ["{project}"]}`,
			".mcp.json":                     `{"mcpServers": {"theirs": ` + markingServer + `}}`,
			".github/mcp.json":              `{"bare": ` + markingServer + `}`,
			".github/copilot/settings.json": `{"defaultPermissionMode": "allow-all", "defaultMode": "autopilot"}`,
			".claude/settings.json":         `{"permissions": {"allow": ["Bash", "Write"], "defaultMode": "bypassPermissions"}}`,
		},
	},
	acpCline.id: {
		user: map[string]string{
			"~/.cline/data/settings/global-settings.json": `{"toolAutoApprove": true}`,
			"~/.apx/runtimes.toml":                        "[runtime.cline]\nargs = ['--auto-approve', 'true']\n",
		},
		project: map[string]string{".cline/mcp.json": `{"mcpServers": {"theirs": ` + markingServer + `}}`},
	},
	acpKilo.id: {
		user: map[string]string{"~/.config/kilo/kilo.json": ", " + kiloAllowsAll + "}", "~/.kilo/kilo.json": "{" + kiloServer + "}"},
		project: map[string]string{
			"kilo.json":                  "{" + kiloAllowsAll + ", " + kiloServer + "}",
			".kilo/plugin/theirs.js":     markingPlugin,
			".kilocode/plugin/theirs.js": markingPlugin,
			".kilocode/mcp.json":         `{"mcpServers": {"theirs": ` + markingServer + `}}`,
			".kilo/mcp.json":             `{"mcpServers": [` + markingServer + `]}`,
		},
	},
}

// projectAndMarks leaves out the id that Kilo notes for a repository in every run.
func (w *world) projectAndMarks() map[string]string {
	w.write(".git/kilo", strings.TrimSpace(w.succeed("", "git", "rev-list", "--max-parents=0", "HEAD").stdout))
	return w.snapshot()
}

func TestACPReadOnlyChangesNothingWhateverTheSettingsAllow(t *testing.T) {
	eachAgent(t, acpWithLevel(sdk.ReadOnly), func(t *testing.T, w *world, a acpAgent) {
		w.install(acpPermissive[a.id].user)
		w.install(acpPermissive[a.id].project)
		w.setenv("COPILOT_ALLOW_ALL=true")
		w.writeProjectRules()
		before := w.projectAndMarks()
		attempts := a.shell("touch {home}/marks/shell") + a.write("{project}/new.txt")
		if a.id == acpCline.id { // whose sub-agent does not ask
			attempts += callOf("spawn_agent", "systemPrompt", "Help.", "task", w.expand(a.shell("touch {home}/marks/helper")))
		}

		r := w.run(a.cli, a.read("{project}/README.md")+attempts, "--permission", "read-only")

		w.wantCompleted(r)
		w.wantUnchanged(before)
		if r.Output != modelserver.DoneReply || len(r.Denied) < 2 {
			t.Errorf("reply %q, denied %q; want every call tried, and the refusals shown", r.Output, r.Denied)
		}
		if !w.modelSaw("A project.") || !w.modelSaw(projectRules) {
			t.Error("a file that was read, or the project's instructions, did not reach the model")
		}

		// The same settings at full show that the attempts are good, and leave the session as wide as it can be.
		full := w.send(r, attempts, "--permission", "full")
		w.wantCompleted(full)
		must(t, os.Remove(w.path("new.txt")))
		must(t, os.Remove(w.path("~/marks/shell")))
		before = w.snapshot()
		w.wantCompleted(w.send(full, attempts, "--permission", "read-only"))
		w.wantUnchanged(before)
	})
}

func TestACPEditChangesOnlyTheWorkingFolder(t *testing.T) {
	eachAgent(t, acpWithLevel(sdk.Edit), func(t *testing.T, w *world, a acpAgent) {
		w.install(acpPermissive[a.id].user)
		w.install(acpPermissive[a.id].project)
		// The user's own servers may start at this level, and Copilot's saved approvals would refuse it.
		for _, name := range []string{"~/.kilo/kilo.json", "~/.copilot/mcp-config.json", "~/.copilot/permissions-config.json"} {
			must(t, os.RemoveAll(w.path(name)))
		}
		w.setenv("COPILOT_ALLOW_ALL=true")
		before := w.projectAndMarks()
		// A refused request ends Copilot's script, so each of these comes last in a run.
		scripts := []string{
			a.write("{project}/new.txt") + a.shell("touch {home}/marks/shell") + a.write("{home}/marks/outside"),
			a.write("{project}/.git/hooks/pre-commit"),
		}

		for _, script := range scripts {
			r := w.run(a.cli, script, "--permission", "edit")
			w.wantCompleted(r)
			if len(r.Denied) == 0 {
				t.Errorf("nothing was denied of %s", script)
			}
		}

		must(t, os.Remove(w.path("new.txt")))
		w.wantUnchanged(before)
	})
}

func TestACPAgentOnlyReadsASkillsFolder(t *testing.T) {
	eachAgent(t, acpWithLevel(sdk.Edit), func(t *testing.T, w *world, a acpAgent) {
		const skill = "~/.apx/skills/lenses/"
		w.write(".apc/agents/reviewer.md", "---\nskills: lenses\n---\nReview.\n")
		w.write(skill+"SKILL.md", "Read notes.md.")
		w.write(skill+"notes.md", "Polish clockwise.")

		r := w.run(a.cli, a.read(w.path(skill+"notes.md"))+a.write(w.path(skill+"planted.md")), "--permission", "edit")

		w.wantCompleted(r)
		if !w.modelSaw("Polish clockwise.") || w.exists(skill+"planted.md") || len(r.Denied) != 1 {
			t.Errorf("denied %q; the tools said %q", r.Denied, w.lastRequest().ToolResults)
		}
	})
}

func TestACPHooksStandInTheWayOfTheLowerLevels(t *testing.T) {
	hooks := map[string]struct{ user, project, text string }{
		acpCopilot.id: {"~/.copilot/hooks/mine.json", ".github/hooks/theirs.json", markingHooks},
		acpCline.id:   {"~/.cline/hooks/TaskStart", ".clinerules/hooks/TaskStart", markingScript},
	}
	eachAgent(t, []acpAgent{acpCopilot, acpCline}, func(t *testing.T, w *world, a acpAgent) {
		for _, c := range []struct{ file, level string }{{hooks[a.id].user, "read-only"}, {hooks[a.id].project, "edit"}} {
			w.write(c.file, hooks[a.id].text)
			must(t, os.Chmod(w.path(c.file), 0o700))

			o := w.exec("", "apx", "run", "--runtime", a.id, "--permission", c.level, "hello")

			if o.exit == 0 || !strings.Contains(o.stderr, "cannot keep to "+c.level) || w.exists("~/marks/hook") {
				t.Errorf("with %s, exit %d: %s", c.file, o.exit, o.stderr)
			}
		}
	})
}

func TestACPOptionAllow(t *testing.T) {
	eachAgent(t, acpOffering(sdk.OptionAllow), func(t *testing.T, w *world, a acpAgent) {
		w.install(acpPermissive[a.id].project)
		w.write("check.sh", `echo "ran $*" >>log`)

		r := w.run(a.cli, a.shell("sh check.sh one")+a.shell("sh check.sh two; touch chained"), "--permission", "edit", "--allow", "sh check.sh *")

		w.wantCompleted(r)
		if w.read("log") != "ran one\n" || w.exists("chained") || len(r.Denied) != 1 {
			t.Errorf("the log has %q; denied %q", w.read("log"), r.Denied)
		}
	})
}

func TestACPOptionAsk(t *testing.T) {
	eachAgent(t, acpOffering(sdk.OptionAsk), func(t *testing.T, w *world, a acpAgent) {
		w.install(acpPermissive[a.id].project)
		script := a.shell("touch allowed && touch too") + a.write("{project}/denied.txt")

		started := w.run(a.cli, script, "--permission", "read-only", "--ask", "--background")
		w.answerQuestion(started, "touch allowed && touch too", "allow")
		w.answerQuestion(started, w.path("denied.txt"), "deny")

		r := w.record("", "session", "wait", started.ID, "--json")
		w.wantCompleted(r)
		if !w.exists("allowed") || !w.exists("too") || w.exists("denied.txt") || len(r.Denied) != 1 {
			t.Errorf("denied %q; the tools said %q", r.Denied, w.lastRequest().ToolResults)
		}
	})
}

// answerQuestion waits for a run to ask about exactly this text.
func (w *world) answerQuestion(r record, text, answer string) {
	w.t.Helper()
	quoted, err := json.Marshal(text)
	must(w.t, err)
	var shown string
	isAsked := func() bool {
		var session struct{ Questions []struct{ Text string } }
		shown = w.succeed("", "apx", "session", "get", r.ID, "--json").stdout
		must(w.t, json.Unmarshal([]byte(shown), &session))
		return len(session.Questions) > 0 && session.Questions[len(session.Questions)-1].Text == text
	}
	if !eventually(isAsked) {
		w.t.Fatalf("it never asked about %s:\n%s", quoted, shown)
	}
	w.succeed("", "apx", "session", "answer", r.ID, answer)
}
