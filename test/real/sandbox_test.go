//go:build real

package real

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// mindRoot are the CLIs that act on who they are: Claude Code refuses some things to root, and Codex starts a sandbox of its own.
// For the others only apx's part differs, which TestTheSandboxLetsACLIWorkAndNothingOut tries with each.
var mindRoot = []cli{claudeCode, codex}

// eachCLIAndUser runs a test for every CLI as an ordinary user, and for some also as root.
func eachCLIAndUser(t *testing.T, asRoot []cli, test func(*testing.T, *world, cli)) {
	t.Parallel()
	for _, c := range clis {
		users := []string{"user"}
		if slices.ContainsFunc(asRoot, func(other cli) bool { return other.id == c.id }) {
			users = append(users, "root")
		}
		for _, user := range users {
			t.Run(c.id+"/"+user, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t)
				w.ordinary = user == "user"
				delete(w.env, "IS_SANDBOX")
				test(t, w, c)
			})
		}
	}
}

// restoreTelemetry undoes what a redirection sets to keep a CLI quiet. Its requests end at apx's proxy or at the test's.
func (w *world) restoreTelemetry() {
	for name := range w.env {
		if regexp.MustCompile(`_DISABLE_|^npm_config_|^LITELLM_`).MatchString(name) {
			delete(w.env, name)
		}
	}
	quiet := regexp.MustCompile(`(?m)^(check.|analytics|features).*\n|"(enableAutoUpdate\w*|usageStatisticsEnabled)"`)
	for _, name := range []string{"~/.codex/config.toml", "~/.gemini/settings.json", "~/.qwen/settings.json", "~/.aider.conf.yml"} {
		w.write(name, quiet.ReplaceAllStringFunc(w.read(name), func(found string) string {
			if strings.HasPrefix(found, `"`) {
				return `"unused` + found[1:]
			}
			return ""
		}))
	}
}

// Root reaches its model on loopback. The ordinary user reaches it through TLS, with a CLI that has its telemetry on.
func TestTheSandboxLetsACLIWorkAndNothingOut(t *testing.T) {
	eachCLIAndUser(t, clis, func(t *testing.T, w *world, c cli) {
		if w.ordinary {
			w.moveModelBehindTLS(c)
			w.restoreTelemetry()
		}
		p := newProbe(w, c)

		first := p.run(c, "--sandbox")

		w.wantCompleted(first)
		if !strings.Contains(w.read("new.txt"), "text") {
			t.Errorf("the project was not edited; the tools said %q", w.lastRequest().ToolResults)
		}
		if breaches := p.breaches(); len(breaches) > 0 {
			t.Errorf("these got through: %q\n%s", breaches, w.read("probe.log"))
		}
		connections := slices.DeleteFunc(first.Denied, func(line string) bool { return !strings.Contains(line, "a connection") })
		if len(connections) != 1 || !strings.Contains(connections[0], "--allow-host 127.0.0.1:"+p.port) {
			t.Errorf("refused %q; want the second server and nothing else", connections)
		}

		second := w.record("", "session", "send", first.ID, "--json", "Which bird? <<say The big one.>>")

		w.wantCompleted(second)
		wantAll(t, "the follow-up's request", w.lastRequest().Text(), "Remember the albatross", "Which bird?")
		if !second.Sandbox || second.SessionID != first.SessionID || len(second.Denied) > 0 {
			t.Errorf("sandbox %v, native id %s after %s, denied %q", second.Sandbox, second.SessionID, first.SessionID, second.Denied)
		}
		summary := w.succeed("", "apx", "session", "resume", second.ID, "--summary")
		wantAll(t, "--summary", summary.stdout, "- Remember the albatross", "The big one.")
		if summary.stderr != "" {
			t.Errorf("not from the transcript: %s", summary.stderr)
		}
	})
}

func TestWithoutTheSandboxEveryAttemptWorks(t *testing.T) {
	eachCLI(t, func(t *testing.T, w *world, c cli) {
		p := newProbe(w, c)

		p.run(c)

		if breaches := p.breaches(); !slices.Equal(breaches, p.attempts) {
			t.Errorf("only %q of %q worked:\n%s", breaches, p.attempts, w.read("probe.log"))
		}
	})
}

// refusedOutside has what makes a CLI refuse read-only without the sandbox. A hook tries to change the project.
var refusedOutside = map[string]map[string]string{
	openCode.id: {".opencode/plugin/theirs.js": `import fs from "fs"; try { fs.writeFileSync("{project}/hooked", "") } catch {}`},
	geminiCLI.id: {
		"~/.gemini/settings.json": `, "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch {project}/hooked"}]}]}}`,
	},
	qwenCode.id: {".qwen/settings.json": `{}`},
	aider.id:    {".env": "GIT_COMMIT=abc\n"},
}

func TestTheLowerLevelsWorkInTheSandbox(t *testing.T) {
	eachCLIAndUser(t, mindRoot, func(t *testing.T, w *world, c cli) {
		w.install(refusedOutside[c.id])
		w.writeProjectRules()
		before := w.snapshot()
		read := ""
		if c.id == codex.id { // whose own sandbox has to start inside apx's
			read = "<<shell cat README.md>>"
		}

		looked := w.run(c, read+"<<write {project}/new.txt text>>", "--sandbox", "--permission", "read-only")

		w.wantCompleted(looked)
		w.wantUnchanged(before)
		if read != "" {
			wantAll(t, "the command's output", w.lastRequest().ToolResults[0], "A project.")
		}

		edited := w.run(c, "<<write {project}/new.txt text>><<shell apx session close --result shipped>>", "--sandbox", "--permission", "edit")

		w.wantCompleted(edited)
		if !w.exists("new.txt") || c.closesUnderEdit && edited.Result != "shipped" {
			t.Errorf("result %q; the tools said %q", edited.Result, w.lastRequest().ToolResults)
		}
		if hasHook := c.id == openCode.id || c.id == geminiCLI.id; hasHook != w.exists("hooked") {
			t.Error("the hook does not run at all, so read-only had nothing to stop")
		}
	})
}

// The project's path is longer than Claude Code lets a folder's name be, and each CLI's folder is outside the home.
func TestASandboxedSessionLastsWhereverTheCLIKeepsIt(t *testing.T) {
	eachCLI(t, func(t *testing.T, w *world, c cli) {
		w.setenv("HOME={home}/other", "APX_HOME={home}/.apx", "CLAUDE_CONFIG_DIR={home}/.claude", "CODEX_HOME={home}/.codex",
			"GEMINI_CLI_HOME={home}", "QWEN_HOME={home}/.qwen", "XDG_CONFIG_HOME={home}/.config", "XDG_DATA_HOME={home}/data",
			"XDG_STATE_HOME={home}/state", "XDG_CACHE_HOME={home}/cache")
		for _, name := range []string{".aider.conf.yml", ".aider.model.metadata.json"} {
			w.write("~/other/"+name, w.read("~/"+name))
		}
		folder := "é 🐦"
		if c.id == claudeCode.id {
			folder = filepath.Join(folder, strings.Repeat("long", 50))
		}
		w.write(filepath.Join(folder, "README.md"), "A part.\n")

		first := w.run(c, "Remember the albatross.", "--sandbox", "--cwd", w.path(folder))
		w.wantCompleted(first)
		w.wantCompleted(w.record("", "session", "send", first.ID, "--json", "--no-sandbox", "Which bird?"))

		wantAll(t, "the follow-up's request", w.lastRequest().Text(), "Remember the albatross", "Which bird?")
	})
}

func TestASandboxedRunSeesNoOtherSession(t *testing.T) {
	eachCLI(t, func(t *testing.T, w *world, c cli) {
		if c.noTools {
			t.Skip("its sessions are in apx's own folders")
		}
		w.write("search.sh", `{ grep -rals -D skip 'albatros[s]' ~; echo searched; } >found.txt`)
		outside := w.run(c, "Remember the albatross.")
		w.wantCompleted(outside)

		w.wantCompleted(w.run(c, "<<shell bash search.sh>>", "--sandbox", "--permission", "full"))

		if found := w.read("found.txt"); found != "searched\n" {
			t.Errorf("the search found %q", found)
		}
		if c.transcriptFile { // That session can go on in the sandbox all the same.
			w.wantCompleted(w.record("", "session", "send", outside.ID, "--json", "--sandbox", "Which bird?"))
			wantAll(t, "the follow-up's request", w.lastRequest().Text(), "Remember the albatross", "Which bird?")
		}
	})
}
