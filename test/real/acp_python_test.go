//go:build real

package real

import (
	"net/http"
	"testing"

	"github.com/apx-runtimes/apx/internal/modelserver"
	"github.com/apx-runtimes/apx/sdk/scripted"
)

// fastAgent is built on the protocol's Python SDK, and has no preset.
var fastAgent = cli{id: "fast"}

func newFastAgentWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	w := newWorld(t)
	w.write("~/.apx/runtimes.toml", "[runtime.fast]\nplugin = 'acp'\nbinary = 'fast-agent-acp'\n")
	w.setenv("FAST_AGENT_MODEL=openai.gpt-4.1", "OPENAI_BASE_URL={url}/v1", "OPENAI_API_KEY="+scripted.Key)
	return w
}

func TestACPPythonAgentLeavesOnlyItsWorkInTheChange(t *testing.T) {
	w := newFastAgentWorld(t)
	w.write("~/.apx/runtimes.toml", w.read("~/.apx/runtimes.toml")+"args = ['--shell']\n") // Without that it has no tools.

	first := w.run(fastAgent, "Remember the albatross. "+callOf("bash", "command", "echo text >new.txt"), "--worktree")
	w.wantCompleted(first)
	second := w.send(first, "Which bird? <<say The big one.>>")

	w.wantCompleted(second)
	wantAll(t, "the follow-up's request", w.turnFor("Which bird?").Text(), "Remember the albatross")
	w.succeed("", "apx", "session", "apply", second.ID)
	status := w.succeed("", "git", "status", "--porcelain").stdout
	if first.Output != modelserver.DoneReply || second.Output != "The big one." || status != "?? new.txt\n" {
		t.Errorf("replies %q and %q; git's status is %q", first.Output, second.Output, status)
	}
}

func TestACPPythonAgentFailsOnARejectedKey(t *testing.T) {
	w := newFastAgentWorld(t)
	w.model.ForceAll(http.StatusUnauthorized)

	r := w.run(fastAgent, "hello")

	if r.exit == 0 || r.ErrorKind != "auth" || len(w.model.Requests()) != 1 || w.exists(".fast-agent") {
		t.Errorf("exit %d, kind %s after %d requests: %s", r.exit, r.ErrorKind, len(w.model.Requests()), r.Error)
	}
}
