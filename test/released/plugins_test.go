//go:build released

package released

import (
	"os"
	"path/filepath"
	"testing"
)

func TestPinsStillBind(t *testing.T) {
	forEachRelease(t, func(u *user) {
		u.apx("plugin", "install", u.path("bin/apx-runtime-script"))
		u.apx("plugin", "install", u.path("bin/apx-runtime-echo"))
		u.apx("plugin", "pin", "script")
		u.apx("plugin", "pin", "echo", "--global")
		script := u.json(0, "run", "--runtime", "script", "echo before")
		echo := u.json(0, "run", "--runtime", "echo", "Hello there")
		u.upgradeKeeping("plugin list")

		// Today's plugins lie beside apx now, and the pinned ones in the store must still be chosen.
		u.apx("plugin", "verify")
		u.wantKeys(u.json(0, "run", "--runtime", "script", "echo after"), object{"output": "after", "plugin_sha256": u.text(script, "plugin_sha256")})
		u.wantKeys(u.json(0, "run", "--runtime", "echo", "Hello again"), object{"plugin_sha256": u.text(echo, "plugin_sha256")})

		u.check(os.RemoveAll(u.path(".apx/plugins")))
		_, stderr := u.exits(2, "run", "--runtime", "script", "echo refused")
		u.wantText(stderr, u.text(script, "plugin_sha256"))
	})
}

func TestOldPluginsRunUnderTodaysHost(t *testing.T) {
	forEachRelease(t, func(u *user) {
		u.install(today, "apx")
		u.wantRunsWork()
		u.wantBundledPluginsAnswer(u.old)
	})
}

func TestTodaysPluginsRunUnderTheOldHost(t *testing.T) {
	forEachRelease(t, func(u *user) {
		u.install(today, "apx-runtime-script", "apx-runtime-echo")
		u.wantRunsWork()
		u.wantBundledPluginsAnswer(today)
	})
}

// wantRunsWork uses each call of the plugin protocol.
func (u *user) wantRunsWork() {
	u.Helper()
	u.wantText(u.apx("run", "cody", "--runtime", "echo", "Hello there"), "Keep diffs small.", "Hello there")
	u.wantText(u.apx("env", "detect"), "echo", "script")

	first := u.json(0, "run", "--runtime", "script-alias", "--permission", "read-only",
		`echo @user Tidy the cart >"$SCRIPT_TRANSCRIPT"; echo @session n1; echo @tool shell make; echo @denied shell rm; echo @totals 100 20 0.5; echo "$SCRIPT_PERMISSION"`)
	u.wantKeys(first, object{"status": "completed", "output": "read-only", "session_id": "n1", "denied": []any{"shell rm"}, "input_tokens": 100, "cost_usd": 0.5})
	u.wantText(u.apx("session", "logs", "last", "--json"), `"tool":"shell"`)
	u.wantText(u.apx("session", "get", "last", "--full", "--json"), "Tidy the cart")

	followUp := u.json(0, "session", "send", "last", `echo @totals 150 30 0.75; echo "$SCRIPT_SESSION"`)
	u.wantKeys(followUp, object{"output": "n1", "input_tokens": 50})
	u.wantKeys(u.json(1, "run", "--runtime", "limited", "The task."), object{"error_kind": "rate_limit", "error": "quota spent"})
	_, stderr := u.exits(2, "run", "--runtime", "script", "refuse")
	u.wantText(stderr, "this prompt is refused")
}

// wantBundledPluginsAnswer has each bundled plugin of a build describe itself, and build a command or say why it cannot.
func (u *user) wantBundledPluginsAnswer(from build) {
	u.Helper()
	commands, err := filepath.Glob(filepath.Join(from.source, "plugins/*/cmd/apx-runtime-*"))
	u.check(err)
	if len(commands) < 7 {
		u.Fatalf("%s has only these plugins: %q", from.name, commands)
	}
	// A stand-in, so that a real CLI on this machine is never started.
	u.write("stand-in", "#!/bin/sh\necho 1.0.0\n")
	u.check(os.Chmod(u.path("stand-in"), 0o700))
	for _, command := range commands {
		program := filepath.Base(command)
		id := program[len("apx-runtime-"):]
		u.install(from, program)
		u.write(".apx/runtimes.toml", "[runtime."+id+"]\nbinary = '~/stand-in'\n")
		if id == "acp" && u.old.name != "24f27e3" {
			u.wantKeys(u.json(0, "run", "cody", "--runtime", id, "--dry-run", "Review the cart"), object{"runtime": id})
			continue
		}
		if id == "acp" { // It needs two-way runs, which the first host lacks.
			_, stderr := u.exits(2, "run", "cody", "--runtime", id, "Review the cart")
			u.wantText(stderr, "cannot write to a running CLI", "upgrade apx")
			continue
		}
		plan := u.json(0, "run", "cody", "--runtime", id, "--permission", "read-only", "--dry-run", "Review the cart")
		u.wantKeys(plan, object{"runtime": id, "permission": "read-only"})
		if words, _ := plan["command"].([]any); len(words) < 2 {
			u.Errorf("%s gave its CLI no arguments: %v", id, plan)
		}
	}

	listed := u.decodeAll(u.apx("plugin", "list", "--json"))[0].([]any)
	if len(listed) != len(commands)+2 { // with echo and script
		u.Errorf("%d plugins are listed: %v", len(listed), listed)
	}
	for _, item := range listed {
		plugin := item.(object)
		u.wantKeys(plugin, object{"error": "", "origin": "bundled"})
		if plugin["version"] == "" || plugin["binary"] == "" || plugin["default_permission"] == "" {
			u.Errorf("the description is not whole: %v", plugin)
		}
	}
}
