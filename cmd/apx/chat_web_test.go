package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func (v *visitor) awaitTurn() {
	v.Helper()
	v.page.MustElement("form button.primary:enabled")
}

func TestThePageKeepsAChatAndTellsHowEachTurnEnded(t *testing.T) {
	v := newVisitor(t)
	v.write(".apx/runtimes.toml", "[runtime.spent]\nplugin = 'script'\nargs = ['-c', 'echo @fail rate_limit spent']\n")
	v.configure(object{"super_agent": object{"model": "scripted:m", "permission_mode": "automatico"}})
	v.press("Chat")
	v.sees("Start over")
	v.submit(" ")
	v.sees("the prompt is empty")

	v.submit(toolCall("call_runtime", object{"runtime": "spent,script", "prompt": "true"}) + "<<say The albatross.>>")
	v.doubleClick("Allow")
	v.page.MustElementR(".theirs .markdown", "The albatross.")
	v.sees("Allowed.", "call_runtime on script · "+v.sessions()[0].ID+" · done", "spent failed (rate_limit)")
	v.lacks("no longer open")

	v.awaitTurn()
	v.submit(delegation("true"))
	v.sees("Refuse")
	v.press("Stop")
	v.sees("This question is no longer open", "Stopped.")
	v.lacks("Refuse")
	v.lacks("goes on")

	v.write("other/.apc/project.json", `{"name": "Other", "apx_id": "other"}`)
	v.apx("project", "add", v.path("other"))
	v.press("Chat")
	v.sees("Other")
	v.choose("project", "Other")
	v.lacks("albatross")
	v.choose("project", "Shop")
	v.sees("albatross")
	v.page.MustReload()
	v.page.MustElementR(".theirs .markdown", "The albatross.")
	v.sees("Allowed.", "Stopped.")
	v.submit("<<say Still here.>>")
	v.page.MustElementR(".theirs .markdown", "Still here.")
	requests := v.model.Requests()
	v.want(requests[len(requests)-1].Text(), "The albatross.")

	cut := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, `data: {"choices": [{"delta": {"content": "Half a"}, "finish_reason": "length"}]}`+"\n\ndata: [DONE]\n\n")
	}))
	defer cut.Close()
	v.configure(object{"engines": object{"scripted": object{"base_url": cut.URL}}})
	v.awaitTurn()
	v.submit("Go on.")
	v.sees("Half a", "stopped at the limit on tokens")

	v.press("Start over")
	v.press("Keep it")
	v.sees("albatross")
	v.press("Start over")
	v.press("Forget it")
	v.page.MustReload()
	v.sees("Ask about your projects")
	if strings.Contains(v.text(), "albatross") {
		t.Error("the conversation came back after Start over")
	}
}

func (v *visitor) openChat() {
	v.press("Chat")
	v.sees("Start over")
}

func TestThePageKeepsTheChatsNewestMessageInSight(t *testing.T) {
	v := newVisitor(t)
	v.page.MustSetViewport(900, 600, 1, false)
	v.openChat()
	isInSight := func() bool {
		return v.page.MustEval(`() => {
			const last = document.querySelector(".theirs .plain"), box = last?.getBoundingClientRect();
			return Boolean(last) && document.elementFromPoint(box.x + 5, box.y + 5) === last;
		}`).Bool()
	}
	v.submit("<<say " + strings.Repeat("- ", 30) + strings.Repeat("a long answer ", 400) + ">>")
	v.await("the end of the answer", isInSight)
	v.page.MustReload()
	v.await("the end of the answer after a reload", isInSight)
}

func TestThePageSaysThatTheDaemonStoppedAnAnswer(t *testing.T) {
	v := newVisitor(t)
	v.openChat()
	v.submit("<<hang>>")
	v.page.MustElement(".mine")
	v.apx("daemon", "stop")
	v.sees("the daemon was stopped")
	v.lacks("context canceled")
}

func TestThePageFollowsAChatsRunThroughAFallbackAndItsQuestions(t *testing.T) {
	v := newVisitor(t)
	v.write(".apx/runtimes.toml", "[runtime.spent]\nplugin = 'script'\nargs = ['-c', 'echo @fail rate_limit spent']\n")
	v.openChat()
	v.submit(toolCall("call_runtime", object{"runtime": "spent,script", "ask": true, "prompt": asksTwice}))
	v.sees("waiting for answer", "make deploy")
	v.sees("call_runtime on script · " + v.sessions()[0].ID)
	const title = "(waiting for answer) Chat"
	v.awaitTitle(title)
	v.press("Batches")
	v.awaitTitle("(waiting for answer) Batches")
	v.openChat()
	v.awaitTitle(title)
	v.fitsItsWindow("chat-asking")
	v.press("Stop")
	v.sees("A run that it had started goes on")
	v.press("Allow")
	v.sees("make clean")
	v.press("Deny")
	v.sees(" · done")
	v.lacks("goes on")
	v.awaitTitle("Chat")
}

func TestThePageShowsTheCodeInAToolsError(t *testing.T) {
	v := newVisitor(t)
	v.openChat()
	v.submit(toolCall("call_runtime", object{"runtime": "absent", "prompt": "true"}) + "<<say Sorry.>>")
	v.page.MustElementR(".theirs .markdown", "Sorry.")
	if line := v.page.MustElement(".call"); !line.MustHas("code") || strings.Contains(line.MustText(), "`") {
		t.Errorf("the call is shown as %s", line.MustHTML())
	}
}
