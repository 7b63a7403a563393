package main

import (
	"strconv"
	"testing"
)

func TestThePageKeepsUpWithASessionThroughARestart(t *testing.T) {
	v := newVisitor(t)
	port, err := strconv.Atoi(v.url[len("http://127.0.0.1:"):])
	v.check(err)
	v.configure(object{"port": port})
	v.background("--runtime", "script", "sleep 300")
	v.sees("Cancel run")
	v.apx("daemon", "stop")
	v.sees("The daemon does not answer")
	v.apx("daemon", "start")
	v.lacks("The daemon does not answer")

	// The second half of a double click starts nothing, wherever it lands.
	v.press("Cancel run")
	label := v.page.MustElementR("button", "^Retry$").MustEval(`() => { this.dispatchEvent(new MouseEvent("click", {detail: 2})); return this.textContent }`).Str()
	if label != "Retry" {
		t.Errorf("a double click on Cancel run started a retry: %q", label)
	}
}

func TestThePageNamesWhatItCannotRead(t *testing.T) {
	v := newVisitor(t)
	v.apx("run", "--runtime", "echo", "APC_RESULT: the albatross")
	v.write(".apc/agents/broken.md", "---\nname: Broken\n")
	v.write("other/.apc/project.json", `{"name": "Other", "apx_id": "other"}`)
	v.apx("project", "add", v.path("other"))
	v.write("other/.apc/project.json", "{")
	v.press("New run")
	v.sees("broken.md: the frontmatter", "project.json:1: not valid JSON")
	v.choose("runtime", "script")
	v.unfold("Options")
	v.enter("max_turns", "1.5")
	v.submit("true")
	v.sees("Most turns must be a whole number")

	v.press("Batches")
	v.sees("no batches yet", "project.json:1: not valid JSON")

	for _, view := range []struct{ link, proof string }{
		{"Runs", "Changed file"}, {"Usage", "Period"}, {"Runtimes", "Under the pins of"}, {"Chat", "Start over"},
	} {
		v.press(view.link)
		v.sees(view.proof, "(cannot be read)")
		v.choose("project", "(cannot be read)")
		v.sees("project.json:1: not valid JSON")
	}

	v.write(".apx/runtimes.toml", "oops =")
	v.press("Runs")
	v.sees("runtimes.toml:1", "the albatross")
}

func TestThePageLoadsAllOfASessionOnceTheDaemonIsBack(t *testing.T) {
	v := newVisitor(t)
	v.trackTextFiles()
	v.apx("run", "--runtime", "script", "--worktree", "echo shown >a.txt")
	// For the runtimes and for the diff, it is first stopping and then away.
	v.page.MustEval(`() => {
		const send = fetch, tries = {};
		window.fetch = async (path, options) => {
			tries[path] = (tries[path] ?? 0) + 1;
			if (!/detect|files/.test(path) || tries[path] > 2) return send(path, options);
			if (tries[path] === 1) return Response.json({error: "context canceled"}, {status: 503});
			throw new TypeError("Failed to fetch");
		};
	}`)
	v.open("/sessions/" + v.sessions()[0].ID)
	v.sees("+shown", "echo (hand off)")
	v.lacks("The daemon does not answer")
}
