package main

import (
	"fmt"
	"testing"

	"github.com/go-rod/rod/lib/input"

	"github.com/apx-runtimes/apx/internal/testing/browser"
)

const spentRuntime = "[runtime.spent]\nplugin = 'script'\nbinary = 'bash'\nargs = ['-c', 'echo @fail rate_limit spent']\n"

func (v *visitor) tick(label string) { browser.Click(v.page, "label.check", label) }

// loseNextAnswer lets the page's next POST to a path with this ending reach the daemon, and then breaks the connection.
func (v *visitor) loseNextAnswer(ending string) {
	v.page.MustEval(`ending => {
		const send = fetch;
		window.fetch = async (path, options) => {
			const response = await send(path, options);
			if (!path.endsWith(ending)) return response;
			window.fetch = send;
			throw new TypeError("lost");
		};
	}`, ending)
}

func TestThePageStartsOnTheDefaultRuntimeOrFallsBack(t *testing.T) {
	v := newVisitor(t)
	v.write(".apx/runtimes.toml", "default_runtime = 'script'\n"+detectable+spentRuntime)
	v.write(".apc/agents/cody.md", "---\nruntime: echo\n---\nBe brief.")
	v.press("New run")
	v.sees("Default (script)", "No check: ", "runtimes.toml")
	v.choose("agent", "cody")
	v.sees("Default (echo)")
	v.submit("APC_RESULT: as the agent likes")
	v.sees("RESULT\n\nas the agent likes")

	v.press("New run")
	v.sees("Default (script)")
	v.choose("runtime", "spent")
	v.choose("fallback", "script")
	v.enter("prompt", "echo APC_RESULT: second")
	v.unfold("Options")
	v.page.MustElement("[name=name]").MustInput("Too").MustType(input.Enter).MustInput(" early")
	v.press("Start run")
	v.sees("Too early")
	v.await("the fallback", func() bool { return len(v.sessions()) == 3 })
	v.want(v.apx("session", "wait", "last"), "second")
}

func TestThePageRunsTheCheckOfAPlainRepository(t *testing.T) {
	v := newVisitor(t)
	plain := t.TempDir()
	v.write(".apx/runtimes.toml", fmt.Sprintf("default_runtime = 'script'\n%s[project.%q]\ncheck = 'test -e made'\nretries = 2\n", detectable, plain))
	v.shell(".", "cd "+plain+" && git init -q && git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m start && apx session list")
	v.press("New run")
	v.sees(plain)
	v.choose("project", plain)
	v.sees("No check: ", "your own files")
	v.tick("Work on a copy")
	v.sees("Check: test -e made, with up to 2 retries")
	v.choose("permission", "read-only")
	v.sees("No check: ", "only reads")
	v.choose("permission", "Default")
	v.tick("Work on a copy")
	v.sees("your own files")
	v.tick("Run the project's check")
	v.sees("Check: test -e made")
	v.submit("touch made")
	v.sees("passed")
	v.want(v.shell(".", "cd "+plain+" && ls && apx session list"), "made", "passed")

	v.press("New run")
	v.sees("your own files")
}

func TestThePageStartsOnceThoughTheAnswerIsLost(t *testing.T) {
	v := newVisitor(t)
	v.press("New run")
	v.sees("Permission")
	v.choose("runtime", "script")
	v.enter("prompt", "echo @session n; "+waitsForGo)
	defer v.write("go", "")
	v.loseNextAnswer("/runtime")
	v.press("Start run")
	v.sees("The daemon does not answer")
	v.press("Start run")
	v.sees("had been started already")

	first := v.sessions()[0].ID
	v.apx("session", "cancel", first)
	const launchTwice = `async (path, body) => {
		const { launch } = await import("/launch.js");
		await launch(path, body).catch(() => launch(path, body));
	}`
	v.loseNextAnswer("/retry")
	v.page.MustEval(launchTwice, "/runtime-sessions/"+first+"/retry", object{})
	v.loseNextAnswer("/continue")
	v.page.MustEval(launchTwice, "/runtime-sessions/"+first+"/continue", object{"prompt": "true", "queue": true})
	if got := len(v.sessions()); got != 3 {
		t.Errorf("after a start, a retry and a follow-up there are %d records, want 3", got)
	}
}
